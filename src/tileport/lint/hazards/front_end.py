"""What the compiler or the assembler refuses. It says so loudly, but often only for one size, config or chip."""

import ast
import math
from collections.abc import Iterator

from tileport.analysis.descriptors import DescriptorAccess
from tileport.analysis.operators import apply
from tileport.backends.chips import DEFAULT_ARCHITECTURE, chips_lacking
from tileport.backends.tma import ATOMIC_DTYPES, MAX_RANK, MIN_GATHERED_ROWS
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import lint
from tileport.ir.atoms import Op, Param, atoms, deep_atoms, lone
from tileport.ir.dtypes import IntType
from tileport.ir.operators import Ops
from tileport.ir.poly import ONE, Poly
from tileport.ir.trace import Evaluated
from tileport.ir.values import Num, is_absent, leaves
from tileport.lint.hazards.kernel import Kernel, locate_offset
from tileport.source.files import Location
from tileport.source.modules import Function
from tileport.source.operations import OPERATIONS

_POINTER_OPTIONS = (*OPERATIONS["load"].parameters()[1:], *OPERATIONS["atomic_add"].parameters()[3:])


def refused_by_triton(kernel: Kernel) -> Iterator[Diagnostic]:
    for access in kernel.accesses:
        if access.descriptor.call is not None:
            yield from _layout(kernel, access)
        yield from (Diagnostic(lint.MALFORMED, access.access.location, text) for text in _misuses(kernel, access))
        yield from _wide_coordinates(kernel, access)
        if access.by_rows:
            yield from _missing_instruction(kernel, access.access.location, access.access.operation)
    for gather in kernel.trace.element_gathers:
        yield from _missing_instruction(kernel, gather.location, "gather")
    for dtype, cast in kernel.trace.integer_casts:
        if (name := _specialised(kernel, cast)) and _feeds_descriptor(kernel, cast, dtype.name):
            message = f"the kernel does not compile when `{name}` is 1"
            yield Diagnostic(lint.SPECIALISED_ARGUMENT, cast.point.frame.locate(cast.node), message)


def _layout(kernel: Kernel, access: DescriptorAccess) -> Iterator[Diagnostic]:
    descriptor, guards = access.descriptor, access.access.guards
    ranks = {len(part) for part in (descriptor.shape, descriptor.strides, descriptor.block) if part}
    pointer = kernel.pointer(descriptor)
    if len(ranks) > 1 or max(ranks, default=0) > MAX_RANK:
        problem = "its shape, strides and block differ in length" if len(ranks) > 1 else f"it has {max(ranks)} axes"
        yield Diagnostic(lint.MALFORMED, descriptor.locate(), problem)
        return
    if descriptor.padding not in ("zero", "nan", "", ...) or (
        descriptor.padding == "nan" and "int" in (kernel.dtype(pointer) or "")
    ):
        yield Diagnostic(lint.MALFORMED, descriptor.locate(), f"it cannot pad this tensor with {descriptor.padding!r}")
    sizes = [kernel.values(size.poly, guards) for size in descriptor.block]
    for axis, values in enumerate(sizes):
        # A port takes its tile sizes from its original, where `tl.arange` has the same rule.
        is_inherited = kernel.claim.is_generated and descriptor.block[axis].poly.constant is None
        for odd in (value for value in values if (value & (value - 1) or value < 1) and not is_inherited):
            yield Diagnostic(lint.MALFORMED, descriptor.locate(3, axis), f"the block size {odd} is no power of two")
    if descriptor.aligns_last_axis:
        return
    if descriptor.strides and not _is_one(kernel, access, descriptor.strides[-1].poly):
        message = f"the last stride is `{kernel.show(descriptor.strides[-1].poly, access)}`"
        message += ", and nothing ensures that it is 1" * (descriptor.strides[-1].poly.constant is None)
        yield Diagnostic(lint.INNER_STRIDE, descriptor.locate(2, -1), message)
    size = kernel.smallest_element(pointer)
    shortest = min(sizes[-1] if sizes else [], default=16)
    is_short = shortest * (size or 4) < 16  # of unknown elements, 4 bytes are the widest that are common
    if is_short and not kernel.always.holds(Op(Ops.FILLS_A_ROW, (descriptor.block[-1].poly,)).poly, guards):
        amount = f"{shortest * size} bytes" if size else f"{shortest} element{'s' * (shortest != 1)}"
        yield Diagnostic(lint.SHORT_BLOCK, descriptor.locate(3, -1), f"the last dimension can be {amount}")
    # The smallest choice counts, since the autotuner skips a config that is too large.
    total = math.prod(min(values, default=1) for values in sizes) * (size or 2)
    if total > DEFAULT_ARCHITECTURE.shared_bytes:
        message = f"the block takes {total // 1024} KiB" + ", with elements of 2 bytes" * (size is None)
        yield Diagnostic(lint.LARGE_BLOCK, descriptor.locate(3), message)


def _is_one(kernel: Kernel, access: DescriptorAccess, stride: Poly) -> bool:
    guards = access.access.guards
    if kernel.is_ensured(lambda f: f.translate(stride) == ONE or f.holds(apply(Ops.EQ, stride, ONE), guards), guards):
        return not any(isinstance(atom, Param) and _is_unspecialised(kernel.function, atom) for atom in atoms(stride))
    # An argument passes while its value is 1, and any other value is refused loudly.
    parameter = lone(stride, Param)
    return parameter is not None and not _is_unspecialised(kernel.function, parameter) and not _is_other(kernel, access)


def _is_other(kernel: Kernel, access: DescriptorAccess) -> bool:
    """Whether the last stride is known not to be 1, or sits behind a stride of 1, as in a transposed view."""
    strides = [stride.poly for stride in access.descriptor.strides]
    return ONE in strides[:-1] or any(value != 1 for value in kernel.values(strides[-1], access.access.guards))


def _misuses(kernel: Kernel, found: DescriptorAccess) -> Iterator[str]:
    access, descriptor = found.access, found.descriptor
    block = tuple(size.poly for size in descriptor.block)
    for option in _POINTER_OPTIONS:
        if not is_absent(access.arguments.get(option)):
            yield f"a descriptor's `{access.operation}` takes no `{option}`"
    if block and found.offsets and len(found.offsets) != len(block):
        wanted = "needs a descriptor of 2 axes" if found.by_rows else f"has {len(found.offsets)} offsets"
        yield f"the {access.operation} {wanted}, and its descriptor has {len(block)} axes"
    elif found.by_rows:
        yield from _row_misuses(kernel, found)
    elif found.writes and block and not found.exact_tail and not descriptor.aligns_last_axis:
        for value in leaves(access.arguments.get("value")):
            if _broadcasts(value, block):
                shapes = ([kernel.show(size, found) for size in shape] for shape in (value.shape or (), block))
                yield "the value has shape [{}] and the block [{}]; stores do not broadcast".format(
                    *map(", ".join, shapes)
                )
    if access.operation.startswith("atomic"):
        dtype = kernel.dtype(kernel.pointer(descriptor))
        if access.operation not in ATOMIC_DTYPES:
            yield f"descriptors have no `{access.operation}`"
        elif dtype is not None and dtype not in ATOMIC_DTYPES[access.operation]:
            yield f"descriptors have no `{access.operation}` for {dtype}"
        elif not access.is_statement and not isinstance(access.point.statement, ast.Return):
            yield f"a descriptor's `{access.operation}` returns nothing"


def _broadcasts(value: Num, block: tuple[Poly, ...]) -> bool:
    """Only where it is certain. A value that came through a passed-in descriptor or a helper may have any shape."""
    if value.shape is None or (value.shape == () and any(atom.axes for atom in deep_atoms(value.poly))):
        return False
    if len(value.shape) != len(block):
        return True
    return any(
        have != want and have.constant is not None and (want.constant is not None or have == ONE)
        for have, want in zip(value.shape, block, strict=True)
    )


def _row_misuses(kernel: Kernel, found: DescriptorAccess) -> Iterator[str]:
    descriptor, guards, operation = found.descriptor, found.access.guards, found.access.operation
    shape = found.offsets[0].shape if found.offsets else None
    if shape is not None and len(shape) != 1:
        yield f"a {operation} takes its indices along one axis"
    elif shape and (count := shape[0].constant) is not None and count < MIN_GATHERED_ROWS:
        yield f"a {operation} takes at least {MIN_GATHERED_ROWS} indices, and this one has {count}"
    if descriptor.block:
        if any(rows != 1 for rows in kernel.values(descriptor.block[0].poly, guards)):
            yield f"a {operation} needs a block of one row"
        width, size = descriptor.block[-1].poly.constant, kernel.element_size(kernel.pointer(descriptor))
        if width is not None and width * (size or 4) < 32:
            yield f"a {operation} needs rows of at least 32 bytes, and the block has {width} elements"


def _wide_coordinates(kernel: Kernel, access: DescriptorAccess) -> Iterator[Diagnostic]:
    descriptor, guards = access.descriptor, access.access.guards
    for axis, offset in enumerate(access.offsets[:-1] if descriptor.aligns_last_axis else access.offsets):
        if offset.type is IntType.INT64 or abs(offset.poly.constant or 0) >= 2**31:
            message = f"the offset `{kernel.show(offset.poly, access)}` is int64"
            yield Diagnostic(lint.WIDE_COORDINATE, locate_offset(access, axis), message)
    for axis, extent in enumerate(descriptor.shape[:-1] if descriptor.aligns_last_axis else descriptor.shape):
        parameter = lone(extent.poly, Param)
        is_declared_wide = parameter is not None and parameter.dtype is not None and parameter.dtype.bits == 64
        is_bounded = kernel.always.holds(Op(Ops.FITS_INT32, (extent.poly,)).poly, guards) or any(
            not slack.divmod(-extent.poly)[0] - 1 for slack in kernel.always.lower_bounds(guards)
        )
        if max(kernel.values(extent.poly, guards), default=0) >= 2**31 or (is_declared_wide and not is_bounded):
            message = f"the extent `{kernel.show(extent.poly, access)}` may not fit int32"
            yield Diagnostic(lint.WIDE_COORDINATE, descriptor.locate(1, axis), message)


def _missing_instruction(kernel: Kernel, place: Location, operation: str) -> Iterator[Diagnostic]:
    chip = kernel.subject.arch or kernel.claim.arch
    lacking = chips_lacking(operation)
    if chip in lacking:
        yield Diagnostic(lint.CHIP_LACKS_ROWS, place, f"{chip} has no descriptor {operation}")
    elif chip is None and not kernel.claim.is_generated:  # `convert` has said so, and put it in the notes
        message = f"this {operation} does not compile for {' or '.join(lacking)}"
        yield Diagnostic(lint.SOME_CHIPS_LACK_ROWS, place, message)


def _specialised(kernel: Kernel, cast: Evaluated) -> str | None:
    """The argument, if the cast's object is that argument as it came in. An assignment would make it a tensor."""
    assert isinstance(cast.node, ast.Call) and isinstance(cast.node.func, ast.Attribute)
    owner = cast.node.func.value
    parameter = lone(cast.value.poly, Param) if isinstance(cast.value, Num) else None
    if parameter is None or parameter.const or not isinstance(owner, ast.Name):
        return None
    entries = (cast.point.frame.body.points[0].names.get(owner.id), kernel.trace.kernel.body.points[0].names[parameter])
    pointers = {kernel.pointer(descriptor) for descriptor in kernel.trace.descriptors}
    if any(value is not cast.value for value in entries) or parameter in pointers | kernel.trace.tensors:
        return None
    return None if _is_unspecialised(kernel.function, parameter) else parameter.name


def _feeds_descriptor(kernel: Kernel, cast: Evaluated, dtype: str) -> bool:
    """Pointer arithmetic that a port kept from its original is not the descriptor's doing."""
    assert isinstance(cast.value, Num)
    for access in kernel.accesses:
        parts = [*access.offsets, *access.descriptor.shape]
        parts += access.descriptor.strides if not kernel.claim.is_generated else ()
        if any(atom.poly == cast.value.poly for part in parts for atom in deep_atoms(part.poly)):
            return dtype == "int32" or not kernel.claim.is_generated
    return False


def _is_unspecialised(function: Function, parameter: Param) -> bool:
    decorator = function.jit_decorator
    keywords = decorator.keywords if isinstance(decorator, ast.Call) else []
    listed = [
        node.value
        for keyword in keywords
        if keyword.arg == "do_not_specialize"
        for node in ast.walk(keyword.value)
        if isinstance(node, ast.Constant)
    ]
    is_typed = not parameter.const and parameter.annotation.startswith(("tl.int", "tl.uint"))
    return is_typed or parameter.name in listed or parameter.position in listed
