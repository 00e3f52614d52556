"""Runs tests under `TRITON_INTERPRET=1`, which must be set before Triton is imported, in one shared process."""

import atexit
import functools
import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool


def _interpret():
    os.environ["TRITON_INTERPRET"] = "1"


@functools.cache
def _worker():
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _interpret)
    atexit.register(pool.shutdown)
    return pool


def _run(module, name, arguments):
    try:
        getattr(importlib.import_module(module), name).__wrapped__(**arguments)
    except BaseException as error:
        raise AssertionError(repr(error)) from error  # not every exception can be pickled


def interpreted(test):
    @functools.wraps(test)
    def in_worker(**arguments):
        try:
            _worker().submit(_run, test.__module__, test.__name__, arguments).result()
        except BrokenProcessPool:
            _worker.cache_clear()  # a wild access fails this test, and not all later ones
            raise

    return in_worker
