"""The functions that ports carry with them, so that they stand alone. Only those that a port uses are copied.

In the templates, `OPERATION` stands for `store` or the name of an atomic, and `_WRITE_LANES` for the function
that does it to some lanes of a block.
"""

import re
from functools import cache
from pathlib import Path

from tileport.codegen.workspace import Vocabulary
from tileport.descriptors.plan.walls import ATOMIC_DTYPES

_FILES = ("launch", "hosted", "basics", "writes", "windows", "spanning", "gathers")
_NEUTRAL = {
    "atomic_add": "_zero_like(value)",
    "atomic_and": "~tl.zeros_like(value)",
    "atomic_or": "0",
    "atomic_xor": "0",
    "atomic_max": "_extreme_like(value, False)",
    "atomic_min": "_extreme_like(value, True)",
}
_PRIVATE_NAME = re.compile(r"(?<![\w.])(_[A-Za-z]\w*|tl|triton)\b(?! import| as)")


@cache
def support_templates() -> dict[str, str]:
    templates = {}
    for file in _FILES:
        for text in Path(__file__).with_name(f"{file}.py.in").read_text(encoding="utf-8").strip().split("\n\n\n"):
            match = re.search(r"^(?:def |class )?(_\w+)", text, re.MULTILINE)
            assert match is not None
            name = match.group(1)
            operations = (
                ["store", *ATOMIC_DTYPES] if "OPERATION" in name else ATOMIC_DTYPES if "ATOMIC" in name else [""]
            )
            for operation in operations:
                instance = re.sub("OPERATION|ATOMIC", operation, text).replace("NEUTRAL", _NEUTRAL.get(operation, ""))
                instance = instance.replace("WRITE_LANES", "store_bits" if operation == "store" else operation)
                templates[re.sub("OPERATION|ATOMIC", operation, name)] = instance
    return templates


def support_code(vocabulary: Vocabulary) -> list[str]:
    """The text of each function in use, and of those that they use."""
    templates = support_templates()

    def rename(match: re.Match[str]) -> str:
        name = match.group()
        return (
            vocabulary.use(name)
            if name in templates
            else {"tl": vocabulary.tl, "triton": vocabulary.triton}.get(name, name)
        )

    texts: dict[str, str] = {}
    while pending := [name for name in vocabulary.support if name not in texts]:
        for name in pending:
            lines = templates[name].split("\n")
            texts[name] = "\n".join(line if " import " in line else _PRIVATE_NAME.sub(rename, line) for line in lines)
    return [texts[name] for name in templates if name in texts]
