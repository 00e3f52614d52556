"""One proof: of a port against its original, for fixed types and constexprs."""

import contextlib
import itertools
import re
import time
from collections.abc import Sequence

from tileport.prove.allowances import SPARES_LAST_INDEX, allowances, far_facts, may_spare_last_index, picks_rows
from tileport.prove.comparing import Comparer, Doubt
from tileport.prove.execution import execute
from tileport.prove.findings import ASSUMED_AWAY, NO_LAUNCH, Finding, Unmodelled
from tileport.prove.launches import Launches, own_rules
from tileport.prove.obligations import Obligations, Unproved
from tileport.prove.operations import FROM_ZERO, program, programs
from tileport.prove.ordering import prove_order
from tileport.prove.pairing import Pairing, Unpaired, pair, tensors
from tileport.prove.safety import look_at_other_programs, prove_safety
from tileport.prove.signatures import Case, Form, Numbers, Parameter
from tileport.prove.solver import OutOfTime, Solver
from tileport.prove.terms import FALSE, TRUE, all_of, at_least, below, conjuncts, divides, equals, fits
from tileport.prove.trace import DIVISIBILITY, Access, Claim, Fact, Trace, corners, flattened, fresh_lanes
from tileport.prove.ttir import Module, parse
from tileport.prove.witnesses import witnesses
from tileport.prove.writes import prove_writes

_MOST_DOUBTS, _ENOUGH_WITNESSES = 3, 5
_AS_TESTED = "tileport's own `{}` does what the access by pointers does, which is tested and not proved"
_SAME_NEGATION = "the sign of a zero does not matter: `-x` is `0 - x` in one Triton and not in the other"


def prove(
    parameters: Sequence[Parameter], original: Form, cases: Sequence[Case], seconds: float, seen: Sequence[Numbers] = ()
) -> Finding:
    """The seconds are those of the CPU, so that a busy machine gives the same verdicts. `seen` are real launches."""
    deadline, assumptions, writes = time.process_time() + seconds, dict[str, None](), False
    try:
        for case in sorted(cases, key=lambda case: case.form is None):
            if case.form and _is_same(original, case.form):
                assumptions |= dict.fromkeys(case.assumptions)
                writes = writes or not case.requirements or Solver({}, deadline).is_possible(case.requirements)
                continue
            proof = _Proof(parameters, original, case, deadline)
            if (finding := proof.run(seen)).verdict != "proved":
                return finding
            assumptions |= dict.fromkeys(finding.assumptions)
            writes = writes or proof.may_write()
    except Unmodelled as unmodelled:
        return Finding("unknown", unmodelled.reason, port=unmodelled.place)
    except OutOfTime:
        return Finding("unknown", f"the proof took more than {seconds:g} s; raise --timeout")
    except RecursionError:
        return Finding("unknown", "the kernel's expressions are too deep")
    return Finding("proved", assumptions=list(assumptions)) if writes else Finding("unknown", NO_LAUNCH)


def _is_same(original: Form, port: Form) -> bool:
    def bare(text: str) -> list[str]:
        return re.sub(r"^#loc.*\n?| loc\(#loc\d*\)", "", text, flags=re.MULTILINE).splitlines()

    return original.arguments == port.arguments and bare(original.ir) == bare(port.ir)


class _Proof:
    def __init__(self, parameters: Sequence[Parameter], original: Form, case: Case, deadline: float) -> None:
        self._original, self._case, self._deadline = original, case, deadline
        self._launches = Launches(parameters)
        self._launches.require([*case.requirements, case.condition])
        self._proof: Obligations | None = None

    def run(self, seen: Sequence[Numbers]) -> Finding:
        case, launches = self._case, self._launches
        if launches.are_none or Solver({}, self._deadline).implies(launches.conditions, FALSE, tries_hard=False):
            return Finding("proved")
        if case.form is None:
            return Finding("unknown", case.failure)
        module, assumptions = parse(case.form.ir), list(case.assumptions)
        theirs = parse(self._original.ir)
        if self._original.triton != case.form.triton and [one for one in (theirs, module) if _negates_as_3_6(one)]:
            assumptions.append(_SAME_NEGATION)
        if not case.is_guarded:
            rules = own_rules(self._trace(case.form, module, Launches(launches.parameters), is_original=False))
            rules = {rule: rules[rule] for rule in rules if not any(launches.breaks(one, rule) for one in seen)}
            assumptions += rules.values()
            launches.require(list(rules))
        spans = {one.data[1] for condition in launches.conditions for one in condition.symbols if one.kind == "span"}
        try:
            original = self._trace(self._original, theirs, launches, is_original=True)
        except Unmodelled as unmodelled:
            return Finding("unknown", unmodelled.reason, original=unmodelled.place)
        port = self._trace(case.form, module, launches, is_original=False)
        self._add_facts(original)
        pairing, solver = Pairing(), Solver(original.facts, self._deadline)

        def afresh() -> Obligations:
            comparer = Comparer(original, port, solver, pairing.epochs)
            self._proof = Obligations(original, port, pairing, comparer, launches.storages)
            return self._proof

        proof = afresh()
        try:
            pair(original, port, pairing)
        except Unpaired as unpaired:
            doubt = Doubt(unpaired.reason, proof.comparer.everywhere, FALSE, unpaired.original, unpaired.port)
            return self._with_witnesses(proof, doubt, goes_on=False)
        for access in filter(picks_rows, port.accesses):
            look_at_other_programs(proof, [one for one in original.accesses if tensors(one) == tensors(access)])
        for access, name in itertools.product(original.accesses, sorted(spans)):
            original.facts |= dict.fromkeys(far_facts(access, launches.storages[name]))
        first = _first_doubt(proof)
        if first and (allowed := self._allow(original, port)):
            solver.allowed.update(allowed)
            assumptions += allowed
            for name in sorted(spans):
                look_at_other_programs(proof, [one for one in original.accesses if name in tensors(one)])
            first = _first_doubt(proof := afresh())
        if first:
            return self._with_witnesses(proof, first, goes_on=True)
        if assumed_away := self._assumed_away(original, solver):
            return Finding("unknown", ASSUMED_AWAY, original=assumed_away.place)
        carried = (one.carried_by for one in (*original.accesses, *port.accesses) if one.carried_by)
        return Finding("proved", assumptions=[*assumptions, *proof.assumptions, *map(_AS_TESTED.format, carried)])

    def _assumed_away(self, original: Trace, solver: Solver) -> Access | None:
        """In a loop or a branch that only the assumptions close, anything at all is proved."""
        unassuming = Solver(dict.fromkeys(self._given()), self._deadline)
        for access in {access.guard: access for access in original.accesses}.values():
            conditions = conjuncts(access.guard)
            if solver.is_impossible(conditions) and not unassuming.is_impossible(conditions):
                return access
        return None

    def _allow(self, original: Trace, port: Trace) -> list[str]:
        extra = allowances(original, port, self._launches.conditions)
        original.facts |= dict.fromkeys(Fact(TRUE, claim, words) for words, claim in extra.items())
        offered = dict.fromkeys(fact.allowance for fact in original.facts if fact.allowance)
        return [one for one in offered if one != SPARES_LAST_INDEX or may_spare_last_index(port)]

    def _with_witnesses(self, proof: Obligations, first: Doubt, *, goes_on: bool) -> Finding:
        finding, doubt = Finding("unknown", *first.cause), first
        with contextlib.suppress(OutOfTime):
            while len(proof.passed_over) < _MOST_DOUBTS and len(finding.witnesses) < _ENOUGH_WITNESSES:
                finding.witnesses += witnesses(doubt, proof.comparer, self._launches)
                proof.passed_over.add(doubt.cause)
                if not goes_on or (further := _first_doubt(proof)) is None or further.cause in proof.passed_over:
                    break
                doubt = further
        return finding

    def _trace(self, form: Form, module: Module, launches: Launches, *, is_original: bool) -> Trace:
        return execute(module, launches.arguments(form, module), launches.storages, is_original=is_original)

    def _given(self) -> list[Fact]:
        truths = [*self._launches.conditions, *(below(program(axis), programs(axis)) for axis in range(3))]
        truths += [at_least(storage.start, 0) for storage in self._launches.storages.values()]
        return [Fact(TRUE, truth) for truth in truths]

    def _add_facts(self, original: Trace) -> None:
        original.facts |= dict.fromkeys(self._given())
        for access in original.accesses:
            for corner in corners(access.shape):
                access.lane(corner)

    def may_write(self) -> bool:
        """A proof from assumptions that nothing meets would prove anything."""
        if (proof := self._proof) is None:
            return False
        for access in (access for access in proof.original.accesses if access.writes):
            context = proof.where(access.guard, access.lane(fresh_lanes(access.shape)).is_live)
            if proof.comparer.solver.is_possible(context.conditions):
                return True
        return False


def _negates_as_3_6(module: Module) -> bool:
    """Makes it do so. Returns whether that changed anything."""
    negations = [one for function in module.functions.values() for one in function.walk() if one.name == "arith.negf"]
    for operation in negations:
        operation.name = FROM_ZERO
    return bool(negations)


def _first_doubt(proof: Obligations) -> Doubt | None:
    try:
        for prove_part in (_prove_loops, _prove_effects, prove_writes, prove_safety, prove_order, _prove_promises):
            prove_part(proof)
    except Unproved as unproved:
        return unproved.doubt
    return None


def _prove_loops(proof: Obligations) -> None:
    """They run in step."""
    for theirs, ours in proof.pairing.loops:
        places, context = (theirs.place, ours.place), proof.where(ours.guard)
        proof.require(theirs.guard, context, "the port may enter a loop that the original does not", *places)
        context = proof.comparer.assuming(context, theirs.guard)
        bounds = zip(theirs.bounds, ours.bounds, strict=True)
        if ours.bits >= theirs.bits and all(proof.comparer.equal(a, b, context) for a, b in bounds):
            if theirs.bounds:
                continue
        else:
            start, stop, step = ours.bounds
            inside, reason = proof.comparer.assuming(context, ours.continues), "the port's loop may not end"
            proof.require(at_least(step, 1), proof.comparer.assuming(context, below(start, stop)), reason, *places)
            proof.require(fits(start + (ours.iteration + 1) * step, ours.bits), inside, reason, *places)
        context = context.adding(theirs.is_reached)
        proof.require_equal(theirs.continues, ours.continues, context, "the loops may differ in length", *places)


def _prove_effects(proof: Obligations) -> None:
    for theirs, ours in proof.pairing.effects:
        places, reason = (theirs.place, ours.place), "a call with an effect may differ"
        proof.require(equals(theirs.guard, ours.guard), proof.comparer.everywhere, reason, *places)
        if [(x.element, x.shape) for x in theirs.operands] != [(x.element, x.shape) for x in ours.operands]:
            proof.refuse(reason, *places)
        for a, b in zip(theirs.operands, ours.operands, strict=True):
            index = fresh_lanes(a.shape)
            proof.require_equal(
                a.at(index), b.at(index), proof.where(all_of([theirs.guard, ours.guard])), reason, *places
            )


def _prove_promises(proof: Obligations) -> None:
    """A false one lets the compiler make wrong code."""
    for claim in (event for event in flattened(proof.port.events) if isinstance(event, Claim)):
        proof.require(claim.condition, proof.where(claim.guard), "a `tl.assume` may not hold", None, claim.place)
    for hint in proof.port.hints:
        index, context = fresh_lanes(hint.value.shape, hint.guard), proof.where(hint.guard)
        value = hint.value.at(index)
        if not any(
            (theirs.kind, theirs.amounts, theirs.value.shape) == (hint.kind, hint.amounts, hint.value.shape)
            and proof.comparer.holds(theirs.guard, context, tries_hard=False)
            and proof.comparer.equal(theirs.value.at(index), value, context)
            for theirs in proof.original.hints
        ):
            is_plain = hint.kind == DIVISIBILITY and not index and value.sort == "int" and hint.amounts[0] > 0
            reason = "the port gives the compiler a hint that the original does not, and that may be false"
            proof.require(divides(hint.amounts[0], value) if is_plain else FALSE, context, reason, None, hint.place)
