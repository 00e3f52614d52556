"""A pytest plugin for a command that has a budget: the tests most likely to reach something new go first."""

import collections
import contextlib
import json
import math
import os
import re
import signal
import time
import traceback
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType

import pytest

from tileport.harness.pacing import FAILED_TEST, PACE

_SHARES = 4  # a test may take this many times its even share, since most take far less
_SHORTEST_LIMIT = 5.0
_SPENT = "the command's share of --budget is spent"


@dataclass
class _Function:
    """A test function, with the parameter sets that have not had their turn."""

    waiting: list[pytest.Item]
    hinted: list[tuple[str, str]]  # the kernels that its file is named after
    turns: int = 0
    barren: int = 0  # its latest tests that found nothing new
    tried: set[str] = field(default_factory=set)

    def take(self) -> pytest.Item:
        """Small sizes first, and among those the flags and types that are new."""
        item = min(self.waiting, key=lambda item: (_size(item), -len(_choices(item) - self.tried)))
        self.waiting.remove(item)
        self.tried |= _choices(item)
        self.turns += 1
        return item


class _Scheduler:
    def __init__(self, kernels: list[tuple[str, str]]) -> None:
        self._kernels, self._deadline = kernels, math.inf
        self._functions: dict[str, _Function] = {}
        self._turns = collections.Counter[Path]()

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        hints = {path: self._named_after(path) for path in {item.path for item in items}}
        for item in items:
            self._functions.setdefault(_function_of(item), _Function([], hints[item.path])).waiting.append(item)
        if hasattr(config, "workerinput"):  # pytest-xdist needs the whole order beforehand
            ranks = {i: n for f in self._functions.values() for n, i in enumerate(sorted(f.waiting, key=_size))}
            items.sort(key=ranks.__getitem__)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option, self._deadline = session.config.option, PACE.deadline
        will_stop = option.collectonly or (session.testsfailed and not option.continue_on_collection_errors)
        if will_stop or not self._functions or hasattr(session.config, "workerinput"):
            return None
        item = self._take()
        while item and not (session.shouldfail or session.shouldstop):
            following = self._take()  # pytest must know it beforehand, to keep the fixtures that the two share
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            item = following
        session.config.hook.pytest_deselected(items=[i for one in self._functions.values() for i in one.waiting])
        return True

    @pytest.hookimpl(wrapper=True, specname="pytest_runtestloop")
    def pytest_runtestloop_ends_quietly(self) -> Generator[None, object, object]:
        """pytest-xdist takes a worker that stops for an interrupt, whose exit status would be a failure."""
        try:
            return (yield)
        except KeyboardInterrupt as interrupt:
            if str(interrupt) != _SPENT:
                raise
            return True

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if time.time() > self._deadline:
            item.session.shouldstop = _SPENT  # skipping thousands of tests one by one would take too long
            pytest.skip(_SPENT)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A pytest that `verify` has to stop leaves no exit status."""
        if report.failed:
            Path(os.environ["TILEPORT_RECORDER"]).with_name(FAILED_TEST).write_text(report.nodeid, "utf-8", "replace")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        function, known = self._functions.get(_function_of(item)), len(PACE.covered)
        promising = sum(not one.barren and bool(one.waiting) for one in self._functions.values())
        left = self._deadline - time.time()
        try:
            with _limited(min(left, max(_SHORTEST_LIMIT, _SHARES * left / (promising + 1)))):
                return (yield)
        finally:
            if function:
                function.barren = 0 if len(PACE.covered) > known else function.barren + 1

    def _take(self) -> pytest.Item | None:
        def rank(one: _Function) -> tuple[int, ...]:
            is_hinted = any(kernel not in PACE.covered for kernel in one.hinted)
            return 2 * one.barren + one.turns - 2 * is_hinted, self._turns[one.waiting[0].path]

        best = min((one for one in self._functions.values() if one.waiting), key=rank, default=None)
        if best is None or time.time() > self._deadline:
            return None
        self._turns[best.waiting[0].path] += 1
        return best.take()

    def _named_after(self, test_file: Path) -> list[tuple[str, str]]:
        subject = re.sub(r"^test_|_test$", "", test_file.stem)
        return [kernel for kernel in self._kernels if subject in "_".join([*Path(kernel[0]).parts[-3:], kernel[1]])]


@contextlib.contextmanager
def _limited(seconds: float) -> Iterator[None]:
    """The alarm is for a reference in torch, or a single program, that takes too long."""
    before, give_up = PACE.deadline, PACE.give_up
    PACE.deadline, PACE.give_up = time.time() + seconds, pytest.skip
    handler = signal.signal(signal.SIGALRM, _on_alarm)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.01))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        PACE.deadline, PACE.give_up = before, give_up


def _on_alarm(_signal: int, frame: FrameType | None) -> None:
    """An import that is cut short would break the later tests too, so its time is not held against this one."""
    if any("importlib._bootstrap" in caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)):
        PACE.deadline = time.time() + _SHORTEST_LIMIT
        signal.setitimer(signal.ITIMER_REAL, _SHORTEST_LIMIT)
    else:
        pytest.skip("it took more than its share of --budget")


def _function_of(item: pytest.Item) -> str:
    return item.nodeid.partition("[")[0]


def _parameters(item: pytest.Item) -> dict[str, object]:
    return dict(getattr(getattr(item, "callspec", None), "params", {}))


def _choices(item: pytest.Item) -> set[str]:
    return {f"{name}={value!r:.80}" for name, value in _parameters(item).items()}


def _size(item: pytest.Item) -> int:
    """Roughly, on a scale of factors of four."""

    def logarithm(value: object) -> float:
        if isinstance(value, list | tuple):
            return sum(map(logarithm, value))
        return math.log2(value) if type(value) is int and value > 1 else 0

    return int(logarithm(list(_parameters(item).values())) / 2)


def pytest_configure(config: pytest.Config) -> None:
    watched = json.loads(Path(os.environ["TILEPORT_RECORDER"]).read_text())["watched"]
    config.pluginmanager.register(_Scheduler([(file, name) for file, name in watched]))
