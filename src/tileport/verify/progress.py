"""How far a run of verify is: a bar for a terminal, and now and then a line for a log."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tileport.harness.session import Session, Task
from tileport.harness.workload import Budget, Workload

_SECONDS_BETWEEN_LINES = 30


class Progress:
    def __init__(
        self,
        workload: Workload,
        budget: Budget | None,
        bar: Callable[[str, float, float], None],
        log: Callable[[str], None],
    ) -> None:
        self._budget, self._bar, self._log = budget, bar, log
        kernels = {pair for pair in workload.pairs if not pair.is_helper}
        self._wanted = {pair for pair in kernels if pair.is_rewritten} or kernels
        self._noun = "kernels" if self._wanted == kernels else "rewritten kernels"
        self._start = self._last_line = time.time()
        self._launched: dict[Path, tuple[str, str]] = {}

    def recording(self, session: Session) -> str:
        """A line, if one is due. The command has the terminal, so there is no bar."""
        if not self._is_due():
            return ""
        for file in (session.recording.folder / "launches").glob("*.json"):
            if file not in self._launched:
                try:
                    launch = json.loads(file.read_bytes())
                except OSError:  # its config was skipped
                    continue
                self._launched[file] = launch["file"], launch["kernel"]
        launched = set(self._launched.values())
        reached = sum(
            any(kernel and (kernel.form.file, kernel.name) in launched for kernel in (pair.original, pair.port))
            for pair in self._wanted
        )
        return self._line(f"the command has launched {reached} of {len(self._wanted)} {self._noun}")

    def replaying(self, replayed: Sequence[Task], done: int, total: int) -> None:
        kernels = f"{len(self._wanted & {task.pair for task in replayed})} of {len(self._wanted)} {self._noun}"
        by_time = (time.time() - self._start) / self._budget.seconds if self._budget else 0
        self._bar(f"Replaying: {kernels}", max(done, by_time * total), total)
        if self._is_due():
            self._log(self._line(f"replayed {done} of {total} launches, of {kernels}"))

    def _is_due(self) -> bool:
        return time.time() > self._last_line + min(
            _SECONDS_BETWEEN_LINES, self._budget.seconds / 10 if self._budget else 1e9
        )

    def _line(self, text: str) -> str:
        self._last_line = time.time()
        limit = f" of {self._budget.seconds:g}" if self._budget else ""
        return f"tileport: {self._last_line - self._start:.0f}{limit} s: {text}"
