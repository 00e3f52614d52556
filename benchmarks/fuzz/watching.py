"""What the judge adds to the hardware model. Runs in a worker.

It fills sparse tensors, skips the idle programs of a huge grid, notes what a launch touches, and stops an original that
is ill defined in a way that the model lets pass.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from benchmarks.fuzz.inputs import OUTPUTS
from benchmarks.fuzz.tensors import Tensors, element_size
from tileport.runtime.model import launch
from tileport.runtime.model.builder import Builder
from tileport.runtime.model.faults import Place, current_place
from tileport.runtime.model.formats import numpy_type, values_of
from tileport.runtime.model.memory import Memory, origin
from tileport.runtime.model.semantic import Semantic
from tileport.runtime.patching import patch

_MOST_CONSTANTS = 8000  # each literal and each pass of a loop makes one
_EXACTLY = {np.add: np.add, np.subtract: np.subtract, np.multiply: np.multiply, np.left_shift: lambda a, b: a * 2**b}


class Unsound(Exception):
    """The original is not well defined with this launch."""


class Watch:
    """Over one launch."""

    def __init__(self, tensors: Tensors) -> None:
        self.tensors, self.storages = tensors, tensors.inputs.storages
        self.has_begun = self.writes = False
        self.reach: dict[str, tuple[int, int]] = {}  # the first and last element that was touched
        self.orders: set[str] = set()  # the kinds of ordered access that ran
        self._names = {tensor.data_ptr(): name for name, tensor in tensors.whole.items()}
        self._numbered: list[str | None] = []  # as the model numbers the storages

    @contextmanager
    def installed(self) -> Iterator[None]:
        with ExitStack() as undo:
            for owner, name, hook in self._hooks():
                patch(undo, owner, name, _wrapped(hook, getattr(owner, name)))
            yield

    def _hooks(self) -> list[tuple[Any, str, Callable[..., Any]]]:
        idle = self.tensors.inputs.idle
        ordered = ("create_atomic_rmw", "create_atomic_load", "create_atomic_store")  # the last two since Triton 3.9
        return [
            (launch.Launch, "run", self._run),
            (Memory, "locate", self.locate),
            (Builder, "set_grid_dim", lambda method, builder, x, y, z: method(builder, x + idle, y, z)),
            (Builder, "set_grid_idx", lambda method, builder, x, y, z: method(builder, x + idle, y, z)),
            (Builder, "create_masked_load", self._load),
            *((Builder, name, self._atomic) for name in ordered if hasattr(Builder, name)),
        ]

    def _run(self, method: Callable[..., Any], run: Any) -> Any:
        self.has_begun, self._numbered = True, [self._names.get(address) for address in run.addresses]
        x, y, z = run._grid
        run._grid = (x - self.tensors.inputs.idle, y, z)
        return method(run)

    def locate(self, method: Callable[..., Any], memory: Memory, addresses: Any, size: int, access: str) -> Any:
        """No random kernel has one access to two tensors."""
        if len(addresses):
            number = round((int(addresses[0]) - origin(0)) / (origin(1) - origin(0)))
            if 0 <= number < len(self._numbered) and (name := self._numbered[number]):
                offsets = addresses - origin(number)
                self._note(memory, name, offsets, access)
                self.tensors.touch(name, offsets)
        return method(memory, addresses, size, access)

    def _note(self, memory: Memory, name: str, offsets: Any, access: str) -> None:
        self.writes |= access != "load"

    def _load(self, method: Callable[..., Any], builder: Builder, pointers: Any, mask: Any, *rest: Any) -> Any:
        if rest[-1] is True and mask.data.any():
            self.orders.add("volatile")
        return method(builder, pointers, mask, *rest)

    def _atomic(self, method: Callable[..., Any], builder: Builder, *arguments: Any) -> Any:
        """Only an order that was asked for by name counts: the default is ACQUIRE_RELEASE."""
        *_, mask, order, _scope = arguments
        if order.name in ("ACQUIRE", "RELEASE") and mask.data.any():
            self.orders.add(order.name.lower())
        return method(builder, *arguments)


class OriginalWatch(Watch):
    def __init__(self, tensors: Tensors) -> None:
        super().__init__(tensors)
        self._constants = 0
        self._reads_bools = False
        self._program: tuple[Memory, int] | None = None
        self._since_barrier: list[tuple[str, str, Place, set[int]]] = []  # the accesses to outputs

    def _hooks(self) -> list[tuple[Any, str, Callable[..., Any]]]:
        return [
            *super()._hooks(),
            (Builder, "_load", self._loaded),
            (Builder, "binary_op", self._binary),
            (Builder, "cast_impl", self._cast),
            (Builder, "create_idiv", self._divide),
            (Builder, "create_barrier", lambda _method, _builder: self._since_barrier.clear()),
            (Semantic, "scalar_constant", self._constant),
        ]

    def _note(self, memory: Memory, name: str, offsets: Any, access: str) -> None:
        super()._note(memory, name, offsets, access)
        size, self._reads_bools = element_size(self.storages[name]), self.storages[name].dtype == "bool"
        first, last = int(offsets.min()) // size, int(offsets.max()) // size
        if last >= self.storages[name].length:  # the model lets a read run on to the next 16 bytes
            raise Unsound("out-of-bounds")
        low, high = self.reach.get(name, (first, last))
        self.reach[name] = min(low, first), max(high, last)
        if name in OUTPUTS:
            self._check_order(memory, name, set((offsets // size).tolist()), access)

    def _check_order(self, memory: Memory, name: str, elements: set[int], access: str) -> None:
        """Two accesses may give one element to different threads. A store that is repeated does not."""
        if self._program != (memory, memory.program):
            self._program, self._since_barrier = (memory, memory.program), []
        place = current_place()
        for tensor, earlier, where, touched in self._since_barrier:
            conflicts = access != earlier or (access == "store" and place != where)
            if tensor == name and conflicts and not elements.isdisjoint(touched):
                raise Unsound("the threads of a program race")
        self._since_barrier.append((name, access, place, elements))

    def _loaded(self, method: Callable[..., Any], builder: Builder, addresses: Any, active: Any, *rest: Any) -> Any:
        result = method(builder, addresses, active, *rest)
        if self._reads_bools and (result.data[active].view(np.uint8) > 1).any():
            raise Unsound("it reads a bool that is neither 0 nor 1")
        return result

    def _binary(self, method: Callable[..., Any], builder: Builder, left: Any, right: Any, operation: Any) -> Any:
        result, dtype = method(builder, left, right, operation), left.data.dtype
        if operation is np.fmod and not right.data.all():
            raise Unsound("it divides by zero")
        if operation in _EXACTLY and dtype.kind == "i" and dtype.itemsize >= 4:
            # Rounding is off by far less than a wrap is.
            exact = _EXACTLY[operation](left.data.astype(np.float64), right.data.astype(np.float64))
            if np.abs(exact - result.data).max() > 2**30:
                raise Unsound("its arithmetic overflows")
        return result

    def _cast(self, method: Callable[..., Any], builder: Builder, source: Any, dtype: Any) -> Any:
        if source.dtype.is_floating() and dtype.scalar.is_int() and not dtype.scalar.is_bool():
            values, limits = values_of(source).astype(np.float64), np.iinfo(numpy_type(dtype))
            if not ((values > limits.min - 1.0) & (values < limits.max + 1.0)).all():
                raise Unsound("a float does not fit the integer that it is cast to")
        return method(builder, source, dtype)

    def _divide(self, method: Callable[..., Any], builder: Builder, left: Any, right: Any) -> Any:
        if not right.data.all():
            raise Unsound("it divides by zero")
        return method(builder, left, right)

    def _constant(self, method: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        self._constants += 1
        if self._constants > _MOST_CONSTANTS:
            raise Unsound("it runs too long")
        return method(*arguments, **named)


def _wrapped(hook: Callable[..., Any], method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **named: hook(method, *arguments, **named)
