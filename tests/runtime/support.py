"""Runs the scripts in `data`, and verify itself."""

import functools
import json
import sys
from pathlib import Path

from tests.support import run_python, run_tileport

DATA = Path(__file__).with_name("data")


# Collecting garbage, and at last freeing all of torch, would take a third of a script's time.
_RUN_EACH = """
import contextvars, gc, os, runpy, sys
gc.disable()
sys.path[0], names, arguments = sys.argv[1], sys.argv[2].split(), sys.argv[3:]
for name in names:
    sys.argv = [os.path.join(sys.path[0], name), *arguments]
    contextvars.Context().run(runpy.run_path, sys.argv[0], run_name="__main__")
sys.stdout.flush()
os._exit(0)
"""


def run_scripts(names, *arguments, python=sys.executable, env=None):
    """The JSON that each of some scripts in `data` prints. They share a process."""
    variables = {"TRITON_INTERPRET": "1", **(env or {})}
    done = run_python("-c", _RUN_EACH, DATA, " ".join(names), *arguments, python=python, env=variables)
    assert done.returncode == 0, done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def run_script(name, *arguments, interpret=True):
    return run_scripts([name], *arguments, env={"TRITON_INTERPRET": str(int(interpret))})[0]


@functools.cache
def probes_under_the_model():
    return run_script("run_probes.py", "cpu")


def verify(*arguments, cwd):
    """The exit status and the JSON report."""
    done = run_tileport("verify", "--json", *arguments, cwd=cwd)
    assert done.returncode in (0, 1) and done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def by_port_file(report):
    return {Path(kernel["port"]["file"]).stem: kernel for kernel in report["kernels"]}
