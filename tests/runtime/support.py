"""Runs the scripts in `data`, and verify itself."""

import functools
import json
import sys
from pathlib import Path

from tests.support import run_python, run_tileport

DATA = Path(__file__).with_name("data")


def run_script(name, *arguments, python=sys.executable, interpret=True):
    """The JSON that a script in `data` prints."""
    done = run_python(DATA / name, *arguments, python=python, env={"TRITON_INTERPRET": str(int(interpret))})
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@functools.cache
def probes_under_the_model(python=sys.executable):
    return run_script("run_probes.py", "cpu", python=python)


def verify(*arguments, cwd):
    """The exit status and the JSON report."""
    done = run_tileport("verify", "--json", *arguments, cwd=cwd)
    assert done.returncode in (0, 1) and done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def by_port_file(report):
    return {Path(kernel["port"]["file"]).stem: kernel for kernel in report["kernels"]}
