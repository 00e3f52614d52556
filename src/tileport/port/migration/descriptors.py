"""The first half of `--to descriptors`: the accesses that can, move to descriptors. Block pointers serve the rest."""

from tileport.descriptors.plan.model import Options
from tileport.diagnostics.messages import Diagnostic
from tileport.diagnostics.rules import unsupported
from tileport.pointers.rewriting import Rewrite
from tileport.port.driver import Port, port_kernel
from tileport.port.in_place import InPlace
from tileport.port.library_support import LibrarySupport
from tileport.port.migration.goal import Goal
from tileport.port.migration.results import MigratedFile, MigratedKernel
from tileport.port.policy import Accesses, Policy
from tileport.port.support_file import own_imports
from tileport.source.files import Location
from tileport.source.modules import Module

_UNSEEN = "the analysis does not reach it, or does not know its tile"


def with_descriptors(module: Module, rewrite: Rewrite, result: MigratedFile, goal: Goal) -> str:
    """`rewrite` says which functions could be moved to pointers. The reasons and requirements go into `result`."""
    functions = [function for function in rewrite.texts if function.module is module]
    if not functions:
        return module.source.text
    output = InPlace(module, functions, goal.called)
    policy = Policy(Options(host=goal.host), accesses=Accesses.PLAIN_BLOCK_POINTERS, falls_back=True, output=output)
    by_line = {kernel.location.line: kernel for kernel in result.kernels}
    for function in functions:
        _record(port_kernel(function, policy), rewrite.accesses[function], by_line[function.node.lineno])
    if output.support_names:
        result.uses(LibrarySupport(module).path, output.support_names)
        result.triton_imports = own_imports(functions[0])
    return output.text()


def _record(port: Port, accesses: list[Location], result: MigratedKernel) -> None:
    if port.error is not None:  # pointers are always right
        result.fallbacks = [Diagnostic(port.error.rule, place, port.error.message) for place in accesses]
        return
    assert port.plan is not None
    moved = {variant.access.location for variant in port.plan.accesses}
    reasons = {diagnostic.location: diagnostic for diagnostic in port.fallbacks.values()}
    result.fallbacks = [
        reasons.get(place) or Diagnostic(unsupported.UNKNOWN_ADDRESS, place, _UNSEEN)
        for place in accesses
        if place not in moved
    ]
    result.descriptor_accesses, result.requires = len(moved), port.requires if moved else []
