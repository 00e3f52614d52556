"""The result of `intrinsics design`, for people and as JSON."""

from collections.abc import Iterator

from tileport.diagnostics.wording import counted
from tileport.intrinsics.families.design import Design
from tileport.intrinsics.model import PREFIX, Argument


def design_lines(design: Design) -> Iterator[str]:
    variants, intrinsics = len(design.spec.variants), len(design.members)
    yield (
        f"{PREFIX}{design.spec.stem}, profile {design.profile.value}: {counted(variants, 'valid variant')} in "
        f"{counted(intrinsics, 'intrinsic')}, which saves {variants - intrinsics:,}."
    )
    width = max((len(decision.modifier.name) for decision in design.decisions), default=0)
    for decision in design.decisions:
        where = "flag" if decision.is_flag else "name"
        saving = f"; saves {decision.saves:,}" * decision.is_flag
        yield f"  {decision.modifier.name:<{width}}  {where}  guideline {decision.guideline}: {decision.reason}{saving}"


def design_json(design: Design) -> dict[str, object]:
    return {
        "family": PREFIX + design.spec.stem,
        "profile": design.profile.value,
        "variants": len(design.spec.variants),
        "saves": len(design.spec.variants) - len(design.members),
        "modifiers": [
            {
                "name": decision.modifier.name,
                "encoding": "flag" if decision.is_flag else "name",
                "guideline": decision.guideline,
                "reason": decision.reason,
                "saves": decision.saves,
            }
            for decision in design.decisions
        ],
        "intrinsics": [
            {
                "name": member.intrinsic.name,
                "returns": member.intrinsic.returns,
                "arguments": [_argument_json(argument) for argument in member.intrinsic.arguments],
            }
            for member in design.members
        ],
    }


def _argument_json(argument: Argument) -> dict[str, object]:
    bounds = None if argument.values is None else [argument.values.start, argument.values.stop]
    return {"name": argument.name, "type": argument.type, "immediate": argument.immediate, "range": bounds}
