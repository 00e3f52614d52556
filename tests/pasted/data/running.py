"""`SCRIPT MODE [TEST...]` prints each test's failure, or null. The tests must also run where pytest is missing.

MODE is `model`, `interpreter` (Triton's own), `card`, or `driver` (compiled, for a driver that runs nothing).
"""
import contextlib
import json
import sys
import traceback

from tileport.runtime.model import hardware_model

MODE, *NAMES = sys.argv[1:]
DEVICE = "cuda" if MODE == "card" else "cpu"


def error_of(call, kind=ValueError):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def _failure(test):
    try:
        with hardware_model() if MODE == "model" else contextlib.nullcontext():
            test()
    except Exception:
        return traceback.format_exc()


def main(scope):
    names = NAMES or [name for name in scope if name.startswith("test_")]
    print(json.dumps({name: _failure(scope[name]) for name in names}))
