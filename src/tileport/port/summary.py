"""What a conversion did and why, in words: the body of the notes."""

from collections.abc import Callable, Iterator, Sequence

from tileport.analysis.integers import depends_on_memory
from tileport.descriptors.emit.module import port_name
from tileport.descriptors.plan.dependent_launch import early_waits
from tileport.descriptors.plan.model import AccessPlan, Form, Tail
from tileport.descriptors.plan.strides import stride_arguments
from tileport.diagnostics.notes import one_line
from tileport.port.driver import Port
from tileport.port.warnings import tensors_in_words, warnings_for

_Test = Callable[[AccessPlan], bool]
_REMARKS: list[tuple[_Test, str]] = [
    (
        lambda a: a.tile.variant.mask is not None and not a.keeps_mask and a.form not in (Form.SCALAR, Form.ELEMENTS),
        "Dropped masks: {}. Descriptor extents do the clipping.",
    ),
    (
        lambda a: a.keeps_mask and a.form not in (Form.SCALAR, Form.ELEMENTS) and not a.access.writes,
        "Masks kept in a `tl.where`: {}. They say more than an extent can.",
    ),
    (
        lambda a: a.drops_fill,
        "Dropped fills: {}. The filled lanes reach only lanes that every store masks off.",
    ),
    (
        lambda a: a.form is Form.SCALAR and not a.access.writes,
        "Widened scalars: {}. Each load moves the aligned 16 bytes around it and selects one lane.",
    ),
    (
        lambda a: a.form is Form.COLUMN,
        "Strided columns: {}. No axis is contiguous, so each element moves 16 bytes.",
    ),
    (
        lambda a: a.in_runs,
        "Runs of elements: {}. They form no box, so each run of neighbours is moved, and shifted in registers.",
    ),
    (
        lambda a: a.is_fallback and bool(a.tile.indexed),
        "Two forms: {}. A compile-time test chooses a plain one for blocks that lie within one period of a division.",
    ),
    (
        lambda a: a.is_fallback and not a.tile.indexed,
        "Two forms: {}. A size may well not fill 16 bytes, so a compile-time test chooses a slower form for that case.",
    ),
    (
        lambda a: a.is_staggered,
        "Staggered rows: {}. Their stride may well be no multiple of 16 bytes. They then move in up to 16 interleaved "
        "parts, each with a descriptor of its own.",
    ),
    (
        lambda a: a.form is Form.WINDOW and not a.is_staggered,
        "Shifted windows: {}. The last axis is unaligned, short or interleaved, so a span of at least twice the block "
        "is moved and shifted in registers.",
    ),
    (
        lambda a: a.access.operation == "store" and (a.keeps_mask or a.form not in (Form.TILE, Form.ROWS)),
        "Stores of less than 16 bytes at a time: {}. Each is an atomic `and` and an atomic `or` on its own bits, which "
        "costs two transfers, and cannot race with programs that write the neighbouring bytes.",
    ),
    (
        lambda a: a.access.operation == "store" and a.tail is Tail.BLEND,
        "Exact tails: {}. A descriptor store runs on to the next 16-byte boundary, so the last block of an odd row "
        "writes back the bytes that were there. `--assume-aligned` trades this for a launch check.",
    ),
    (
        lambda a: a.access.operation == "store" and a.tail is Tail.MASKED and not a.keeps_mask,
        "Exact tails: {}. A descriptor store runs on to the next 16-byte boundary, so the last block of an odd row "
        "changes only its own bits, with two atomics.",
    ),
    (
        lambda a: a.access.operation.startswith("atomic"),
        "Atomics: {}. Descriptor atomics are relaxed. Masked lanes get a value that changes nothing.",
    ),
    (
        lambda a: any(dimension.may_be_empty for dimension in a.dimensions),
        "Extents that may be empty: {}. The card faults on those, so the access is skipped.",
    ),
    (
        lambda a: a.waits_for_stores,
        "Waits for earlier stores: {}. Descriptor stores are asynchronous, and this memory may have just been written.",
    ),
    (
        lambda a: bool(a.waits_if_same),
        "Waits for earlier stores if two arguments are one tensor: {}.",
    ),
    (
        lambda a: bool(a.before) and not depends_on_memory(a.tile.address),
        "Offsets that may be negative: {}. The descriptor starts as far back as the storage goes.",
    ),
    (
        lambda a: (
            (bool(a.before) and depends_on_memory(a.tile.address))
            or a.rows_may_be_negative
            or (a.starts_in_storage and not a.is_hosted)
        ),
        "Indices from memory: {}. One may pick a row before the view, so the descriptor starts earlier.",
    ),
    (
        lambda a: "cache_modifier" in a.access.arguments or "eviction_policy" in a.access.arguments,
        "Dropped cache hints: {}. Descriptors take none.",
    ),
]


def summarise(ports: Sequence[Port], source: str) -> str:
    """Markdown bullets."""
    if len(ports) == 1:
        return "\n".join(_bullets(ports[0], source))
    return "\n\n".join("\n".join([f"### `{port_name(port.name)}`", "", *_bullets(port, source)]) for port in ports)


def _bullets(port: Port, source: str) -> Iterator[str]:
    kernel, name, plan = port.kernel, port.name, port.plan
    assert plan is not None
    yield f"- Source: `{kernel.name}` in `{one_line(source)}`, ported as `{port_name(name)}`."
    if any(access.has_parameters for access in plan.accesses):
        giver = "the caller sets where an index may be negative" if plan.options.bare else "its wrapper fills in"
        yield f"- Launch: unchanged. The kernel has more parameters, which {giver}."
    else:
        yield "- Signature and grid: unchanged."
    if settings := ", ".join(f"`{name}={value!r}`" for name, value in plan.trace.fixed):
        yield f"- Only for {settings}, which the port asserts. The other arms are left out."
    if hosted := [access for access in plan.accesses if access.is_hosted]:
        yield f"- Descriptors built on the host: {tensors_in_words(plan, hosted)}."
    for tensor, stride in plan.options.contiguous:
        if stride in stride_arguments(plan.trace).get(tensor, ()):
            yield f"- `--contiguous {tensor}={stride}` chose the stride of `{tensor}` that must be 1."
    for test, remark in _REMARKS:
        if matching := [access for access in plan.accesses if test(access)]:
            yield "- " + remark.format(tensors_in_words(plan, matching))
    if plan.redundant_wheres:
        yield "- Dropped a `tl.where` that only repeated a load's zero fill."
    if any(where.makes_floats for where in plan.redundant_wheres):
        yield "- `* 1.0` stands for the `0.0` of that `tl.where`, which made floats of integers. Floats do not need it."
    if early_waits(plan):
        yield "- Calls `gdc_wait` at its top: no descriptor may be built or read ahead while the kernel before runs."
    if plan.exits:
        yield "- Returns early where an extent is empty or a block lies before the start: nothing would be written."
    yield from (f"- {warning}" for warning in warnings_for(plan))
    for assumption in dict.fromkeys(text for access in plan.accesses for text in access.assumptions):
        yield f"- Assumed, and not checked: {assumption}."
    if plan.options.bare:
        yield "- Nothing checks these. The caller ensures them, and a launch that breaks one may corrupt memory:"
        yield from (f"  - {requirement}" for requirement in port.requires)
        yield "  - an allocator in the launching thread (`triton.set_allocator`)"
        yield "  - on Triton 3.6 and 3.7, at most 2 GiB of descriptors for the grid, at 128 bytes each"
        yield "  - no `torch.compile` around the launch, which does not see a descriptor's atomic or scatter as a write"
        return
    if port.requires:
        yield "- Requirements, checked before each launch with an error that names the argument:"
        yield from (f"  - {requirement}" for requirement in port.requires)
    yield "- The port sets an allocator for its descriptors, in the launching thread, if none is set."
    yield "- Under `torch.compile`, a launch breaks the graph."
