"""`pytest --tileport-verify=OLD_TREE`. Every run of pytest loads this, so it imports nothing until that is given.

Torch and Triton must be prepared before anything imports them, so the tests run in a second pytest, under `verify`.
"""

import os
import shlex
import sys
from pathlib import Path

import pytest

_OPTIONS = ("--tileport-verify", "--tileport-tree", "--tileport-options")
_GIVEN = pytest.StashKey[dict[str, str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tileport")
    group.addoption(
        "--tileport-verify",
        metavar="OLD_TREE",
        help="Replay the kernel launches of the tests with OLD_TREE, a copy from before the migration, and compare.",
    )
    group.addoption(
        "--tileport-tree", metavar="NEW_TREE", help="The migrated tree. Default: OLD_TREE's twin in the root folder."
    )
    group.addoption(
        "--tileport-options",
        metavar="OPTIONS",
        default="",
        help="More options for `tileport verify`, as in --tileport-options='--strict --budget 600'.",
    )


def _is_wanted(config: pytest.Config) -> bool:
    given = vars(config.known_args_namespace)
    runs_no_test = any(given.get(name) for name in ("help", "version", "collectonly"))
    return bool(given.get("tileport_verify")) and not runs_no_test and "TILEPORT_RECORDER" not in os.environ


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    if _is_wanted(early_config):
        early_config.known_args_namespace.noconftest = True  # one may fail without a GPU
        early_config.stash[_GIVEN] = dict(vars(early_config.known_args_namespace))
        args.clear()  # they may be options that a conftest defines


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if _GIVEN not in config.stash:
        return None
    import subprocess

    from tileport.errors import InputError
    from tileport.verify.pairing import find_migrated

    # pytest chooses its root before it knows our options, so it takes a tree that follows one for a folder of tests.
    given, words = config.stash[_GIVEN], config.invocation_params.args
    pairs = zip(("", *words), words, strict=False)
    own = [word for before, word in pairs if not word.startswith("--tileport-") and before not in _OPTIONS]
    root = config.invocation_params.dir if set(words) & set(_OPTIONS) else config.rootpath
    try:
        old = Path(given["tileport_verify"])
        new = given["tileport_tree"] or os.path.relpath(find_migrated(old, root))
        options = shlex.split(given["tileport_options"])
    except (InputError, ValueError) as error:
        raise pytest.UsageError(f"tileport: {error}") from error
    verify = [sys.executable, "-m", "tileport", "verify", str(old), new, "--as-cuda", "--run-new"]
    tests = [sys.executable, "-m", "pytest", *own]
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.stop_global_capturing()
    status = subprocess.call(
        [*verify, "--port-python", sys.executable, *options, "--", *tests], stderr=subprocess.STDOUT
    )
    return {2: pytest.ExitCode.USAGE_ERROR, 130: pytest.ExitCode.INTERRUPTED}.get(status, status)
