"""The kinds of launch that are generated. Each hunts for some mistakes that the plain ones would let through."""

from dataclasses import dataclass, replace
from typing import Literal

# Of an extent against its blocks: ends anywhere, on a boundary, one after, one before, or halfway. Or it is 1, or 0.
Sizes = Literal["ragged", "whole", "over", "under", "half", "one", "empty"]
Blocks = Literal["same", "rising", "falling", "wide", "declared"]  # the last: from the kernel's decorators
Values = Literal["normal", "large", "tiny", "below", "above", "ties", "zeros", "special", "extreme"]
Defaults = Literal["passed", "left out", "other"]

# Ends the name of a launch whose values are so large, small or alike that a last bit can decide a result.
HARSH = "_harsh"


@dataclass(frozen=True)
class Style:
    name: str
    floats: str = "float32"
    outputs: str = ""  # the type of the floats that are only written, if it is another
    inputs: str = ""  # likewise of the floats that are read, other than the first
    integers: str = "int32"
    values: Values = "normal"
    sizes: Sizes = "ragged"
    blocks: Blocks = "same"
    defaults: Defaults = "passed"
    signs: tuple[int, ...] = (1,)  # of the float arguments, in turn
    flags: bool | None = None  # the value of them all. If off, an argument with choices takes none of them
    landmark: Literal["", "any", "last"] = ""  # which of its landmarks each size goes to
    tiles: int = 2  # along an axis that several can cover
    is_padded: bool = False  # a gap after each row, and no two strides alike
    is_stepped: bool = False  # a last stride that is not 1
    is_varied: bool = False  # no two counts or floats alike, offsets that are not 0, programs to spare
    is_far: bool = False  # indices beyond a byte, and limits at the end of int32
    is_spread: bool = False  # strides that carry addresses beyond int32, where the original can take them
    starts_empty: bool = False  # its first sequence

    @property
    def is_ragged(self) -> bool:
        return self.sizes in ("ragged", "over", "under", "half", "empty")

    @property
    def may_be_refused(self) -> bool:
        """A port that fails loudly on such a launch has only said what it is not for."""
        return self.is_stepped or bool(self.outputs or self.inputs) or self.values == "extreme"

    def eased(self, setbacks: int) -> "Style":
        """For a kernel whose arguments must agree in ways that the analysis does not see."""
        style = replace(self, blocks="same") if setbacks >= 2 and self.blocks != "declared" else self
        if setbacks:  # either may be the cause, so they take turns
            style = replace(style, signs=(1,)) if setbacks % 2 else replace(style, inputs="")
        if setbacks >= 3:
            style = replace(style, inputs="", flags=None, starts_empty=False)
            style = replace(style, is_varied=False, is_far=False, defaults="passed", tiles=2)
        return replace(style, blocks="same") if setbacks >= 4 else style


PLAIN = (
    Style("odd"),
    Style("divisible", "float16", integers="int64", sizes="whole"),
    Style("padded", "bfloat16", is_padded=True),
    Style("minimal", integers="int64", sizes="one"),
)
_ROOMY = Style("", is_padded=True, is_varied=True)
HUNTS = (
    replace(_ROOMY, name="rising", blocks="rising", sizes="over", tiles=3, defaults="other"),
    replace(_ROOMY, name="falling", blocks="falling", sizes="under", values="ties", integers="int64"),
    replace(_ROOMY, name="declared", blocks="declared", values="large", defaults="left out"),
    replace(_ROOMY, name="stepped", is_stepped=True, sizes="half", values="below"),
    replace(_ROOMY, name="wide", blocks="wide", floats="float16", outputs="float32", is_far=True),
    Style("empty", sizes="empty", defaults="left out"),
    replace(_ROOMY, name="tiny", blocks="declared", values="tiny", sizes="half", defaults="left out"),
    replace(_ROOMY, name="extreme", blocks="falling", values="extreme", is_far=True, tiles=3),
    replace(_ROOMY, name="above", blocks="rising", values="above", outputs="bfloat16", sizes="under"),
    replace(_ROOMY, name="zeros", blocks="declared", values="zeros", floats="bfloat16", sizes="whole"),
    replace(_ROOMY, name="large", blocks="falling", values="large", floats="float16", sizes="over", defaults="other"),
    replace(_ROOMY, name="special", blocks="rising", values="special", is_stepped=True),
    replace(_ROOMY, name="hollow", sizes="empty", floats="float16"),
    replace(_ROOMY, name="ties", blocks="rising", values="ties", floats="bfloat16", outputs="float32", tiles=3),
    replace(_ROOMY, name="far", blocks="wide", sizes="half", is_far=True, integers="int64", defaults="other"),
    replace(_ROOMY, name="spread", blocks="declared", integers="int64", is_far=True, is_spread=True),
    replace(_ROOMY, name="on", floats="bfloat16", inputs="float32", signs=(-1, 1), flags=True, starts_empty=True),
    replace(_ROOMY, name="off", inputs="float16", signs=(0, -1), flags=False, starts_empty=True),
    replace(_ROOMY, name="beyond", landmark="any"),
    replace(_ROOMY, name="furthest", landmark="last"),
)
STYLES = (*PLAIN, *HUNTS)
