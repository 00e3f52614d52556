"""Names for the new variables, in the style of the function that gets them."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence

from tileport.pointers.flow import FunctionFlow
from tileport.pointers.layouts import Part
from tileport.pointers.operands import Operand, integer_literal

_INDEX_AFFIXES = re.compile(r"^(i|pid|idx|start|block|tile|offs?|offset)_|_(i|id|idx|start|block|tile|offs?|offset)$")
_SIZE_AFFIXES = re.compile(r"^(BLOCK|TILE)(_SIZE)?_|_(BLOCK|TILE)(_SIZE)?$|^B(?=[A-Z]$)")
_POINTER_AFFIXES = re.compile(r"(?i)^(p|ptr|bp)_|(_block|_blk|_tile)?_?(ptrs?|pointer)$|_(bp|bptr)$")
_VAGUE = {"", "block", "block_size", "tile", "tile_size", "size"}


class Namer:
    def __init__(self, flow: FunctionFlow) -> None:
        self.taken = {version.name for version in flow.versions} | {n.id for place in flow.places for n in place.reads}
        is_terse = sum(name.startswith(("p_", "b_", "o_", "m_")) for name in self.taken) >= 3
        self.index_prefix, self.mask_prefix = ("o_", "m_") if is_terse else ("offs_", "mask_")

    def fresh(self, wanted: Sequence[str]) -> str:
        name = next(name for name in numbered(wanted) if name not in self.taken)
        self.taken.add(name)
        return name

    def for_part(self, pointer: str, part: Part, rank: int) -> str:
        stem = _POINTER_AFFIXES.sub("", pointer)
        stem = stem if stem.isidentifier() else pointer
        if part.kind == "mask":
            axes = "_".join(_axis_word(axis, rank) for axis in part.axes)
            wanted = [stem, f"p{stem}" if self.mask_prefix == "m_" else f"{stem}_tile"]
            return self.fresh(
                [self.mask_prefix + word for word in (wanted if len(part.axes) == rank else [f"{stem}_{axes}"])]
            )
        axis = f"{stem}_{_axis_word(part.axes[0], rank)}" if rank > 1 else stem
        suffixes = {"offset": "" if rank == 2 else "_offset", "stride": "_stride", "extent": "_end", "block": "_lanes"}
        return self.fresh([axis + suffixes[part.kind]])


def numbered(wanted: Sequence[str]) -> Iterator[str]:
    yield from wanted
    yield from (f"{wanted[0]}_{number}" for number in itertools.count(2))


def axis_labels(offsets: Sequence[Operand], block: Operand, extent: Operand | None, axis: int, rank: int) -> list[str]:
    """Words for an index vector, best first: `t` for `i_t * BT`, `ti` for `i_t * BT + i_i * BC`, `k64` for 64 of K."""
    nodes = [offset.node for offset in offsets if offset.node is not None]
    counters = [name for node in nodes for name in _names(node) if not name.isupper()]
    letters = list(dict.fromkeys(_INDEX_AFFIXES.sub("", name) for name in counters if _INDEX_AFFIXES.search(name)))
    by_counters = "".join(letters) if len(letters) <= 3 and all(len(letter) <= 2 for letter in letters) else ""
    block_name = getattr(block.node, "id", "")
    by_block = _SIZE_AFFIXES.sub("", block_name).lower()
    by_extent = getattr(extent.node, "id", "").lower() if extent else ""
    by_size = next(
        word
        for word in (by_block if block_name.startswith(("BLOCK", "TILE")) else "", by_extent, by_block, None)
        if word is None or (word not in _VAGUE and len(word) <= 8)
    )
    shift = "".join(str(value).replace("-", "_less") for node in nodes if (value := _constant_part(node)))
    words = [by_counters, by_size, block_name.lower() * (len(block_name) == 2)]
    labels = [word + shift for word in words if word] or [(_axis_word(axis, rank) if rank > 1 else "x") + shift]
    if by_counters and by_block not in _VAGUE and by_block != by_counters:
        labels.insert(1, f"{labels[0]}_{block_name.lower() if len(block_name) == 2 else by_block}")
    if by_counters and by_size and by_size != by_counters[0] and len(by_counters) == 1 and by_size == by_block:
        labels.insert(0, labels.pop(labels.index(by_size + shift)))
    return list(dict.fromkeys(labels))


def _axis_word(axis: int, rank: int) -> str:
    return ("row", "col")[axis] if rank == 2 else f"axis{axis}"


def _names(node: ast.expr) -> list[str]:
    if isinstance(node, ast.BinOp):
        return _names(node.left) + _names(node.right)
    return [node.id] if isinstance(node, ast.Name) else []


def _constant_part(node: ast.expr) -> int | None:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        value = integer_literal(node.right)
        return -value if value and isinstance(node.op, ast.Sub) else value
    return integer_literal(node)
