"""Runs the scripts in `data` beside `pasted.py`, which holds all the support code as a port would."""

import json
from pathlib import Path

from tests.support import run_python
from tileport.support import support_templates

DATA = Path(__file__).with_name("data")


def write_pasted(folder):
    texts = ["import triton\nimport triton.language as tl", *support_templates().values()]
    (folder / "pasted.py").write_text("\n\n\n".join(texts) + "\n")


def failures(folder, script, mode, *names, **options):
    """What went wrong in the script's tests, or in the named ones. The modes are those of data/running.py."""
    env = {"TRITON_INTERPRET": str(int(mode in ("model", "interpreter"))), "PYTHONPATH": str(folder)}
    done = run_python(DATA / script, mode, *names, cwd=folder, env=env, **options)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert results
    return "\n".join(filter(None, results.values()))
