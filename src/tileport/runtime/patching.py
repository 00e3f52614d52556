"""Attribute patches that are undone together."""

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any


def patch(undo: ExitStack, owner: object, name: str, value: object) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def wrap(undo: ExitStack, owner: type, name: str, around: Callable[..., Any]) -> None:
    """`around` gets the method that it stands in for, and then that method's arguments."""
    inner = getattr(owner, name)
    patch(undo, owner, name, functools.wraps(inner)(lambda *args, **kwargs: around(inner, *args, **kwargs)))
