"""A port's host code: a function that tests its requirements, one that fills in its parameters, and their wrapper."""

import ast
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tileport.codegen.host_terms import HOST, shown
from tileport.codegen.printer import Printer
from tileport.codegen.vocabulary import unique
from tileport.descriptors.emit.predicates import describe, predicate_of, predicate_of_blocks, predicate_of_numbers
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.diagnostics.notes import one_line
from tileport.ir.atoms import Atom, Guards
from tileport.ir.lowered import Evaluate, If, Pass, Return, Statement, flattened, term_of, with_else
from tileport.ir.poly import Poly
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import Dict, Literal, Name, Term, support
from tileport.source.layout import LINE_WIDTH, wrap
from tileport.source.modules import Function
from tileport.support import support_templates, with_their_needs


@dataclass(frozen=True)
class HostCode:
    functions: dict[str, str]  # by name: the check, and then what describes
    wrapper: str  # the name of the support function that runs them
    may_lack_triton: bool  # the module's `triton` may be a stand-in, whose kernels are plain functions

    def decorator(self) -> str:
        """To go directly above `triton.jit`."""
        guard = ' if hasattr(kernel, "run") else kernel' if self.may_lack_triton else ""
        return "\n".join(wrap(f"lambda kernel: {self._wrapped('kernel')}{guard}"))

    def statement(self, kernel: str, depth: int) -> str:
        """The same, below a kernel that has this many of Triton's own decorators above `triton.jit`."""
        target = kernel + ".fn" * depth
        line = f"{target} = {self._wrapped(target)}"
        if not self.may_lack_triton:
            return "\n".join(wrap(line))
        return "\n".join([f'if hasattr({kernel}, "run"):  # not where Triton is missing', *wrap(f"    {line}")])

    def _wrapped(self, kernel: str) -> str:
        return f"{self.wrapper}({', '.join([kernel, *self.functions])})"


def host_code(kernel: LoweredKernel, name: str, device_code: Sequence[str]) -> HostCode:
    """`device_code` is the text of the kernel and its helpers."""
    vocabulary, function = kernel.workspace.vocabulary, kernel.workspace.trace.kernel.function
    checks = _checks(kernel.requirements, may_be_tuned(function))
    bodies = {vocabulary.fresh_global(f"_check_{name}_launch"): checks or [Pass()]}
    if parameters := kernel.parameters:
        table = Dict(tuple(one.value for one in parameters), tuple(one.name for one in parameters))
        first = [Evaluate(support("_enter_cuda_context"))] if any(one.is_descriptor for one in parameters) else []
        bodies[vocabulary.fresh_global(f"_describe_{name}_launch")] = [*first, Return(table)]
    texts = {name: _host_function(kernel, name, body) for name, body in bodies.items()}
    on_device = [*device_code, *map(support_templates().__getitem__, with_their_needs(vocabulary.support))]
    needs_scratch = any("make_tensor_descriptor" in text for text in on_device)
    wrapper = vocabulary.use("_checked" if needs_scratch or not parameters else "_hosted")
    return HostCode(texts, wrapper, vocabulary.may_lack_triton)


def callers_duties(kernel: LoweredKernel) -> str:
    """A comment, in place of host code."""
    rules = describe(kernel.requirements)
    rules += [f"{one.name}: how far before its tensor a negative index may reach" for one in kernel.parameters]
    text = "The caller sets an allocator" + (f", and ensures: {'; '.join(rules)}." if rules else ".")
    return textwrap.fill(one_line(text.replace("`", "")), LINE_WIDTH, initial_indent="# ", subsequent_indent="# ")


def wrappers_of(kernel: Function) -> list[str | None]:
    """What each decorator other than `triton.jit` is, if it comes from a package."""
    others = (node for node in kernel.decorators if node is not kernel.jit_decorator)
    return [kernel.module.external_name(getattr(node, "func", node)) for node in others]


def can_be_wrapped_later(kernel: Function) -> bool:
    """Triton's decorators launch whatever their `fn` is. Another may keep the kernel where nothing can replace it."""
    return all(wrapper in ("triton.autotune", "triton.heuristics") for wrapper in wrappers_of(kernel))


def may_be_tuned(kernel: Function) -> bool:
    return any(wrapper != "triton.heuristics" for wrapper in wrappers_of(kernel))


def _checks(requirements: Sequence[Requirement], is_tuned: bool) -> list[Statement]:
    by_guards: dict[Guards, list[Requirement]] = {(): []}
    for requirement in sorted(requirements, key=lambda requirement: requirement.need.value):
        by_guards.setdefault(requirement.guards, []).append(requirement)
    bodies = {guards: [*map(Evaluate, _calls(group, is_tuned))] for guards, group in by_guards.items()}
    return [*bodies.pop(()), *with_else([If(HOST.guards(guards), [*body]) for guards, body in bodies.items()])]


def _calls(requirements: list[Requirement], is_tuned: bool) -> Iterator[Term]:
    """One for all the numbers of which the same is required, and one for all that a tensor's alignment takes."""
    plain = [one for one in requirements if one.unless is None]
    done = [one for one in plain if one.element is None]
    needs: dict[Poly, list[Requirement]] = {}
    for requirement in sorted(done, key=lambda one: shown(one.value)):
        needs.setdefault(requirement.value, []).append(replace(requirement, value=Poly.of(0)))
    for kinds in dict.fromkeys(map(tuple, needs.values())):
        predicate = predicate_of_numbers([value for value, own in needs.items() if tuple(own) == kinds], kinds)
        yield support("_require", predicate.test, predicate.error)
    blocks = [one for one in plain if one.need is Need.BLOCK_BYTES and isinstance(one.element, Atom)]
    for base in (one for one in plain if one.need is Need.ALIGNED_BASE):
        own = [one for one in plain if one.element == base.element and one.value.constant is None]
        counts = [one for one in own if one.need is Need.ALIGNED]
        # A block is a power of two, so one of at least 16 bytes is a multiple of that.
        counts += [one for one in own if one in blocks and one.bound == Poly.of(16) and not is_tuned]
        done += [base, not_bool := replace(base, need=Need.NOT_BOOL), *counts]
        yield _aligned(base, [one.value for one in counts], may_be_bool=not_bool not in plain)
    alike: dict[tuple[Poly, Poly], list[Requirement]] = {}
    for requirement in (one for one in requirements if one not in done):
        if requirement in blocks:
            alike.setdefault((requirement.value, requirement.bound), []).append(requirement)
        else:
            predicate, skips = predicate_of(requirement), is_tuned and requirement.need is Need.BLOCK_BYTES
            yield support("_require_block" if skips else "_require", predicate.test, predicate.error)
    for predicate in map(predicate_of_blocks, alike.values()):
        yield support("_require_block" if is_tuned else "_require", predicate.test, predicate.error)


def _aligned(base: Requirement, counts: list[Poly], may_be_bool: bool) -> Term:
    assert isinstance(base.element, Atom)
    named = {shown(count): HOST.poly(count) for count in counts}
    table, flag = Dict(tuple(named.values()), tuple(named)), {"may_be_bool": Literal(True)} if may_be_bool else {}
    return support("_check_aligned", Literal(shown(base.element.poly)), HOST.atom(base.element), table, **flag)


def _host_function(kernel: LoweredKernel, name: str, body: list[Statement]) -> str:
    """It is given all arguments by name, and declares those that it reads."""
    function = kernel.workspace.trace.kernel.function
    terms = (inner for term in map(term_of, flattened(body)) if term is not None for inner in term.walk())
    read = {term.id for term in terms if isinstance(term, Name)}
    given = [parameter.arg for parameter in function.parameters]
    declared = [
        f"{one}={ast.unparse(function.defaults[one])}" if one in function.defaults else one
        for one in given
        if one in read
    ]
    signature = ", ".join([*declared, f"**{unique('_', set(given))}"])
    head = [f"def {name}({signature}):"]
    if len(head[0]) > LINE_WIDTH:  # filled, since the kernel above has shown them one by one
        filled = textwrap.wrap(signature, LINE_WIDTH - 4, break_long_words=False, break_on_hyphens=False)
        head = (
            wrap(head[0])
            if '"' in signature or "'" in signature
            else [f"def {name}(", *(f"    {part}" for part in filled), "):"]
        )
    lines = Printer(kernel.workspace.vocabulary.rename).block(body, indent="    ").split("\n")
    return "\n".join([*head, *(part for line in lines for part in wrap(f"    {line}"))])
