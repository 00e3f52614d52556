"""The versions of Triton that tileport works with, and what they have dropped."""

import re

OLDEST = "3.6"
FIRST_WITHOUT_BLOCK_POINTERS = "3.9"
# Gone since before the oldest.
REMOVED_FUNCTIONS = re.compile(r"_experimental_(descriptor_(load|store)|make_tensor_descriptor)")
LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def is_supported(version: str) -> bool:
    return [*map(int, version.split(".")[:2])] >= [*map(int, OLDEST.split("."))]
