"""Migrating some files together. Nothing is written here."""

import ast
import re
from collections.abc import Collection, Sequence

from tileport.codegen.autotune_keys import KeyEdits, mend_keys
from tileport.diagnostics.rules import migration
from tileport.errors import InputError
from tileport.pointers.rewriting import Rewrite, rewrite_functions
from tileport.port.migration.goal import Goal
from tileport.port.migration.isolation import Key, Left, culprits, key_of, past_limits
from tileport.port.migration.leftovers import find_leftovers
from tileport.port.migration.results import MigratedFile, MigratedKernel
from tileport.source.edits import spliced
from tileport.source.files import SourceFile, decode, read_bytes
from tileport.source.indentation import indented_like
from tileport.source.kernels import jit_functions, with_helpers
from tileport.source.modules import Function, Module, Project
from tileport.source.nodes import child_blocks
from tileport.source.saving import encoded_like

_BLOCK_POINTER_API = re.compile(r"make_block_ptr|boundary_check|padding_option|\badvance\b")

_Functions = dict[Module, list[Function]]


def migrate_together(paths: Sequence[str], goal: Goal, project: Project) -> list[MigratedFile]:
    """Block pointers are followed between these files. Raises InputError if one cannot be read."""
    contents = [read_bytes(path) for path in paths]
    modules = [Module(decode(path, data), project) for path, data in zip(paths, contents, strict=True)]
    functions = _functions_of(modules)
    everything = [function for own in functions.values() for function in own]
    left = past_limits(everything)
    try:
        outcomes = _migrated(functions, goal, left)
    except Exception:
        sound = [function for function in everything if key_of(function) not in left]
        left |= culprits(sound, lambda keys: _migrated(functions, goal, {*left, *keys}))
        outcomes = _migrated(functions, goal, left)
    for module, data, (result, text) in zip(modules, contents, outcomes, strict=True):
        _report_left(functions[module], left, result)
        if goal.to != "pointers" and "_descriptors import" in module.source.text:
            _note_support(module, result)
        if text != module.source.text:
            result.old, result.new = data, encoded_like(module.source, data, text)
    return [result for result, _ in outcomes]


def _note_support(module: Module, result: MigratedFile) -> None:
    """What an earlier run made it import, so that the support module is checked, upgraded or written anew."""
    from tileport.port.library_support import LibrarySupport

    if names := (support := LibrarySupport(module)).imported():
        result.uses(support.path, names)


def _migrated(functions: _Functions, goal: Goal, left: Collection[Key]) -> list[tuple[MigratedFile, str]]:
    """Each file's result and text, with some functions left as they are."""
    rewrite = _rewrite(functions, goal, left)
    results = [_result(module, own, rewrite) for module, own in functions.items()]
    texts = [_text(module, rewrite, result, left) for module, result in zip(functions, results, strict=True)]
    if goal.to == "both":
        texts = _with_both(list(functions), rewrite, results, goal, left)
    elif goal.to == "descriptors" and rewrite.texts:
        from tileport.port.migration.descriptors import with_descriptors  # the analysis is slow to import

        staged = [
            module.with_text(with_descriptors(module, rewrite, result, goal))
            for module, result in zip(functions, results, strict=True)
        ]
        texts = list(map(indented_like, functions, _finish_with_pointers(staged, rewrite, goal, left)))
    for module, text in zip(functions, texts, strict=True):
        if text != module.source.text:
            _check_syntax(module.source, text)
    return list(zip(results, texts, strict=True))


def _with_both(
    modules: list[Module], rewrite: Rewrite, results: list[MigratedFile], goal: Goal, left: Collection[Key]
) -> list[str]:
    if not any("jit" in module.source.text for module in modules):
        return [module.source.text for module in modules]
    from tileport.port.migration.switches import with_switches  # the analysis is slow to import

    pairs = list(zip(modules, results, strict=True))
    staged = [module.with_text(with_switches(module, result, goal)) for module, result in pairs]
    texts = _finish_with_pointers(staged, rewrite, goal, left)
    # A second run would see raw pointers where this one saw block pointers, and must find nothing more to do.
    for at, (module, result) in enumerate(pairs if rewrite.texts else []):
        if again := [one.switch.kernel for one in result.kernels if one.switch and not one.descriptor_accesses]:
            texts[at] = with_switches(module.with_text(texts[at]), result, goal, only=again)
    return list(map(indented_like, modules, texts))


def _rewrite(functions: _Functions, goal: Goal, left: Collection[Key]) -> Rewrite:
    wanted = [one for own in functions.values() for one in own if not left or key_of(one) not in left]
    return rewrite_functions(wanted, goal.allows_bools)


def _finish_with_pointers(modules: list[Module], first: Rewrite, goal: Goal, left: Collection[Key]) -> list[str]:
    """The block pointers that no descriptor has replaced."""
    rewrite = _rewrite(_functions_of(modules), goal, left)
    if len(rewrite.refusals) != len(first.refusals):
        raise RuntimeError("descriptors and pointers do not combine")
    return [_text(module, rewrite, MigratedFile(module.source.path), left) for module in modules]


def _report_left(functions: list[Function], left: Left, result: MigratedFile) -> None:
    for function in (function for function in functions if left and key_of(function) in left):
        reason = left[key_of(function)]
        # The files of its helpers must not be migrated on their own.
        result.shared |= {helper.name for helper in with_helpers(function)}
        source, is_at_fault = function.module.source, reason.rule is not migration.ESCAPES
        if is_at_fault or _BLOCK_POINTER_API.search(source.segment(function.node)):
            result.kernels.append(MigratedKernel(function.name, function.location, is_refused=True))
            result.diagnostics.append(reason)


def _functions_of(modules: list[Module]) -> _Functions:
    return {module: _device_functions(module, is_alone=len(modules) == 1) for module in modules}


def _device_functions(module: Module, is_alone: bool) -> list[Function]:
    """Any function that makes a block pointer is device code, whatever decorates it."""
    tree, text = module.source.tree, module.source.text
    if is_alone and not _BLOCK_POINTER_API.search(text):
        return []
    jitted = {function.node for function in jit_functions(module)}
    found = []
    pending: list[ast.stmt] = list(reversed(tree.body))
    while pending:
        statement = pending.pop()
        inner = [child for block in child_blocks(statement) for child in block]
        if isinstance(statement, ast.FunctionDef) and (statement in jitted or _makes_pointers(module, statement)):
            found.append(Function(module, statement))
        else:
            pending += reversed(inner)
    return found


def _makes_pointers(module: Module, function: ast.FunctionDef) -> bool:
    if "make_block_ptr" not in module.source.segment(function):
        return False
    nodes = [node for statement in function.body for node in ast.walk(statement)]
    has_inner_function = any(isinstance(node, ast.FunctionDef) for node in nodes)
    names = (module.external_name(node.func) or "" for node in nodes if isinstance(node, ast.Call))
    return not has_inner_function and any(name.endswith(".make_block_ptr") for name in names)


def _result(module: Module, functions: list[Function], rewrite: Rewrite) -> MigratedFile:
    result = MigratedFile(module.source.path, shared=set(rewrite.shared))
    for function in functions:
        if function in rewrite.texts or function in rewrite.refusals:
            makes, is_refused = rewrite.makes.get(function, 0), function in rewrite.refusals
            result.kernels.append(MigratedKernel(function.name, function.location, makes, is_refused))
            result.diagnostics += rewrite.refusals.get(function, [])
    if _BLOCK_POINTER_API.search(module.source.text):
        result.diagnostics += find_leftovers(module, {function.node for function in functions})
    return result


def _text(module: Module, rewrite: Rewrite, result: MigratedFile, left: Collection[Key]) -> str:
    keys = KeyEdits()
    for function in jit_functions(module) if "tune" in module.source.text else []:
        if function not in rewrite.refusals and not (left and key_of(function) in left):
            mend_keys(function, keys)
    result.removed_keys, result.diagnostics = keys.removed, result.diagnostics + keys.diagnostics
    return spliced(module.source.text, [*keys.splices, *rewrite.splices(module)])


def _check_syntax(source: SourceFile, text: str) -> None:
    try:
        SourceFile(source.path, text).tree  # noqa: B018
    except InputError as error:
        raise RuntimeError(f"the rewrite does not parse: {error}") from error
