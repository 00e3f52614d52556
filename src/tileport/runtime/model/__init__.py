"""Triton's interpreter with its faults mended, held to what an H100 does with tensor descriptors."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tileport.runtime.model.faults import HardwareFault

__all__ = ["HardwareFault", "hardware_model"]


@contextmanager
def hardware_model() -> Iterator[None]:
    """Run ordinary `kernel[grid](...)` launches under the model. The process needs `TRITON_INTERPRET=1`.

    A launch that the card would crash on or get wrong raises `HardwareFault`, and leaves its tensors as they were.
    """
    from tileport.runtime.model.launch import install

    with ExitStack() as undo:
        install(undo, checked=True)
        yield
