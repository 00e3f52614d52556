"""The one error that a user can cause and mend, and words for those that they cannot."""

import os
import traceback


class InputError(Exception):
    """Bad usage, unreadable input or a missing tool. The command line prints the message and exits 2."""


def describe_bug(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {place.name} ({os.path.basename(place.filename)}:{place.lineno}): {error}"


def file_failure(path: str, error: Exception) -> str:
    """Why a whole file is skipped."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, RecursionError):
        return f"{path}: nested too deeply to read"
    if isinstance(error, MemoryError):
        return f"{path}: there is not enough memory to read it"
    return f"{path}: internal error, please report it: {describe_bug(error)}"
