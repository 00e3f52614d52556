"""Reads from a kernel's Triton IR how far a change of layout can move its results."""

import re

_REORDERABLE = {
    "reduction": r'"tt\.reduce"(?:(?!tt\.reduce\.return)[\s\S])*arith\.(?:add|mul)f',
    "scan": r'"tt\.scan"(?:(?!tt\.scan\.return)[\s\S])*arith\.(?:add|mul)f',
    "dot": r"tt\.dot\w* .*-> tensor<[\dx]+b?f",
    "atomic add": r"tt\.atomic_rmw fadd|tt\.descriptor_reduce add.*xb?f\d",
}
_STEPS = {"f16": 2.0**-10, "bf16": 2.0**-7, "f8E4M3FN": 2.0**-3, "f8E5M2": 2.0**-2}
_NARROWING = re.compile(r"(%[\w.$-]+) = (?:arith\.truncf|tt\.fp_to_fp) .*(?:to|->) (?:tensor<[\dx]+x)?(\w+)")
_TF32_STEP = 2.0**-10


def reorderable_operations(ir: str) -> list[str]:
    return sorted(name for name, pattern in _REORDERABLE.items() if re.search(pattern, ir))


def has_narrow_sum(ir: str) -> bool:
    return bool(re.search(r"arith\.addf [^\n]*: b?f16\b[^\n]*\s+tt\.(?:reduce|scan)\.return", ir))


def narrowest_step(ir: str) -> float:
    """A last-bit change in a sum can tip the rounding of an intermediate value, by one step of its format."""
    steps = [_TF32_STEP] if re.search(r"inputPrecision = tf32 : tensor<[\dx]+xf32>", ir) else [0.0]
    reads_back = "barrier" in ir
    for value, name in _NARROWING.findall(ir):
        uses = re.findall(rf"^(.*\S.*){re.escape(value)}(?![\w.$-])", ir, re.MULTILINE)
        if reads_back or any("store" not in use for use in uses):
            steps.append(_STEPS.get(name, 0.0))
    # Arithmetic on narrow operands rounds too.
    steps += [_STEPS[name] for name in re.findall(r"arith\.(?:add|sub|mul)f .*[ x](b?f16)\b", ir)]
    return max(steps)
