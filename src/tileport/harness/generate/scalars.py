"""First guesses at the arguments that are numbers, flags or types."""

import itertools
import random
import re

from tileport.analysis.roles import Role
from tileport.harness.generate.styles import Style
from tileport.harness.generate.subject import Subject
from tileport.ir.atoms import Param

_FLOATS = (0.3, 1.7, 0.9, 0.55, 2.3, 0.11, 1.2)
_ROUND_FLOATS = (1.0, 0.5, 2.0)  # which data with ties can equal
_COUNTS, _CONSTANT_COUNTS = (5, 2, 3, 7), (2, 4, 3)
_POSITIVE = re.compile("eps|scal|temp")  # no caller makes these 0 or less, and a port may count on that
_WIDE_BLOCKS = {1: 512, 2: 128}  # by the number of blocks


def choose_scalars(
    subject: Subject, style: Style, blocks: tuple[int, ...], rng: random.Random, setbacks: int
) -> dict[str, object]:
    roles, values = subject.roles, dict[str, object](_blocks(subject, style, blocks, rng, setbacks))
    count, turn = rng.choice([2, 2, 4] if setbacks >= 2 else [2]), rng.randrange(84)
    signs = itertools.cycle(style.signs)
    for parameter, role in roles.of.items():
        default = subject.defaults.get(parameter)
        if role in (Role.TENSOR, Role.BLOCK):
            continue
        turn += role in (Role.FLOAT, Role.COUNT)
        if role is Role.FLAG and style.flags is not None:
            values[parameter] = style.flags
        elif role is Role.FLAG:
            values[parameter] = rng.random() < (0.2 if setbacks % 3 == 2 else 0.5)
        elif role is Role.CHOICE and style.flags is False and not setbacks and parameter in subject.unlisted:
            values[parameter] = subject.unlisted[parameter]
        elif role is Role.CHOICE:
            values[parameter] = rng.choice(roles.choices[parameter])
        elif role is Role.START:
            values[parameter] = _start(parameter, style, rng)
        elif role in (Role.DTYPE, Role.STRIDE):
            values[parameter] = "float32" if role is Role.DTYPE else 0
        elif isinstance(default, int | float | str):
            values[parameter] = _other(default) if style.defaults == "other" else default
        elif role is Role.FLOAT:
            sign = 1 if _POSITIVE.search(parameter.lower()) else next(signs)
            values[parameter] = sign * _float(parameter, style, turn, setbacks)
        elif style.is_far and parameter in subject.unlimited:
            values[parameter] = 2**31 - 1
        elif style.sizes == "one" or (setbacks >= 2 and rng.random() < 0.2):
            values[parameter] = 1
        elif style.is_varied and setbacks != 1:
            counts = _CONSTANT_COUNTS if parameter.const else _COUNTS
            values[parameter] = counts[turn % len(counts)]
        else:
            values[parameter] = 3 if style.is_ragged and not parameter.const and not setbacks % 2 else count
    return values


def _blocks(
    subject: Subject, style: Style, sizes: tuple[int, ...], rng: random.Random, setbacks: int
) -> dict[str, int]:
    blocks = subject.roles.having(Role.BLOCK)
    size = rng.choice((16, 32, 64) if setbacks >= 6 else sizes)
    size = max(size, 16) if subject.roles.trace.dots else size
    if style.blocks in ("rising", "falling"):
        least = min(size, 16)
        steps = [0, 1, 2][: 2 + (len(blocks) > 2 and least == 16)]
        order = blocks if style.blocks == "rising" else blocks[::-1]
        return {block: least << steps[at % len(steps)] for at, block in enumerate(order)}
    if style.blocks == "wide" or (style.blocks == "declared" and style.is_far):
        # Where rows move one at a time, only the last is wide.
        wide = dict.fromkeys(blocks if size >= 16 else blocks[-1:], _WIDE_BLOCKS.get(len(blocks), 64))
        return {block: wide.get(block, size) for block in blocks}
    if setbacks % 8 == 5:
        return {block: rng.choice([2, 4, 16, 32, 64, 128]) for block in blocks}
    return {block: rng.choice([16, 32]) if setbacks % 4 == 2 else size for block in blocks}


def _start(parameter: Param, style: Style, rng: random.Random) -> int:
    if re.search("ignore|pad_slot|null_", parameter.lower()):
        return -1
    return rng.choice([1, 2, 16]) if style.is_varied else 0


def _float(parameter: Param, style: Style, turn: int, setbacks: int) -> float:
    if "eps" in parameter.lower():
        return 1e-3 if style.is_varied and turn % 2 else 1e-5
    if not style.is_varied:
        return 2 if setbacks % 4 == 3 else 0.75
    floats = _ROUND_FLOATS if style.values == "ties" else _FLOATS
    return floats[turn % len(floats)]


def _other(default: float | str) -> object:
    if isinstance(default, bool | str):
        return not default if isinstance(default, bool) else default
    return default * 2 or 1 if isinstance(default, int) else default * 0.3 or 0.3
