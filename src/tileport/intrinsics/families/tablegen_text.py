"""A design as a TableGen file, with one `def` for each intrinsic."""

from collections.abc import Iterator

from tileport.intrinsics.families.design import Design
from tileport.intrinsics.model import DEFAULT_PROPERTIES, PREFIX, Intrinsic
from tileport.intrinsics.types import to_tablegen

_PREAMBLE = """\
// The next two lines let llvm-tblgen read this file alone, without LLVM's own
// intrinsics. Leave them out when you move the rest into IntrinsicsNVVM.td.
#define TEST_INTRINSICS_SUPPRESS_DEFS
include "llvm/IR/Intrinsics.td"
"""


def tablegen_text(design: Design) -> str:
    title = f"// {PREFIX}{design.spec.stem}.*, from `tileport intrinsics design --profile {design.profile.value}`.\n"
    definitions = [_definition(member.intrinsic) for member in design.members]
    return "\n".join(
        [title, _PREAMBLE, 'let TargetPrefix = "nvvm" in {\n', *definitions, '} // TargetPrefix = "nvvm"\n']
    )


def _definition(intrinsic: Intrinsic) -> str:
    record = "int_" + intrinsic.name.removeprefix("llvm.").replace(".", "_")
    returns = ", ".join(map(to_tablegen, intrinsic.returns))
    properties = ",\n     ".join(_properties(intrinsic))
    # Without a name of its own, every underscore of the record would become a dot.
    name = f',\n    "{intrinsic.name}"' if "_" in intrinsic.name else ""
    return (
        f"def {record} :\n  DefaultAttrsIntrinsic<[{returns}],\n{_arguments(intrinsic)}\n    [{properties}]{name}>;\n"
    )


def _arguments(intrinsic: Intrinsic) -> str:
    if not intrinsic.arguments:
        return "    [],"
    last = len(intrinsic.arguments) - 1
    cells = [
        ("    [" if index == 0 else "     ") + to_tablegen(type_) + ("]," if index == last else ",")
        for index, type_ in enumerate(intrinsic.types)
    ]
    width = max(map(len, cells))
    return "\n".join(f"{cell:<{width}} // {item.name}" for cell, item in zip(cells, intrinsic.arguments, strict=True))


def _properties(intrinsic: Intrinsic) -> Iterator[str]:
    if own := intrinsic.properties - DEFAULT_PROPERTIES:
        yield ", ".join(sorted(own))
    for index, argument in enumerate(intrinsic.arguments):
        kinds = sorted(argument.attributes) + ["ImmArg"] * argument.immediate
        items = [f"{kind}<ArgIndex<{index}>>" for kind in kinds]
        if argument.values is not None:
            items.append(f"Range<ArgIndex<{index}>, {argument.values.start}, {argument.values.stop}>")
        if items:
            yield ", ".join(items)
