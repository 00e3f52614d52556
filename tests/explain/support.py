"""Running `explain` on the kernels in `data`."""

import json
from pathlib import Path

from tests.support import environment, run_tileport

DATA = Path(__file__).parent / "data"


def run(*arguments, triton="triton36", cwd=DATA, **options):
    python = environment(triton) / "bin" / "python"
    return run_tileport("explain", "--python", python, *arguments, cwd=cwd, **options)


def explain(*arguments, **options):
    """The report, once its exit code is seen to agree with it."""
    result = run("--json", *arguments, **options)
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (0 if all(kernel["compiles"] for kernel in report["kernels"]) else 1)
    return report


def by_name(report, arch):
    return {kernel["name"]: kernel for kernel in report["kernels"] if kernel["arch"] == arch}


def arguments(kernel, source):
    return " ".join(f"{item['name']}={item['value']}" for item in kernel["arguments"] if item["source"] == source)


def accesses(kernel):
    return [operation for operation in kernel["operations"] if operation["kind"] != "make_tensor_descriptor"]
