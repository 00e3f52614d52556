"""Paths and process helpers that tests share."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests" / "data" / "cases"


def environment(name):
    """A folder that scripts/setup built. A missing one is a failure, never a skip."""
    folder = ROOT / ".envs" / name
    assert folder.is_dir(), f"run scripts/setup {name}"
    return folder


def run_python(*arguments, python=sys.executable, cwd=None, env=None):
    """Run Python in a process of its own, with this checkout importable."""
    variables = {**os.environ, **(env or {})}
    paths = [str(ROOT / "src"), str(ROOT), variables.get("PYTHONPATH")]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command = [str(python), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, check=False)


def run_tileport(*arguments, **options):
    return run_python("-m", "tileport", *arguments, **options)
