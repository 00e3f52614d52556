"""Autotuning without the timing: take the first config that the autotuner would not skip."""

from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

SKIPS_A_CONFIG = (CompileTimeAssertionFailure, OutOfResources, PTXASError)


def run_first_config(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Stands in for `Autotuner.run`."""
    tuner.nargs = named = dict(zip(tuner.arg_names, args, strict=False))
    *others, last = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs

    def run(config: Any) -> Any:
        tuner.best_config = config
        if config.pre_hook is not None:
            config.pre_hook({**named, **kwargs, **config.all_kwargs()})
        return tuner.fn.run(*args, **kwargs, **config.all_kwargs())

    for config in others:
        try:
            return run(config)
        except SKIPS_A_CONFIG:
            continue
    return run(last)
