"""What to replay within a budget: a launch of each kernel, then new branches, configs and kinds of arguments."""

import math
import threading
import time
from collections.abc import Sequence

from tileport.harness.pairing import Pair
from tileport.harness.session import Task
from tileport.verify.replay import Replay

# Estimates, which only set the order and the size of a sample.
_RUNS = 5  # a replay runs two kernels, with checks that the command's own run leaves out
_BYTES_A_SECOND = 20e6
_SECONDS_A_PROGRAM = 0.02
_FEWEST_PROGRAMS, _MOST_PROGRAMS = 3, 64  # of a sample. More would mostly do the same again


class Queue:
    def __init__(self, tasks: Sequence[Task], deadline: float, threads: int, may_sample: bool) -> None:
        self._deadline, self._threads, self._may_sample = deadline, threads, may_sample
        self._waiting = {task: (_cost(task), set(task.run.branches), task.launch.traits) for task in tasks}
        self._covered: dict[Pair, set[object]] = {}  # of the kernels that have a verdict, or are about to
        self._different: set[Pair] = set()
        self._setbacks = dict.fromkeys((task.pair for task in tasks), 0)
        self._owing: list[Task] = []
        self._compiled: set[Pair] = set()
        self._lock = threading.Lock()

    def take(self) -> Task | None:
        """A task comes a second time if it owes the compiling of configs."""
        with self._lock:
            task = min([*self._waiting, *self._owing], key=self._rank, default=None)
            if task is None:
                return None
            if task in self._owing:
                self._owing.remove(task)
                self._compiled.add(task.pair)
                return task
            _, branches, traits = self._waiting.pop(task)
            self._covered.setdefault(task.pair, set()).update(branches, traits)
            unjudged = len({other.pair for other in self._waiting} - self._covered.keys())
        share = (self._deadline - time.time()) * self._threads / (unjudged + 4)
        programs, seconds = math.prod(task.launch.grid), _RUNS * _seconds(task)
        if self._may_sample and not task.launch.is_generated and seconds > share > 0:
            sample = min(max(_FEWEST_PROGRAMS, int(programs * share / seconds)), _MOST_PROGRAMS)
            task.sample = sample if sample < programs else 0
        return task

    @property
    def has_only_configs(self) -> bool:
        return not self._waiting

    def settle(self, replay: Replay) -> None:
        outcome, pair = replay.outcome, replay.task.pair
        if (
            replay.task.sample
            and outcome.verdict == "different"
            and any(difference["kind"] != "value" for difference in outcome.differences)
        ):
            # A port may deal its tiles out to the programs in another way.
            outcome.verdict = "inconclusive"
            outcome.reason = f"on a sample of the programs, {outcome.reason}; verify this kernel without --budget"
        with self._lock:
            if outcome.verdict == "different":
                self._different.add(pair)
            elif outcome.verdict != "equal" or not replay.is_evidence:
                self._setbacks[pair] += 1
                self._covered.pop(pair, None)

    def owe(self, task: Task) -> None:
        with self._lock:
            self._owing.append(task)

    def _rank(self, task: Task) -> tuple[float, float]:
        if task not in self._waiting:
            return 3 if task.pair in self._compiled else 1.5, 0
        cost, branches, traits = self._waiting[task]
        covered = self._covered.get(task.pair)
        if task.pair in self._different:
            return 5, cost
        if covered is None:
            return min(self._setbacks[task.pair], 3), cost
        if new := len(branches - covered):
            return 1, cost / new
        return (2, cost / new) if (new := len(traits - covered)) else (4, cost)


def _seconds(task: Task) -> float:
    return task.run.seconds or math.prod(task.launch.grid) * _SECONDS_A_PROGRAM


def _cost(task: Task) -> float:
    return _RUNS * _seconds(task) + sum(storage["size"] for storage in task.launch.storages) / _BYTES_A_SECOND
