"""Asks z3 whether some conditions and the original's facts imply a goal. Only `unsat` counts as yes."""

import itertools
import re
import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import z3

from tileport.prove import lemmas
from tileport.prove.terms import (
    FALSE,
    TRUE,
    Monomial,
    Term,
    at_least,
    equals,
    limits,
    negated,
    product,
    subterms,
)
from tileport.prove.trace import Fact, room_before, span_of

# In z3's own units of work, so that a busy machine gives the same verdicts.
_LINEAR_WORK, _NONLINEAR_WORK = 400_000, 1_500_000
_LOCAL = ("lane", "iteration")


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class _Scope:
    """What some terms speak of."""

    symbols: frozenset[Term]
    local: frozenset[Hashable]  # lanes, iterations and nodes. A fact about others is of no use
    products: frozenset[Monomial]


class Solver:
    def __init__(self, facts: Mapping[Fact, None], deadline: float) -> None:
        self._facts, self._deadline = facts, deadline
        self._context = z3.Context()
        self._pending: list[str] = []
        self._names: dict[Term, str] = {}
        self._functions: dict[Hashable, str] = {}
        self._axioms: dict[Term, list[Term]] = {}
        self._bounds: dict[Term, str] = {}  # the range of an atom or a product
        self._definitions: dict[Term, str] = {}  # what it really is, where linear arithmetic is not told
        self._scopes: dict[Term, _Scope] = {}
        self._closures: dict[Term, frozenset[Term]] = {}
        self._about: list[tuple[Term, frozenset[Hashable], _Scope, str]] = []
        self.allowed = {""}  # the allowances whose facts count
        self._answers: dict[Hashable, str] = {}

    def implies(self, conditions: Sequence[Term], goal: Term, *, tries_hard: bool) -> bool:
        if goal is TRUE or FALSE in conditions:
            return True
        query = [*conditions, negated(goal)]
        if self._check([*query, *self._relevant(query, widely=False)], exact=False) == "unsat":
            return True
        if not tries_hard:
            return False
        facts = self._relevant(query, widely=True)
        answer = self._check([*query, *facts], exact=False)
        # Among the facts about every tensor, z3 may run out of work before it comes to those that matter.
        if answer == "unknown" and (tensors := _tensors(query)):
            simple = {term for term, _, claim, _ in self._about if len(claim.symbols) == 1}  # such as a divisor's
            few = [fact for fact in facts if fact in simple or tensors & _tensors([fact])]
            answer = self._check([*query, *few], exact=False, work=_NONLINEAR_WORK)
        return answer == "unsat" or self._check([*query, *facts], exact=True) == "unsat"

    def is_impossible(self, conditions: Sequence[Term]) -> bool:
        """Together with every fact."""
        return FALSE in conditions or self._check(self._with_every_fact(conditions), exact=False) == "unsat"

    def is_possible(self, conditions: Sequence[Term]) -> bool:
        """Together with every fact. Small arguments are tried first, since they make the products easy."""
        query = self._with_every_fact(conditions)
        symbols = sorted({one for term in query for one in term.symbols}, key=lambda one: one.id)
        firsts = [equals(one, max(one.low, 0)) for one in symbols if one.kind in ("program", "iteration", "lane")]
        small = [at_least(max(one.low, 64), one) for one in symbols if one.kind == "argument"]
        return any(self._check([*query, *extra], exact=True) == "sat" for extra in ([*firsts, *small], small, []))

    def example(
        self, conditions: Sequence[Term], wishes: Iterable[Sequence[Term]], wanted: Sequence[Term]
    ) -> dict[Term, int] | None:
        """Values of the wanted terms where the conditions hold, and of each list of wishes the first that can."""
        query = self._with_every_fact(conditions, wanted)
        choices = [[wish for wish in options if wish is not FALSE] or [TRUE] for options in wishes]
        names = [self._name(term) for term in wanted]
        text = self._assertions(query, exact=True, also=[*wanted, *(wish for each in choices for wish in each)])
        self._run(f"(push){text}(set-option :rlimit {_NONLINEAR_WORK})")
        try:
            if self._run("(check-sat)") != "sat":
                return None
            values, granted = self._values(names), list[Term]()
            self._run(f"(set-option :rlimit {_LINEAR_WORK})")
            waiting = [choices]  # most wishes can be granted, so many are tried at once
            while waiting:
                some = waiting.pop()
                firsts = [options[0] for options in some]
                trial = "".join(f"(assert {self._name(one)})" for one in (*granted, *firsts))
                if self._run(f"(push){trial}(check-sat)") == "sat":
                    values, granted = self._values(names), [*granted, *firsts]
                elif len(some) > 1:
                    waiting += [some[len(some) // 2 :], some[: len(some) // 2]]
                elif some and len(some[0]) > 1:
                    waiting.append([some[0][1:]])
                self._run("(pop)")
            return dict(zip(wanted, values, strict=True))
        finally:
            self._run("(pop)(set-option :rlimit 0)", is_urgent=True)

    def _values(self, names: Sequence[str]) -> list[int]:
        answers = self._run("".join(f"(eval {name} :completion true)" for name in names)).splitlines()
        return [int(re.sub(r"[() ]", "", answer)) for answer in answers]

    def _with_every_fact(self, conditions: Sequence[Term], wanted: Sequence[Term] = ()) -> list[Term]:
        return [*conditions, *self._relevant([*conditions, *wanted], widely=True, everything=True)]

    def _relevant(self, query: Sequence[Term], *, widely: bool, everything: bool = False) -> list[Term]:
        for fact in itertools.islice(self._facts, len(self._about), None):
            self._about.append((fact.term, self._scope(fact.term).local, self._scope(fact.claim), fact.allowance))
        scopes = [self._scope(term) for term in query]
        symbols = frozenset().union(*(scope.symbols for scope in scopes))
        local = frozenset().union(*(scope.local for scope in scopes))
        products = frozenset().union(*(scope.products for scope in scopes))
        usable = [
            (term, claim)
            for term, needs, claim, allowance in self._about
            if needs <= local and allowance in self.allowed
        ]
        if everything:
            return [term for term, _ in usable]
        tensors = {one.data[1] for one in symbols if one.kind in ("span", "before")}
        if widely:  # with the bounds of the tensors that its symbols index, and what the launch check says of those
            if not _has(symbols, "span"):
                tensors |= {one.data[1] for _, claim in usable if _limits_span(claim) for one in claim.symbols}
            bounds = [c for _, c in usable if any(one.kind == "span" and one.data[1] in tensors for one in c.symbols)]
            for claim in [claim for claim in bounds if not claim.symbols.isdisjoint(symbols)]:
                symbols, products = symbols | claim.symbols, products | claim.products
        symbols |= {each(name) for name in tensors for each in (span_of, room_before)}
        return [
            term
            for term, claim in usable
            if claim.symbols <= symbols and (len(claim.products - products) <= widely or _limits_span(claim))
        ]

    def _scope(self, term: Term) -> _Scope:
        if term not in self._scopes:
            inside = list(subterms([term]))
            local: list[Hashable] = [one for one in term.symbols if one.kind in _LOCAL]
            local += [one.data[0][1] for one in inside if one.kind == "attains"]
            products = frozenset(m for one in inside if one.op == "number" for m, _ in one.data if len(m) > 1)
            self._scopes[term] = _Scope(term.symbols, frozenset(local), products)
        return self._scopes[term]

    def _check(self, query: Sequence[Term], *, exact: bool, work: int = _LINEAR_WORK) -> str:
        work = _NONLINEAR_WORK if exact else work
        key = frozenset(query), exact, work
        if key not in self._answers:
            text = self._assertions(query, exact=exact)
            script = f"(push){text}(set-option :rlimit {work})(check-sat)(set-option :rlimit 0)(pop)"
            self._answers[key] = self._run(script)
        return self._answers[key]

    def _assertions(self, query: Sequence[Term], *, exact: bool, also: Sequence[Term] = ()) -> str:
        atoms = sorted(frozenset().union(*map(self._closure, [*query, *also])), key=lambda term: term.id)
        remainders = [atom for atom in atoms if atom.op == "mod" and atom.args[0].op == "number"]
        products = [atom.data[0][0] for atom in atoms if atom.op == "number"]
        multiples = [one for r in remainders for p in products for one in lemmas.of_multiples(p, r)]
        truths = dict.fromkeys([*query, *multiples, *(one for atom in atoms for one in self._axioms.get(atom, ()))])
        parts = [self._name(term) for term in truths]
        for term in also:
            self._name(term)
        parts += [self._bounds[atom] for atom in atoms if atom in self._bounds]
        parts += [self._definitions[atom] for atom in atoms if exact and atom in self._definitions]
        declarations, self._pending = "".join(self._pending), []
        self._run(declarations)
        return "".join(f"(assert {part})" for part in parts)

    def _run(self, script: str, *, is_urgent: bool = False) -> str:
        if time.process_time() > self._deadline and not is_urgent:
            raise OutOfTime
        return str(z3.Z3_eval_smtlib2_string(self._context.ref(), script)).strip()

    def _closure(self, term: Term) -> frozenset[Term]:
        """The atoms and products of a term, and of all that is known about those."""
        if term not in self._closures:
            found, seen, waiting = set[Term](), set[Term](), [term]
            while waiting:
                if (one := waiting.pop()) in seen:
                    continue
                seen.add(one)
                if one in self._closures:
                    found |= self._closures[one]
                    continue
                waiting += one.args
                if one.op == "number" and not _is_product(one):
                    waiting += [product(monomial) for monomial, _ in one.data if len(monomial) > 1]
                elif one.sort == "int" and one.op not in ("ite", "div"):
                    found.add(one)
                    waiting += self._axioms_of(one)
            self._closures[term] = frozenset(found)
        return self._closures[term]

    def _axioms_of(self, atom: Term) -> list[Term]:
        if atom not in self._axioms:
            known: Iterable[Term] = lemmas.of_product(atom.data[0][0]) if atom.op == "number" else ()
            known = lemmas.of_quotient(atom) if atom.op in ("quot", "rem", "floor") else known
            self._axioms[atom] = [one for one in known if one is not TRUE]
            if atom.op != "mod":
                self._bounds[atom] = f"(<= {_number(atom.low)} {self._name(atom)} {_number(atom.high)})"
        return self._axioms[atom]

    def _name(self, term: Term) -> str:
        if term not in self._names:
            if term.constant is not None or term.op == "truth":
                return _number(term.low) if term.sort == "int" else str(term.data).lower()
            name = f"t{len(self._names)}"
            self._names[term] = name
            body = self._body(term, name)
            self._pending.append(f"(define-fun {name} () {_sort(term)} {body})")
        return self._names[term]

    def _body(self, term: Term, name: str) -> str:
        if _is_product(term):
            factors = sorted(term.data[0][0], key=_stable_order)
            self._definitions[term] = f"(= {name} (* {' '.join(map(self._name, factors))}))"
            return self._call("product", factors, term)
        if term.op == "number":
            parts = (f"(* {_number(c)} {self._name(product(m))})" if m else _number(c) for m, c in term.data)
            return f"(+ {' '.join(parts)} 0)"
        args = " ".join(map(self._name, term.args))
        if term.op in ("and", "not", "ite"):
            return f"({term.op} {args})"
        if term.op in ("ge", "eq"):
            return f"({'>=' if term.op == 'ge' else '='} {args} 0)"
        if term.op in ("div", "mod"):
            return f"({term.op} {args} {term.data})"
        call = self._call((term.op, term.data), term.args, term)
        if term.op != "wrap":
            return call
        low, high = limits(term.data)
        self._definitions[term] = f"(= {name} (- (mod (+ {args} {-low}) {2**term.data}) {-low}))"
        return f"(ite (<= {_number(low)} {args} {high}) {args} {call})"

    def _call(self, head: Any, args: Sequence[Term], result: Term) -> str:
        names, sorts = " ".join(map(self._name, args)), " ".join(map(_sort, args))
        if (key := (head, sorts, result.sort)) not in self._functions:
            self._functions[key] = f"f{len(self._functions)}"
            self._pending.append(f"(declare-fun {self._functions[key]} ({sorts}) {_sort(result)})")
        return f"({self._functions[key]} {names})" if args else self._functions[key]


def _is_product(term: Term) -> bool:
    return term.op == "number" and len(term.data) == 1 and len(term.data[0][0]) > 1 and term.data[0][1] == 1


def _stable_order(factor: Term) -> tuple[bool, int]:
    """Products of equal factors are then mostly the same call."""
    return factor.op != "symbol", factor.id


def _tensors(terms: Iterable[Term]) -> set[str]:
    return {one.data[1] for term in terms for one in term.symbols if one.kind in ("address", "span", "before")}


def _has(symbols: Iterable[Term], kind: str) -> bool:
    return any(one.kind == kind for one in symbols)


def _limits_span(claim: _Scope) -> bool:
    """It comes from the launch check, and not from an access."""
    return _has(claim.symbols, "span") and not _has(claim.symbols, "address")


def _sort(term: Term) -> str:
    return "Bool" if term.sort == "bool" else "Int"


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
