"""The arguments to compile a kernel with: from `--set`, a recording, its own decorators, or the defaults."""

import copy
import fnmatch
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from triton.runtime.autotuner import Heuristics

from tileport.backends.triton_versions import LAUNCH_OPTIONS
from tileport.explain import values
from tileport.explain.results import Use
from tileport.harness.loading import LoadedKernel


@dataclass
class Arguments:
    values: dict[str, Any] = field(default_factory=dict)  # with the launch options
    sources: dict[str, str] = field(default_factory=dict)

    def give(self, name: str, value: Any, source: str) -> None:
        self.values[name], self.sources[name] = value, source

    def copied(self) -> "Arguments":
        # A config's pre_hook changes the block shape of a host descriptor.
        arguments = {k: copy.copy(v) if hasattr(v, "block_shape") else v for k, v in self.values.items()}
        return Arguments(arguments, dict(self.sources))


def argument_sets(
    kernel: LoadedKernel, recorded: dict[str, Any] | None, settings: Sequence[tuple[str, str]], uses: Mapping[str, Use]
) -> Iterator[Arguments]:
    """One for each autotune config, in order. A recording has already been through the decorators."""
    parameters = {parameter.name: parameter for parameter in kernel.function.params}
    given = Arguments()
    for name, value in (recorded or {}).items():
        given.give(name, value, "recording")
    for pattern, text in settings:
        for name in [pattern] if pattern in LAUNCH_OPTIONS else fnmatch.filter(parameters, pattern):
            given.give(name, values.parse(text, name, parameters.get(name), uses.get(name, Use())), "set")
    for name, parameter in parameters.items():
        if name in given.values:
            continue
        if parameter.default is inspect.Parameter.empty:
            given.give(name, values.assume(parameter, uses.get(name, Use())), "assumed")
        else:
            given.give(name, parameter.default, "signature")
    yield from _through(kernel.decorators if recorded is None else [], given)


def _through(decorators: Sequence[Any], given: Arguments) -> Iterator[Arguments]:
    if not decorators:
        yield given
    elif isinstance(decorators[0], Heuristics):
        for name, compute in decorators[0].values.items():
            # tileport's own ports have one, named by a sentence, that is only for torch.compile.
            if given.sources.get(name) != "set" and name.isidentifier():
                given.give(name, _evaluate(compute, given), "heuristics")
        yield from _through(decorators[1:], given)
    else:
        for config in _configs(decorators[0], given):
            tuned = given.copied()
            for name, value in config.all_kwargs().items():
                if given.sources.get(name) != "set":
                    tuned.give(name, value, "autotune")
            if config.pre_hook is not None:
                _evaluate(config.pre_hook, tuned)
            yield from _through(decorators[1:], tuned)


def _configs(tuner: Any, given: Arguments) -> list[Any]:
    tuner.nargs = given.values
    try:
        tuned = {name for config in tuner.configs for name in config.all_kwargs()}
        others = {name: value for name, value in given.values.items() if name not in tuned}
        return list(tuner.prune_configs(others) if len(tuner.configs) > 1 else tuner.configs)
    except Exception:  # pruning may ask the GPU, or read the tensors
        return list(tuner.configs)


class _Guess(int):
    """An assumed number. A parameter that only a heuristic uses may turn out to be a tensor, or a last stride."""

    correction: Any = None

    def __getattr__(self, attribute: str) -> Any:
        if hasattr(values.tensor(), attribute) and not attribute.startswith("_"):
            self.correction = values.tensor()
        raise AttributeError(attribute)

    def __eq__(self, other: object) -> bool:
        if type(other) is int and other == 1 != int(self):
            self.correction = 1
        return int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = int.__hash__


def _evaluate(compute: Callable[[dict[str, Any]], Any], given: Arguments) -> Any:
    """While it fails, correct the guesses that it showed to be wrong."""
    while True:
        guesses = {
            name: _Guess(value)
            for name, value in given.values.items()
            if given.sources[name] == "assumed" and type(value) is int
        }
        try:
            compute({**given.values, **guesses})
        except Exception:
            corrections = {name: guess.correction for name, guess in guesses.items() if guess.correction is not None}
            if not corrections:
                raise
            given.values.update(corrections)
        else:
            return compute(dict(given.values))  # so that no guess is among the results
