"""What the parts of a proof share: the two traces, their pairing, and the assumptions that have been needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tileport.prove.comparing import Comparer, Doubt
from tileport.prove.findings import Place
from tileport.prove.pairing import Pairing
from tileport.prove.simplifying import Context
from tileport.prove.terms import FALSE, Term, conjuncts
from tileport.prove.trace import Storage, Trace


class Unproved(Exception):
    def __init__(self, doubt: Doubt) -> None:
        super().__init__(doubt.reason)
        self.doubt = doubt


@dataclass
class Obligations:
    original: Trace
    port: Trace
    pairing: Pairing
    comparer: Comparer
    storages: Mapping[str, Storage]
    assumptions: dict[str, None] = field(default_factory=dict)
    looked_at: set[object] = field(default_factory=set)  # the accesses that have facts about other programs
    # Once the proof has failed, it goes on past its doubts, in search of one that a small launch can show.
    passed_over: set[object] = field(default_factory=set)

    def where(self, *conditions: Term) -> Context:
        return self.comparer.assuming(self.comparer.everywhere, *conditions)

    def require(self, goal: Term, context: Context, reason: str, original: Place | None, port: Place | None) -> None:
        for part in conjuncts(goal):
            if not self.comparer.holds(part, context):
                self._fail(Doubt(reason, context, self.comparer.simplified(part, context), original, port))

    def require_equal(
        self, a: Term, b: Term, context: Context, reason: str, original: Place | None, port: Place | None
    ) -> None:
        self.comparer.doubt = None
        if self.comparer.equal(a, b, context):
            return
        cause = self.comparer.doubt or Doubt("", context, FALSE)
        reason = f"{reason}: {cause.reason}" if cause.reason and not cause.reason.startswith("two integers") else reason
        deeper = cause.context.adding(*context.conditions) if _is_compatible(cause.context, context) else cause.context
        self._fail(Doubt(reason, deeper, cause.goal, cause.original or original, cause.port or port))

    def refuse(self, reason: str, original: Place | None, port: Place | None) -> None:
        self._fail(Doubt(reason, self.comparer.everywhere, FALSE, original, port))

    def _fail(self, doubt: Doubt) -> None:
        if doubt.cause not in self.passed_over:
            raise Unproved(doubt)


def _is_compatible(inner: Context, outer: Context) -> bool:
    """A proof for all lanes uses the same symbols for other lanes."""
    lanes = {one for condition in outer.conditions for one in condition.symbols if one.kind == "lane"}
    return all(lanes.isdisjoint(c.symbols) or c in outer.members for c in inner.conditions)
