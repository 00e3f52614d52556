"""Index vectors and masks of one function: each is defined once, before the accesses that can share it.

A request is answered with a placeholder, because where a vector stands and what it is called depend on all of them.
"""

import ast
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tileport.pointers.flow import Scope, Site
from tileport.pointers.naming import Namer, numbered
from tileport.pointers.terms import Reads

_PLACEHOLDER = re.compile("\0v([0-9]+)\1")


@dataclass(eq=False)
class Request:
    key: object  # equal for requests of the same value
    site: Site  # where the text has its meaning
    used_at: Site
    text: str
    reads: Reads
    shape: object  # vectors of one shape may take turns with a name
    labels: list[str]
    may_be_named: bool  # otherwise it uses a name only if another request has made one
    index: "Request | None" = None  # for a mask, what its text refers to
    is_mask: bool = False
    vector: "Vector | None" = None


@dataclass(eq=False)
class Vector:
    request: Request
    site: Site  # it is defined just above
    last_use: int = 0
    name: str = ""

    def serve(self, request: Request) -> None:
        request.vector = self
        loops = [loop.end for loop in request.used_at.loops if loop not in self.site.loops]
        self.last_use = max(self.last_use, request.used_at.start, *loops)


class Vectors:
    def __init__(self, namer: Namer, is_elif: Callable[[ast.stmt], bool]) -> None:
        self._namer, self._is_elif = namer, is_elif
        self._requests: list[Request] = []
        self._vectors: list[Vector] = []

    def placeholder(self, request: Request) -> str:
        self._requests.append(request)
        return f"\0v{len(self._requests) - 1}\1"

    def settle(self, body: Scope) -> list[tuple[ast.stmt, str]]:
        """Place and name the vectors. Returns each one's assignment, and the statement that it precedes."""
        masks = [request for request in self._requests if request.is_mask]
        self._share(body, masks)
        for mask in masks:
            if mask.index is not None and mask.vector is not None:
                mask.index.site = mask.index.used_at = mask.vector.site
        self._share(body, [request for request in self._requests if not request.is_mask])
        self._vectors.sort(key=lambda vector: (vector.site.start, vector.request.is_mask))
        self._name()
        return [
            (vector.site.statement, f"{vector.name} = {self.fill(vector.request.text)}") for vector in self._vectors
        ]

    def fill(self, text: str) -> str:
        def spelt(match: re.Match[str]) -> str:
            request = self._requests[int(match.group(1))]
            return request.vector.name if request.vector else f"({self.fill(request.text)})"

        return _PLACEHOLDER.sub(spelt, text)

    def _share(self, body: Scope, requests: list[Request]) -> None:
        groups: dict[object, list[Request]] = {}
        for request in requests:
            groups.setdefault((request.key, request.reads), []).append(request)
        for group in groups.values():
            named = sorted((request for request in group if request.may_be_named), key=lambda r: r.site.start)
            vectors = list(self._place(named, 0))
            self._vectors += vectors
            for request in (request for request in group if request.vector is None):
                around = [vector for vector in vectors if vector.site.dominates(request.site)]
                if around:
                    around[-1].serve(request)

    def _place(self, requests: list[Request], depth: int) -> Iterator[Vector]:
        """The requests all lie in one block, at this depth."""
        while requests:
            first = requests[0].site.path[depth]
            if self._belongs_above(first, requests, depth):
                vector = Vector(requests[0], first)
                for request in requests:
                    vector.serve(request)
                yield vector
                return
            inside = [request for request in requests if request.site.path[depth] is first]
            for _, group in itertools.groupby(inside, key=lambda request: request.site.path[depth + 1].scope):
                yield from self._place(list(group), depth + 1)
            requests = requests[len(inside) :]

    def _belongs_above(self, site: Site, requests: list[Request], depth: int) -> bool:
        if requests[0].site is site:
            return True
        scopes = {
            request.site.path[depth + 1].scope if len(request.site.path) > depth + 1 else None for request in requests
        }
        if (len(scopes) == 1 and None not in scopes) or self._is_elif(site.statement):
            return False
        holds = all(site.before.get(name) is version for name, version in requests[0].reads)
        # Out of a branch, a size might be None, unless the vector is computed whichever way the branch goes.
        wanted = {request.site for request in requests}
        return holds and _is_certain(site.scope.sites[site.scope.sites.index(site) :], wanted)

    def _name(self) -> None:
        holders: dict[str, list[Vector]] = {}
        for vector in self._vectors:
            request = vector.request
            prefix = self._namer.mask_prefix if request.is_mask else self._namer.index_prefix
            index = request.index.vector if request.index else None
            labels = [index.name.removeprefix(self._namer.index_prefix)] if index else []
            for name in numbered([prefix + label for label in (*labels, *request.labels)]):
                rivals = holders.get(name, [])
                is_free = all(r.request.shape == request.shape and r.last_use < vector.site.start for r in rivals)
                if is_free and name not in self._namer.taken:
                    vector.name = name
                    holders[name] = [*rivals, vector]
                    break


def _is_certain(sites: list[Site], wanted: set[Site]) -> bool:
    """Whether compiling these statements is sure to compile one of the wanted ones."""
    for site in sites:
        if site in wanted:
            return True
        inside = [_is_certain(scope.sites, wanted) for scope in site.scopes]
        if inside and all(inside) and (isinstance(site.statement, ast.If) or site.scopes[0].always_compiled):
            return True
        if any(isinstance(inner.statement, ast.Return) for inner in site.flow.sites[site.start : site.end + 1]):
            return False
    return False
