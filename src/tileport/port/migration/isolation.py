"""Finding the functions that must be left as they are, so that the rest of their file can be migrated."""

from collections.abc import Callable, Collection, Mapping, Sequence

from tileport.diagnostics.messages import Diagnostic, Refusal, refusal_of
from tileport.diagnostics.rules import migration, unsupported
from tileport.source.kernels import with_helpers
from tileport.source.modules import Function

Key = tuple[str, str]  # it must also find a function in a rewritten or newly read copy of its file
Left = dict[Key, Diagnostic]


def key_of(function: Function) -> Key:
    return function.module.source.real_path, function.name


def past_limits(functions: Sequence[Function]) -> Left:
    faults = {
        function: Refusal(unsupported.TOO_COMPLEX, excess) for function in functions if (excess := function.excess)
    }
    return _with_their_helpers(faults)


def culprits(functions: Sequence[Function], migrate_without: Callable[[Collection[Key]], object]) -> Left:
    """Those that fail alone; or else those that fail together with their helpers."""
    everything = set(map(key_of, functions))
    for company in (lambda function: [function], with_helpers):
        faults: dict[Function, Exception] = {}
        for function in functions:
            try:
                migrate_without(everything - set(map(key_of, company(function))))
            except Exception as error:
                faults[function] = error
        if faults:
            return _with_their_helpers(faults)
    return {}


def _with_their_helpers(faults: Mapping[Function, Exception]) -> Left:
    """A helper must keep its signature for a caller that stays."""
    left = {key_of(function): refusal_of(function, error) for function, error in faults.items()}
    for function in faults:
        for helper in with_helpers(function):
            reason = Refusal(migration.ESCAPES, f"`{function.name}` calls it, and is left as it is")
            left.setdefault(key_of(helper), refusal_of(helper, reason))
    return left
