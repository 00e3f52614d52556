"""Runs the user's command, passes its output on, and stops it when its time is up."""

import contextlib
import os
import select
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tileport.errors import InputError

_KEPT_BYTES = 1 << 16
_TICK = 0.2
_SECONDS_TO_END = 3


@dataclass
class Ending:
    status: int | None  # None if it was stopped
    output: str  # its last lines


def run_command(
    command: Sequence[str], environment: dict[str, str], deadline: Callable[[], float], news: Callable[[], str]
) -> Ending:
    """Its output goes to standard error, which leaves the report alone. So does each line that `news` returns."""
    ours, theirs = os.openpty() if os.isatty(2) else os.pipe()
    width = {"COLUMNS": str(shutil.get_terminal_size().columns)} if os.isatty(2) else {}
    with open(ours, "rb", buffering=0) as output, open(2, "wb", closefd=False) as shown:
        try:
            process = subprocess.Popen(command, env=environment | width, stdout=theirs, stderr=theirs)
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}") from error
        try:
            tail = b"\n"
            # Our copy of the other end stays open, so there is no end of file: a daemon of the command may hold it too.
            while time.time() < deadline():
                status = process.poll()
                is_ready = select.select([output], [], [], _TICK if status is None else 0)[0]
                text = output.read(_KEPT_BYTES) if is_ready else b""
                if not text and status is not None:
                    return Ending(status, tail.decode(errors="replace"))
                tail = (tail + text)[-_KEPT_BYTES:]
                if line := news():
                    text += b"\n" * (not tail.endswith(b"\n")) + line.encode() + b"\n"
                    tail += b"\n"
                shown.write(text)
                shown.flush()
            shown.write(b"\n" * (not tail.endswith(b"\n")))
            return Ending(None, tail.decode(errors="replace"))
        finally:
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
            process.kill()
            process.wait()
            os.close(theirs)
