"""Rewriting some functions. Those that hand block pointers to each other are rewritten together or not at all."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from tileport.diagnostics.messages import Diagnostic, Refusal, as_refusal
from tileport.diagnostics.rules import migration
from tileport.ir import terms
from tileport.pointers.accesses import rewrite_access
from tileport.pointers.bools import Bools
from tileport.pointers.flow import FunctionFlow, Origin, Place, has_star, sole_target
from tileport.pointers.holders import Holders
from tileport.pointers.layouts import lay_out
from tileport.pointers.moves import rewrite_move
from tileport.pointers.parameters import add_parameters, packed_parameters, unpack_parameter
from tileport.pointers.pointer_groups import PointerGroup, PointerGroups
from tileport.pointers.shared_offsets import share_offsets
from tileport.pointers.storage_types import STORAGE_TYPE, element_type, storage_type
from tileport.pointers.support_functions import IS_CHECKED
from tileport.pointers.syntax import is_unpacked, refusal
from tileport.pointers.unused import unused_imports, without_unused_variables
from tileport.pointers.values import Values
from tileport.pointers.writer import Writer
from tileport.source.edits import Splice, function_splice
from tileport.source.files import Location
from tileport.source.modules import Function, Module


@dataclass
class Rewrite:
    texts: dict[Function, str] = field(default_factory=dict)  # each from the line of its `def`
    makes: dict[Function, int] = field(default_factory=dict)
    accesses: dict[Function, list[Location]] = field(default_factory=dict)
    refusals: dict[Function, list[Diagnostic]] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)  # functions by which block pointers may cross to other files

    def splices(self, module: Module) -> list[Splice]:
        own = [(function, text) for function, text in self.texts.items() if function.module is module]
        splices = [*STORAGE_TYPE.splices(own), *IS_CHECKED.splices(own), *(function_splice(*pair) for pair in own)]
        return [*unused_imports(module, splices), *splices]


def rewrite_functions(functions: Sequence[Function], allows_bools: bool = True) -> Rewrite:
    flows = [FunctionFlow(function) for function in functions]
    holders = Holders(flows)
    groups = PointerGroups(holders, flows)
    interfaces = {v.flow for v in holders.pointers if v.origin in (Origin.PARAMETER, Origin.RETURNED)}
    families = _families(groups, flows, interfaces)
    result = Rewrite(shared={flow.function.name for flow in interfaces})
    result.shared |= {helper.name for helper in groups.foreign_helpers}
    result.shared |= {
        flow.function.name for flow, problem in groups.refusals if problem.rule is migration.UNKNOWN_POINTER
    }
    bools = Bools(holders, allows_bools)
    groups_of: dict[FunctionFlow, list[PointerGroup]] = {}
    for group in groups.all():
        if group.makes:
            groups_of.setdefault(group.makes[0].place.flow, []).append(group)
    for family in families:
        problems = [(flow, problem) for flow, problem in groups.refusals if flow in family]
        own_groups = [group for flow in family for group in groups_of.get(flow, [])]
        if not problems and own_groups:
            try:
                result.texts |= _rewrite(groups, bools, own_groups, family)
                _count(result, own_groups, family)
            except Exception as error:  # one kernel must not stop a library
                problems = [(family[0], as_refusal(error))]
        for flow in family if problems else []:
            result.refusals[flow.function] = []
        for flow, problem in problems:
            result.refusals[flow.function].append(problem.at(flow.module.source.locate(flow.function.node)))
    return result


def _count(result: Rewrite, groups: list[PointerGroup], flows: list[FunctionFlow]) -> None:
    for flow in flows:
        result.makes[flow.function] = sum(make.place.flow is flow for group in groups for make in group.makes)
        places = (flow.module.source.locate(a.node) for group in groups for a in group.accesses if a.place.flow is flow)
        result.accesses[flow.function] = sorted(places, key=lambda place: (place.line, place.column))


def _rewrite(
    groups: PointerGroups, bools: Bools, own_groups: list[PointerGroup], flows: list[FunctionFlow]
) -> dict[Function, str]:
    writers = {flow: Writer(flow) for flow in flows}
    layouts = lay_out(own_groups, groups.holders.pointers)
    share_offsets(list(layouts.values()), groups.holders.pointers)
    packed = packed_parameters(list(layouts.values()))
    for group, layout in layouts.items():
        values = Values(groups, layout, writers)
        for move in group.moves:
            rewrite_move(
                writers[move.place.flow], values, layout, move, writers[move.target.flow], move.target in packed
            )
        for access in group.accesses:
            rewrite_access(writers[access.place.flow], values, bools, access)
        for holder in group.holders:
            if holder.origin is Origin.PARAMETER and layout.carried:
                (unpack_parameter if holder in packed else add_parameters)(writers[holder.flow], layout, holder)
    for place, pointer, query in groups.type_queries:
        name = terms.Name(ast.unparse(pointer))
        if place.flow in writers and bools.matter_in_type(place, query):
            writers[place.flow].replace_operand(place, query, storage_type(name, place.flow.function))
        elif place.flow in writers and ast.unparse(query) != f"{name.id}.dtype.element_ty":
            writers[place.flow].replace(place, query, element_type(name))
    names = {holder.name for group in own_groups for holder in group.holders}
    return {flow.function: without_unused_variables(flow.function, writers[flow].render(), names) for flow in flows}


def _families(
    groups: PointerGroups, flows: list[FunctionFlow], interfaces: set[FunctionFlow]
) -> list[list[FunctionFlow]]:
    """Also refuses a helper whose signature might change under a caller that is not rewritten with it."""
    families, called = {flow: [flow] for flow in flows}, set()
    for place in (place for flow in flows if interfaces for place in flow.places):
        for call in place.calls:
            for helper in interfaces.intersection(groups.holders.candidates(place, call)):
                called.add(helper)
                merged = list(dict.fromkeys(families[place.flow] + families[helper]))
                families |= dict.fromkeys(merged, merged)
                if groups.holders.callee(place, call) is None or is_unpacked(call):
                    message = "this call of a helper that handles block pointers cannot be matched with it"
                    groups.refusals.append((place.flow, refusal(migration.ESCAPES, place, call, message)))
                elif not _takes_results_apart(groups.holders, place, call, helper):
                    message = "the block pointers that this call returns are not unpacked into names"
                    groups.refusals.append((place.flow, refusal(migration.ESCAPES, place, call, message)))
    for helper in (flow for flow in flows if flow in interfaces - called):
        groups.refusals.append((helper, Refusal(migration.ESCAPES, "it returns a block pointer to an unknown caller")))
    return list({id(family): family for family in families.values()}.values())


def _takes_results_apart(holders: Holders, place: Place, call: ast.Call, helper: FunctionFlow) -> bool:
    positions = [
        position
        for (flow, position), result in holders.results.items()
        if flow is helper and position is not None and result in holders.pointers
    ]
    if not positions or isinstance(place.parents[call], ast.Expr):
        return True
    target = sole_target(place.statement) if place.parents[call] is place.statement else None
    names = target.elts if isinstance(target, ast.Tuple | ast.List) and not has_star(target.elts) else []
    return all(position < len(names) and isinstance(names[position], ast.Name) for position in positions)
