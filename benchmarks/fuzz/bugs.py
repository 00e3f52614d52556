"""Mistakes that someone could make in the analysis and the rewrites. `python -m benchmarks.fuzz.planted` tries each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bug:
    name: str
    file: str  # in the package
    right: str  # stands in the file exactly once
    wrong: str


BUGS = (
    Bug("`<` is read as `<=`", "analysis/signs.py", 'right - left - (atom.name == "<")', "right - left"),
    Bug("`|` in a mask is split like `&`", "analysis/masks.py", 'is_op(atom, "&", "and")', 'is_op(atom, "&", "|")'),
    Bug("a scalar condition in a mask is lost", "analysis/masks.py", "mask.gates.append(part)", "pass"),
    Bug(
        "a block pointer has no lower bound",
        "analysis/tiles.py",
        "[Bound(lane, origin, False), Bound(lane, pointer.shape",
        "[Bound(lane, pointer.shape",
    ),
    Bug(
        "`% M` goes though its lanes are observed",
        "analysis/tiles.py",
        "not access.writes and is_unobserved(trace, access, bound)",
        "not access.writes",
    ),
    Bug(
        "a loop runs once too often",
        "analysis/statements.py",
        "lambda step: step * passes",
        "lambda step: step * (passes + 1)",
    ),
    Bug(
        "the arms of a branch swap their offsets",
        "analysis/joins.py",
        "zip(meeting.arms, (first, second), strict=True)",
        "zip(meeting.arms, (second, first), strict=True)",
    ),
    Bug(
        "a multiple of 2 counts as aligned",
        "descriptors/plan/obligations.py",
        "coefficient % 16 == 0",
        "coefficient % 2 == 0",
    ),
    Bug(
        "an odd row has no tail",
        "descriptors/plan/forms.py",
        "plan.tail = Tail.BLEND if on_host(last.extent) else Tail.MASKED",
        "pass",
    ),
    Bug("an empty extent has no gate", "descriptors/plan/empty_extents.py", "access.gates.append(gate)", "pass"),
    Bug(
        "a host descriptor takes a negative coordinate",
        "descriptors/plan/hosting.py",
        "return obligations.prover.nonnegative(index) or",
        "return True or",
    ),
    Bug(
        "descriptors and pointers mix on one output",
        "descriptors/plan/mixtures.py",
        "    writes = [access for access in trace.accesses if access.writes]\n",
        "    return {}\n",
    ),
    Bug(
        "an expression is reused after its names changed",
        "codegen/device_printer.py",
        "self.point.names.get(name) is found.point.names.get(name) and",
        "",
    ),
    Bug(
        "a fill is taken for zero",
        "descriptors/lower/accesses.py",
        'return is_zero_fill(self.access.arguments.get("other"))',
        "return True",
    ),
    Bug(
        "a value that the next pass reads is dead code",
        "codegen/dead_code.py",
        "around = around | inside",
        "break",
    ),
    Bug(
        "a migrated difference is never negative",
        "pointers/signs.py",
        "ast.Add | ast.Mult",
        "ast.Add | ast.Sub | ast.Mult",
    ),
    Bug("a migrated load pads with zero for NaN", "pointers/accesses.py", "if access.pads_with_nan", "if False"),
    Bug(
        "`fuse` joins loads whose masks overlap or leave a gap",
        "ascend/analysis/concat_proof.py",
        "if distances[-1] != 0:",
        "if distances[-1] is None:",
    ),
)
