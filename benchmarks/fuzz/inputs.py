"""The parameters that a random kernel may have, and arguments for them."""

import ast
import functools
import random
from dataclasses import dataclass
from typing import Any

KERNEL = "fuzz_kernel"
OUTPUTS = ("y0_ptr", "y1_ptr", "y2_ptr")
STATE = "state_ptr"  # of a kernel for `fuse`
# b_ptr is floating, c_ptr is None unless FLAG is set, and keep_ptr holds conditions.
INPUTS = ("a_ptr", "b_ptr", "c_ptr", "ids_ptr", "slots_ptr", "keep_ptr")
SCALARS = ("M", "N", "K", "T", "L", "shift", "start", "stride_p", "stride_r", "stride_c", "step_d", "step_t")
CONSTANTS = ("FLAG", "BM", "BN")

_ROWS, _INPUT_PLANES, _OUTPUT_PLANES = 40, 8, 10
_FLOATS, _USUAL = ["float32", "float32", "float16", "bfloat16"], ["float32", "float32", "float16", "bfloat16", "int32"]


@dataclass(frozen=True)
class Inputs:
    seed: int
    # What the kernel's own operations need. It is kept while the kernel shrinks, so that the launch stays the same.
    has_dot: bool = False
    has_atomics: bool = False
    divides: bool = False

    @staticmethod
    def suiting(text: str, seed: int) -> "Inputs":
        return Inputs(
            seed, "tl.dot" in text, "tl.atomic" in text, any(f"{op} {size}" in text for op in "%/" for size in "MN")
        )

    def make(self, text: str, device: str) -> tuple[tuple[int, int], dict[str, Any]]:
        """The grid and the arguments. Data are small whole numbers, so sums are exact in any order."""
        rng = random.Random(self.seed)
        scalars, grid = self._scalars(rng), (rng.choice([1, 2, 2]), rng.choice([1, 2]))
        tensors = self._tensors(rng, scalars["stride_p"])
        arguments = {}
        for name in parameters(text):
            is_absent = name == "c_ptr" and not scalars["FLAG"]
            arguments[name] = (
                None if is_absent else _tensor(*tensors[name], device) if name in tensors else scalars[name]
            )
        return grid, arguments

    def _scalars(self, rng: random.Random) -> dict[str, Any]:
        width, empty = rng.choice([64, 80, 96] * 5 + [67, 68]), [] if self.divides else [0]
        steps = rng.choice([(1, 8), (16, 1)])
        return {
            "M": rng.choice([*empty, 1, 3, 5, 7, 8, 11, 13, 16]),
            "N": rng.choice([*empty, 1, 3, 9, 13, 16, 19, 22, 27, 32]),
            "K": rng.choice([0, 1, 2, 2, 3, 3]),
            "T": rng.choice([1, 2, 3, 5]),
            "L": rng.choice([1, 2, 3, 4, 6]),
            "shift": rng.choice([-3, -1, 0, 1, 2, 3, 5, 8]),
            "start": rng.choice([-16, 0, 16, 16, 512, 512, 5]),
            "stride_p": _ROWS * width,
            "stride_r": width,
            "stride_c": rng.choice([1] * 15 + [2]),
            "step_d": steps[0],
            "step_t": steps[1],
            "FLAG": rng.random() < 0.5,
            "BM": rng.choice([1, 2, 4, 4, 8, 8, 8, 8]),
            "BN": 16 if self.has_dot else rng.choice([4, 8, 8, 8, 16, 16, 16, 16]),
        }

    def _tensors(self, rng: random.Random, plane: int) -> dict[str, tuple[str, str, int, int]]:
        """For each tensor: its kind of contents, type and length, and where in a stream of those it starts."""
        usable = _USUAL + ["int64", "int8", "int16", "float64"] * (rng.random() < 0.3)
        written = ["int32", "int32", "int32", "float32", "float16"] if self.has_atomics else usable
        index_type = rng.choice(["int32", "int32", "int64"])
        kinds = {
            **{name: ("data", rng.choice(usable), _INPUT_PLANES * plane) for name in ("a_ptr", "c_ptr")},
            **{name: ("old", rng.choice(written), _OUTPUT_PLANES * plane) for name in OUTPUTS},
            "b_ptr": ("data", rng.choice(_FLOATS), _INPUT_PLANES * plane),
            "state_ptr": ("old", rng.choice(_FLOATS), plane),
            "ids_ptr": ("ids", index_type, 256),
            "slots_ptr": ("slots", index_type, 32),
            "keep_ptr": ("flags", rng.choice(["bool", "int8", "int8"]), 256),
        }
        return {name: (*kind, 32 * rng.randrange(1024)) for name, kind in kinds.items()}


@functools.lru_cache(maxsize=4)
def parameters(text: str) -> list[str]:
    kernel = next(node for node in ast.parse(text).body if getattr(node, "name", "") == KERNEL)
    return [parameter.arg for parameter in kernel.args.args]


def signature(body: str, rng: random.Random) -> str:
    """Of the names that the body uses. Any size or stride may be a constexpr."""
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    share = rng.choice([0, 0, 0.3, 0.7])
    assigned = {
        node.id
        for node in ast.walk(ast.parse(body))
        if isinstance(getattr(node, "ctx", None), ast.Store) and isinstance(node, ast.Name)
    }
    constants = {name for name in SCALARS if rng.random() < (0.75 if name in "TL" else share)} - assigned
    names = [name for name in (*INPUTS, STATE, *OUTPUTS, *SCALARS, *CONSTANTS) if name in used]
    return ", ".join(name + ": tl.constexpr" * (name in constants or name in CONSTANTS) for name in names)


def _tensor(kind: str, dtype: str, length: int, start: int, device: str) -> Any:
    import torch

    return _stream(kind)[start : start + length].to(device, getattr(torch, dtype), copy=True)


@functools.cache
def _stream(kind: str) -> Any:
    import torch

    generator, length = torch.Generator().manual_seed(0), 2**17
    if kind == "slots":  # distinct in each 32, so that they can be scattered to; -1 is no slot
        slots = torch.rand(length // 32, 32, generator=generator).argsort().flatten()
        return slots.where(torch.rand(length, generator=generator) > 0.25, -1)
    low, high = {"data": (1, 60), "old": (-99, -60), "ids": (0, 7), "flags": (0, 2)}[kind]
    return torch.randint(low, high, (length,), generator=generator)
