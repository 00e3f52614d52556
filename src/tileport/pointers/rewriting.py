"""Rewriting some functions. Those that hand block pointers to each other are rewritten together or not at all."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from tileport.diagnostics.messages import Diagnostic, Refusal, as_refusal
from tileport.diagnostics.rules import migration
from tileport.pointers.accesses import rewrite_access
from tileport.pointers.flow import Flow, Origin, Site, has_star, sole_target
from tileport.pointers.holders import Holders
from tileport.pointers.layouts import lay_out
from tileport.pointers.moves import add_parameters, rewrite_move
from tileport.pointers.pointer_groups import Web, Webs
from tileport.pointers.shared_offsets import share_offsets
from tileport.pointers.syntax import is_unpacked, refusal
from tileport.pointers.values import Values
from tileport.pointers.writer import Writer
from tileport.source.files import Location
from tileport.source.modules import Function


@dataclass
class Rewrite:
    texts: dict[Function, str] = field(default_factory=dict)  # each from the line of its `def`
    makes: dict[Function, int] = field(default_factory=dict)
    accesses: dict[Function, list[Location]] = field(default_factory=dict)
    refusals: dict[Function, list[Diagnostic]] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)  # functions by which block pointers may cross to other files


def rewrite_functions(functions: Sequence[Function]) -> Rewrite:
    flows = [Flow(function) for function in functions]
    holders = Holders(flows)
    webs = Webs(holders, flows)
    interfaces = {v.flow for v in holders.pointers if v.origin in (Origin.PARAMETER, Origin.RETURNED)}
    groups = _groups(webs, flows, interfaces)
    result = Rewrite(shared={flow.function.name for flow in interfaces})
    result.shared |= {_called_name(site, call) for site, call in webs.foreign_calls}
    result.shared |= {
        flow.function.name for flow, problem in webs.refusals if problem.rule is migration.UNKNOWN_POINTER
    }
    webs_of: dict[Flow, list[Web]] = {}
    for web in webs.all():
        if web.makes:
            webs_of.setdefault(web.makes[0].site.flow, []).append(web)
    for group in groups:
        problems = [(flow, problem) for flow, problem in webs.refusals if flow in group]
        own_webs = [web for flow in group for web in webs_of.get(flow, [])]
        if not problems and own_webs:
            try:
                result.texts |= _rewrite(webs, own_webs, group)
                _count(result, own_webs, group)
            except Exception as error:  # one kernel must not stop a library
                problems = [(group[0], as_refusal(error))]
        for flow in group if problems else []:
            result.refusals[flow.function] = []
        for flow, problem in problems:
            result.refusals[flow.function].append(problem.at(flow.module.source.locate(flow.function.node)))
    return result


def _count(result: Rewrite, webs: list[Web], flows: list[Flow]) -> None:
    for flow in flows:
        result.makes[flow.function] = sum(make.site.flow is flow for web in webs for make in web.makes)
        places = (flow.module.source.locate(a.node) for web in webs for a in web.accesses if a.site.flow is flow)
        result.accesses[flow.function] = sorted(places, key=lambda place: (place.line, place.column))


def _rewrite(webs: Webs, own_webs: list[Web], flows: list[Flow]) -> dict[Function, str]:
    writers = {flow: Writer(flow, [m for web in own_webs for m in web.makes if m.site.flow is flow]) for flow in flows}
    layouts = lay_out(own_webs, webs.holders.pointers)
    share_offsets(list(layouts.values()), webs.holders.pointers)
    for web, layout in layouts.items():
        values = Values(webs, layout, writers)
        for move in web.moves:
            rewrite_move(writers[move.site.flow], values, layout, move, writers[move.target.flow])
        for access in web.accesses:
            rewrite_access(writers[access.site.flow], values, access)
        for holder in web.holders:
            if holder.origin is Origin.PARAMETER and layout.carried:
                add_parameters(writers[holder.flow], layout, holder)
    for site, pointer, query in webs.type_queries:
        plain = f"{ast.unparse(pointer)}.dtype.element_ty"
        if site.flow in writers and ast.unparse(query) != plain:
            writers[site.flow].replace(site, query, plain)
    return {flow.function: writer.render() for flow, writer in writers.items()}


def _groups(webs: Webs, flows: list[Flow], interfaces: set[Flow]) -> list[list[Flow]]:
    """Also refuses a helper whose signature might change under a caller that is not rewritten with it."""
    groups, called = {flow: [flow] for flow in flows}, set()
    for site in (site for flow in flows if interfaces for site in flow.sites):
        for call in site.calls:
            for helper in interfaces.intersection(webs.holders.candidates(site, call)):
                called.add(helper)
                merged = list(dict.fromkeys(groups[site.flow] + groups[helper]))
                groups |= dict.fromkeys(merged, merged)
                if webs.holders.callee(site, call) is None or is_unpacked(call):
                    message = "this call of a helper that handles block pointers cannot be matched with it"
                    webs.refusals.append((site.flow, refusal(migration.ESCAPES, site, call, message)))
                elif not _takes_results_apart(webs.holders, site, call, helper):
                    message = "the block pointers that this call returns are not unpacked into names"
                    webs.refusals.append((site.flow, refusal(migration.ESCAPES, site, call, message)))
    for helper in (flow for flow in flows if flow in interfaces - called):
        webs.refusals.append((helper, Refusal(migration.ESCAPES, "it returns a block pointer to an unknown caller")))
    return list({id(group): group for group in groups.values()}.values())


def _takes_results_apart(holders: Holders, site: Site, call: ast.Call, helper: Flow) -> bool:
    positions = [
        position
        for (flow, position), result in holders.results.items()
        if flow is helper and position is not None and result in holders.pointers
    ]
    if not positions or isinstance(site.parents[call], ast.Expr):
        return True
    target = sole_target(site.statement) if site.parents[call] is site.statement else None
    names = target.elts if isinstance(target, ast.Tuple | ast.List) and not has_star(target.elts) else []
    return all(position < len(names) and isinstance(names[position], ast.Name) for position in positions)


def _called_name(site: Site, call: ast.Call) -> str:
    helpers = [meaning for meaning in site.flow.module.resolve_node(call.func) if isinstance(meaning, Function)]
    return helpers[0].name if helpers else ""
