"""Index vectors and masks of one function: each is defined once, before the accesses that can share it.

Where a vector stands and what it is called depend on all the requests for it, so each use is resolved at the end.
"""

import ast
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tileport.ir.lowered import Assign
from tileport.ir.terms import Compound, Name, Term
from tileport.pointers.flow import Place, Scope
from tileport.pointers.naming import Namer, numbered
from tileport.pointers.operands import Reads


@dataclass(eq=False)
class Request:
    key: object  # equal for requests of the same value
    place: Place  # where the term has its meaning
    used_at: Place
    term: Term
    reads: Reads
    shape: object  # vectors of one shape may take turns with a name
    labels: list[str]
    may_be_named: bool  # otherwise it uses a name only if another request has made one
    index: "Request | None" = None  # for a mask, what its term refers to
    vector: "Vector | None" = None

    @property
    def is_mask(self) -> bool:
        return self.index is not None


@dataclass(frozen=True)
class _Use(Term):
    request: Request


@dataclass(eq=False)
class Vector:
    request: Request
    place: Place  # it is defined just above
    last_use: int = 0
    name: str = ""

    def serve(self, request: Request) -> None:
        request.vector = self
        loops = [loop.end for loop in request.used_at.loops if loop not in self.place.loops]
        self.last_use = max(self.last_use, request.used_at.start, *loops)


class Vectors:
    def __init__(self, namer: Namer, is_elif: Callable[[ast.stmt], bool]) -> None:
        self._namer, self._is_elif = namer, is_elif
        self._requests: list[Request] = []
        self._vectors: list[Vector] = []

    def use(self, request: Request) -> Term:
        self._requests.append(request)
        return _Use(request, type=request.term.type, range=request.term.range)

    def settle(self, body: Scope) -> list[tuple[ast.stmt, Assign]]:
        """Place and name the vectors. Returns each one's assignment, and the statement that it precedes."""
        masks = [request for request in self._requests if request.is_mask]
        self._share(body, masks)
        for mask in masks:
            if mask.index is not None and mask.vector is not None:
                mask.index.place = mask.index.used_at = mask.vector.place
        self._share(body, [request for request in self._requests if not request.is_mask])
        self._vectors.sort(key=lambda vector: (vector.place.start, vector.request.is_mask))
        self._name()
        return [(vector.place.statement, Assign(vector.name, vector.request.term)) for vector in self._vectors]

    def _share(self, body: Scope, requests: list[Request]) -> None:
        groups: dict[object, list[Request]] = {}
        for request in requests:
            groups.setdefault((request.key, request.reads), []).append(request)
        for group in groups.values():
            named = sorted((request for request in group if request.may_be_named), key=lambda r: r.place.start)
            vectors = list(self._place(named, 0))
            self._vectors += vectors
            for request in (request for request in group if request.vector is None):
                around = [vector for vector in vectors if vector.place.dominates(request.place)]
                if around:
                    around[-1].serve(request)

    def _place(self, requests: list[Request], depth: int) -> Iterator[Vector]:
        """The requests all lie in one block, at this depth."""
        while requests:
            first = requests[0].place.path[depth]
            if self._belongs_above(first, requests, depth):
                vector = Vector(requests[0], first)
                for request in requests:
                    vector.serve(request)
                yield vector
                return
            inside = [request for request in requests if request.place.path[depth] is first]
            for _, group in itertools.groupby(inside, key=lambda request: request.place.path[depth + 1].scope):
                yield from self._place(list(group), depth + 1)
            requests = requests[len(inside) :]

    def _belongs_above(self, place: Place, requests: list[Request], depth: int) -> bool:
        if requests[0].place is place:
            return True
        scopes = {
            request.place.path[depth + 1].scope if len(request.place.path) > depth + 1 else None for request in requests
        }
        if (len(scopes) == 1 and None not in scopes) or self._is_elif(place.statement):
            return False
        holds = all(place.before.get(name) is version for name, version in requests[0].reads)
        # Out of a branch, a size might be None, unless the vector is computed whichever way the branch goes.
        return holds and place.leads_to({request.place for request in requests})

    def _name(self) -> None:
        holders: dict[str, list[Vector]] = {}
        for vector in self._vectors:
            request = vector.request
            prefix = self._namer.mask_prefix if request.is_mask else self._namer.index_prefix
            index = request.index.vector if request.index else None
            labels = [index.name.removeprefix(self._namer.index_prefix)] if index else []
            for name in numbered([prefix + label for label in (*labels, *request.labels)]):
                rivals = holders.get(name, [])
                is_free = all(r.request.shape == request.shape and r.last_use < vector.place.start for r in rivals)
                if is_free and name not in self._namer.taken:
                    vector.name = name
                    holders[name] = [*rivals, vector]
                    break


def resolved(term: Term) -> Term:
    """With each vector's name, or where it got none its value."""
    if isinstance(term, _Use):
        vector = term.request.vector
        return Name(vector.name, type=term.type, range=term.range) if vector else resolved(term.request.term)
    return replace(term, operands=tuple(map(resolved, term.operands))) if isinstance(term, Compound) else term
