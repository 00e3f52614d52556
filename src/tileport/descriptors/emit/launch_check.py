"""The host functions that run before each launch of a port: one tests its requirements, one fills in its parameters."""

from collections.abc import Sequence

from tileport.codegen.host_terms import HOST
from tileport.codegen.printer import Printer
from tileport.codegen.vocabulary import unique
from tileport.descriptors.emit.predicates import predicate_of
from tileport.descriptors.lower.kernel import LoweredKernel
from tileport.ir.atoms import Guards
from tileport.ir.lowered import Evaluate, If, Pass, Return, Statement, flattened, term_of
from tileport.ir.requirements import Need, Requirement
from tileport.ir.terms import Dict, Name, support
from tileport.source.layout import wrap


def before_launch(kernel: LoweredKernel, name: str) -> tuple[str, list[str]]:
    """The kernel's new decorator, and the host functions that it names."""
    vocabulary = kernel.workspace.vocabulary
    bodies = {vocabulary.fresh_global(f"_check_{name}_launch"): _checks(kernel.requirements) or [Pass()]}
    if parameters := kernel.parameters:
        table = Dict(
            tuple(parameter.value for parameter in parameters), tuple(parameter.name for parameter in parameters)
        )
        bodies[vocabulary.fresh_global(f"_describe_{name}_launch")] = [Return(table)]
    texts = [_host_function(kernel, function, body) for function, body in bodies.items()]
    decorator = Printer(vocabulary.rename).text(support("_before_launch", *map(Name, bodies)))
    return "\n".join(wrap(decorator)), texts


def _checks(requirements: Sequence[Requirement]) -> list[Statement]:
    """Those of numbers first, then those of each tensor."""
    tensors = list(dict.fromkeys([None, *(requirement.element for requirement in requirements)]))
    by_guards: dict[Guards, list[Statement]] = {(): []}
    for requirement in sorted(requirements, key=lambda one: (tensors.index(one.element), one.need.value)):
        predicate = predicate_of(requirement)
        function = "_require_block" if requirement.need is Need.BLOCK_BYTES else "_require"
        by_guards.setdefault(requirement.guards, []).append(
            Evaluate(support(function, predicate.test, predicate.error))
        )
    return [*by_guards.pop(()), *(If(HOST.guards(guards), body) for guards, body in by_guards.items())]


def _host_function(kernel: LoweredKernel, name: str, body: list[Statement]) -> str:
    """It declares only the arguments that it reads, which tells the launcher whose values matter."""
    terms = (inner for term in map(term_of, flattened(body)) if term is not None for inner in term.walk())
    read = {term.id for term in terms if isinstance(term, Name)}
    given = [parameter.name for parameter in kernel.workspace.trace.parameters]
    signature = ", ".join([*(name for name in given if name in read), f"**{unique('_others', set(given))}"])
    lines = Printer(kernel.workspace.vocabulary.rename).block(body, indent="    ").split("\n")
    return "\n".join(
        part for line in [f"def {name}({signature}):", *(f"    {line}" for line in lines)] for part in wrap(line)
    )
