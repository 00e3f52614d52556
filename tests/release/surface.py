"""The public surface of the tileport that is imported, as lines that can be compared between versions."""

import dataclasses
import importlib
import inspect
import json
import re

import click
from click.testing import CliRunner

from tileport.cli import main

MODULES = ["tileport", "tileport.ops", "tileport.runtime.model"]


def surface():
    rules = json.loads(CliRunner().invoke(main, ["rule", "--json"]).stdout)["rules"]
    lines = [*command_lines(main, "tileport"), *(f"code {rule['code']} {rule['kind']}" for rule in rules)]
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines += python_lines(getattr(module, name), f"python {module.__name__}.{name}")
    return sorted(set(lines))


def command_lines(command, path):
    yield f"command {path}"
    for position, argument in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield f"command {path} takes an argument at {position}"
        yield from [f"command {path} takes many arguments at {position}"] if argument.nargs < 0 else []
    for option in (p for p in command.params if isinstance(p, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"command {path} {flag}{'' if option.is_flag else ' VALUE'}"
            yield from [f"command {path} {flag} repeats"] if option.multiple else []
            yield from (f"command {path} {flag}={choice}" for choice in getattr(option.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_lines(command.get_command(context, name), f"{path} {name}")


def python_lines(thing, path):
    yield path
    if inspect.isclass(thing):
        fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
        assigned = re.findall(r"self\.(\w+)(?=,| =)", inspect.getsource(thing))
        yield from (f"{path}.{name}" for name in [*fields, *assigned, *vars(thing)] if not name.startswith("_"))
        yield from (f"{path} is a {base.__name__}" for base in thing.__mro__[1:-1])
        return
    for position, parameter in enumerate(inspect.signature(thing).parameters.values()):
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield from [f"{path}({parameter.name}{default})"] if default else []
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{path}({'*' * (parameter.kind is parameter.VAR_POSITIONAL)}{parameter.name} at {position})"
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            yield f"{path}({parameter.name} by keyword)"
