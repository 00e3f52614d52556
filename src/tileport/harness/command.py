"""Runs the user's command with the recorder switched on."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.recording import Recording
from tileport.harness.settings import Settings
from tileport.verify.pairing import Subject


def wrapper_command(wrapper: Path, settings: Settings) -> list[str]:
    """A wrapper with relative imports runs only as a module."""
    module = wrapper.resolve().with_suffix("")
    if re.search(rb"^\s*from \.", wrapper.read_bytes(), re.MULTILINE) and module.is_relative_to(Path.cwd()):
        return [settings.original_python.executable, "-m", ".".join(module.relative_to(Path.cwd()).parts)]
    return [settings.original_python.executable, str(wrapper)]


def record(
    command: Sequence[str], subject: Subject, recording: Recording, settings: Settings, scratch: Path, *, on_gpu: bool
) -> int:
    """Returns the command's exit status. Its output goes to standard error, which leaves the report alone."""
    kernels = [pair.original for pair in subject.pairs]
    kernels += [pair.port for pair in subject.pairs if pair.port and not subject.is_package]
    recorder_settings = {
        "recording": str(recording.folder.resolve()),
        "watched": [(str(kernel.file.resolve()), kernel.name) for kernel in kernels],
        "repeats": settings.repeats,
        "autotune": settings.autotune,
    }
    settings_file = scratch / "recorder.json"
    settings_file.write_text(json.dumps(recorder_settings))
    environment = settings.original_python.environment(interpret=not on_gpu)
    environment["TILEPORT_RECORDER"] = str(settings_file)
    if subject.wrappers:  # a wrapper may import its kernel as `kernels.name.original`
        environment["PYTHONPATH"] += os.pathsep + os.getcwd()
    sys.stderr.flush()
    try:
        return subprocess.run(command, env=environment, stdout=2, check=False).returncode
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from error


def record_all(
    commands: Sequence[Sequence[str]],
    subject: Subject,
    recording: Recording,
    settings: Settings,
    scratch: Path,
    *,
    on_gpu: bool,
) -> list[str]:
    """Returns a line for each command that failed."""
    return [
        f"`{shlex.join(words)}` exited with status {status}, so it may have missed launches"
        for words in commands
        if (status := record(words, subject, recording, settings, scratch, on_gpu=on_gpu))
    ]


def search_path(scratch: Path) -> list[str]:
    """Where the command found its modules. This is kept out of the recording, which must not steer imports."""
    files = sorted(scratch.glob("path-*.json"))
    return list(dict.fromkeys(folder for file in files for folder in json.loads(file.read_text())))
