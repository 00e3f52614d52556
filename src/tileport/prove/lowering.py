"""Runs in a worker: gives the prover each kernel's IR, for the types and constexprs of one launch."""

import ast
import functools
import inspect
import linecache
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from triton._utils import canonicalize_dtype
from triton.language import constexpr
from triton.runtime.autotuner import Autotuner

from tileport.harness.failures import explain, summary
from tileport.harness.jobs import Job
from tileport.harness.loading import load_apart
from tileport.harness.values import Encoder
from tileport.prove.calling import Call, calls_of
from tileport.prove.findings import NO_COMPILE, NO_ORIGINAL, Unmodelled
from tileport.prove.front_end import compile_fully
from tileport.prove.host import definitions
from tileport.prove.launches import Launches
from tileport.prove.signatures import Parameter
from tileport.prove.surveys import Lowered, Survey
from tileport.prove.terms import FALSE, all_of, fits, limits, negated


def survey(job: Job) -> Survey:
    kernel = load_apart(job.form)
    found, encoder = Survey([param.name for param in kernel.function.params]), Encoder()
    for param in kernel.function.params:
        found.constexprs += [param.name] if param.is_constexpr else []
        if param.has_default:
            found.defaults[param.name] = encoder.encode(param.default)
    for tuner in (layer for layer in kernel.decorators if isinstance(layer, Autotuner)):
        configs = [{name: encoder.encode(value) for name, value in config.kwargs.items()} for config in tuner.configs]
        found.configs = list({repr(config): config for config in configs}.values())
        found.habits |= {f"{what}={sorted(getattr(tuner, what))}" for what in ("reset_to_zero", "restore_value")}
        own = [hook for hook in ("pre_hook", "post_hook") if getattr(tuner, f"user_defined_{hook}")]
        found.habits |= {f"{what}={_fingerprint(getattr(tuner, what))}" for what in (*own, "early_config_prune")}
        hooks = (_fingerprint(config.pre_hook) for config in tuner.configs)
        found.hooks |= {repr((sorted(config.items()), hook)) for config, hook in zip(configs, hooks, strict=True)}
    heuristics = kernel.heuristics.items()
    found.heuristics = {name: _fingerprint(compute) for name, compute in heuristics if name in found.names}
    return found


def _fingerprint(value: Any, callers: tuple[Any, ...] = ()) -> str:
    """The same for the same code in another file, or under another Python."""
    if isinstance(value, functools.partial):
        return repr([_fingerprint(one, callers) for one in (value.func, value.args, value.keywords)])
    if not inspect.isfunction(value):
        return repr(value)
    here = definitions(code := value.__code__)
    texts = [*map(ast.unparse, here)]
    if len(here) > 1:  # only the line says which of them is which
        texts.append(linecache.getline(code.co_filename, code.co_firstlineno).strip())
    names = dict.fromkeys(one.id for node in here for one in ast.walk(node) if isinstance(one, ast.Name))
    used = [value.__globals__.get(name) for name in names if name not in code.co_varnames]
    used += [*(cell.cell_contents for cell in value.__closure__ or ()), *(value.__defaults__ or ())]
    helpers = (one for one in used if inspect.isfunction(one) and one.__globals__ is value.__globals__)
    texts += [_fingerprint(one, (*callers, value)) for one in helpers if one not in (*callers, value)]
    return repr([*texts, *filter(_is_data, used)])


def _is_data(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        return all(map(_is_data, value.items() if isinstance(value, dict) else value))
    return isinstance(value, (int, float, str, constexpr))


def lower_original(job: Job, arguments: Mapping[str, Any], types: Mapping[str, str], arch: str) -> Lowered:
    """`types` overrules those that Triton would give to integers."""
    kernel = load_apart(job.form).function
    try:
        parameters = [_parameter(param, arguments[param.name], types.get(param.name)) for param in kernel.params]
        form = Call.of(kernel, parameters, [one.name for one in parameters]).form(arch)
    except Unmodelled as unmodelled:
        return Lowered(failure=unmodelled.reason)
    except Exception as error:
        return Lowered(failure=f"{NO_ORIGINAL}: {summary(error)}", is_unfit=True)
    return Lowered(pickle.dumps(form), parameters)


def lower_port(job: Job, parameters: Sequence[Parameter], names: Sequence[str], is_wide: bool, arch: str) -> Lowered:
    """`names` are the port's for the parameters. `is_wide` makes int64 of the integers that its wrapper adds."""
    kernel = load_apart(job.form).function
    try:
        calls, common = calls_of(Call.of(kernel, parameters, names, is_wide))
    except Unmodelled as unmodelled:
        return Lowered(failure=f"the port's wrapper is not understood: {unmodelled.reason}")
    if FALSE in common.requirements:
        return Lowered(failure="the port's launch check rejects these dtypes and constexprs", is_unfit=True)
    # Triton takes an integer for an int64 only if it must.
    widened = [one.term for one in parameters if one.is_widened]
    cases = []
    for call in calls:
        cases.append(case := replace(common, condition=call.condition))
        try:
            call.signature()
            are_short = all_of(fits(term, 32) for term in (*call.added, *(widened if is_wide else ())))
            case.condition = all_of([call.condition, negated(are_short) if is_wide else are_short])
            case.form = call.form(arch)
        except Unmodelled as unmodelled:
            case.failure = unmodelled.reason
        except Exception as error:
            if explain(error, "port", job.form.file).fault == "rejected" and len(calls) == 1:
                return Lowered(failure=f"the port rejects these dtypes and constexprs: {summary(error)}", is_unfit=True)
            case.failure = f"{NO_COMPILE}: {summary(error)}"
    gathers = any(
        case.form and ("descriptor_gather" in case.form.ir or "descriptor_scatter" in case.form.ir) for case in cases
    )
    adds_integers = any(call.added for call in calls)
    unbounded = [] if is_wide else _unbounded(kernel, parameters, names)
    compiles = all(case.form for case in cases)
    return Lowered(
        pickle.dumps(cases), compiles=compiles, gathers=gathers, unbounded=unbounded, adds_integers=adds_integers
    )


def compile_form(
    job: Job, parameters: Sequence[Parameter], names: Sequence[str], options: Mapping[str, Any], arch: str
) -> None:
    kernel = load_apart(job.form).function
    call = calls_of(Call.of(kernel, parameters, names))[0][0]
    compile_fully(kernel, *call.signature()[:2], options, arch)


def _unbounded(kernel: Any, parameters: Sequence[Parameter], names: Sequence[str]) -> list[str]:
    """The int32 arguments that the launch check would let go beyond that."""
    wide = [replace(one, type="i64") if one.type == "i32" else one for one in parameters]
    launches = Launches(wide)
    launches.require(calls_of(Call.of(kernel, wide, names, is_wide=True))[1].requirements)
    pairs = zip(parameters, wide, strict=True)
    return [one.name for one, other in pairs if one is not other and launches.of(other.term).high > limits(32)[1]]


def _parameter(param: Any, value: Any, chosen: str | None) -> Parameter:
    name, annotation = param.name, param.annotation_type
    kind = value.get("type") if isinstance(value, dict) else None
    if (
        param.is_constexpr
        or chosen == "constexpr"
        or value is None
        or kind in ("constexpr", "dtype", "function")
        or isinstance(value, str)
    ):
        return Parameter(name, "constant", "constexpr", _in_words(value), value)
    if kind in ("tensor", "reinterpreted"):
        spelt = value["dtype"] if kind == "tensor" else value["dtype"]["name"]
        if not spelt.startswith("torch."):
            raise Unmodelled(f"`{name}` is reinterpreted as {spelt}, which is not modelled")
        dtype = getattr(torch, words := spelt.removeprefix("torch."))
        return Parameter(name, "tensor", f"*{canonicalize_dtype(dtype)}", words, value, dtype.itemsize)
    if isinstance(value, float) or kind == "float" or (isinstance(value, int) and annotation.startswith(("fp", "bf"))):
        return Parameter(name, "float", "fp32", "float", value)
    if not isinstance(value, int):
        raise Unmodelled(f"`{name}` is a {kind} that the caller makes, which is not modelled")
    fitting = next((f"i{bits}" for bits in (32, 64) if limits(bits)[0] <= value <= limits(bits)[1]), "u64")
    spelt = annotation if annotation[:1] in ("i", "u") else "u1" if isinstance(value, bool) else chosen or fitting
    words = "bool" if spelt[1:] == "1" else f"{'u' * (spelt[0] == 'u')}int{spelt[1:]}"
    return Parameter(
        name,
        "integer",
        "u1" if words == "bool" else spelt,
        words,
        value,
        is_widened=spelt == chosen == "i64" != annotation,
    )


def _in_words(value: Any) -> str:
    if not isinstance(value, dict):
        return repr(value)
    if value["type"] == "tuple":
        return f"({', '.join(map(_in_words, value['items']))})"
    return _in_words(value["value"]) if "value" in value else str(value.get("name") or value.get("text"))
