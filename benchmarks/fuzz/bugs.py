"""Mistakes that someone could make in the analysis and the rewrites. `python -m benchmarks.fuzz.planted` tries each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bug:
    name: str
    right: str  # stands in the package exactly once, in whichever file
    wrong: str
    targets: tuple[str, ...] = ("",)  # how the names begin of those that it can touch; the others are skipped


BUGS = (
    Bug("`<` is read as `<=`", "right - left - (atom.name == Ops.LT)", "right - left"),
    Bug(
        "`|` in a mask is split like `&`", "is_op(atom, Ops.BIT_AND, Ops.AND):", "is_op(atom, Ops.BIT_AND, Ops.BIT_OR):"
    ),
    Bug("a scalar condition in a mask is lost", "mask.gates.append(part)", "pass"),
    Bug(
        "a block pointer has no lower bound",
        "[Bound(lane, origin, False), Bound(lane, pointer.shape",
        "[Bound(lane, pointer.shape",
    ),
    Bug(
        "`% M` goes though its lanes are observed",
        "not access.writes and is_unobserved(trace, access, bound)",
        "not access.writes",
    ),
    Bug("a loop runs once too often", "lambda step: step * passes", "lambda step: step * (passes + 1)"),
    Bug(
        "the arms of a branch swap their offsets",
        "zip(meeting.arms, (first, second), strict=True)",
        "zip(meeting.arms, (second, first), strict=True)",
    ),
    Bug("a multiple of 2 counts as aligned", "coefficient % 16 == 0", "coefficient % 2 == 0"),
    Bug("an odd row has no tail", "plan.tail = Tail.BLEND if on_host(last.extent) else Tail.MASKED", "pass"),
    Bug("an empty extent has no gate", "access.gates.append(gate)", "pass"),
    Bug(
        "a host descriptor takes a negative coordinate",
        "if obligations.prover.nonnegative(known):",
        "if True:",
        ("host",),
    ),
    Bug(
        "descriptors and pointers mix on one output",
        '    """The planned accesses that the card might reorder with a pointer access."""\n',
        "    return {}\n",
        ("migrate-descriptors", "migrate-host", "mixture"),
    ),
    Bug(
        "an expression is reused after its names changed",
        "self._point.names.get(name) is found.point.names.get(name) and",
        "",
    ),
    Bug("a fill is taken for zero", 'self.plan, is_zero_fill(self.access.arguments.get("other"))', "self.plan, True"),
    Bug("a value that the next pass reads is dead code", "around = around | inside", "break"),
    Bug("a migrated difference is never negative", "ast.Add | ast.Mult", "ast.Add | ast.Sub | ast.Mult", ("migrate",)),
    Bug("a migrated load pads with zero for NaN", "if access.pads_with_nan", "if False", ("migrate",)),
    Bug(
        "`fuse` joins loads whose masks overlap or leave a gap",
        "if distances[-1] != 0:",
        "if distances[-1] is None:",
        ("fuse",),
    ),
)
