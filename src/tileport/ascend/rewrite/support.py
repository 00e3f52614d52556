"""The functions that a fused module carries with it, so that it does not depend on tileport."""

import re
from pathlib import Path

from tileport.codegen.workspace import Vocabulary

_IMPORTS = {"extension": "from triton.language.extra.cann import extension"}
_NAME = re.compile(r"(?<![\w.])(_[A-Za-z]\w*|(?:tl|triton|extension)(?=\.))")


def support_code(vocabulary: Vocabulary, bound: set[str]) -> tuple[list[str], list[str]]:
    """The imports that a module with these names lacks, and the text of each function in use."""
    names = {"tl": vocabulary.tl, "triton": vocabulary.triton, **vocabulary.support}
    names |= {name: vocabulary.fresh_global(name) for name in _IMPORTS}
    lines = {"triton": "import triton", "tl": "import triton.language", **_IMPORTS}
    imports = [
        line if line.endswith(f" {names[name]}") else f"{line} as {names[name]}"
        for name, line in lines.items()
        if names[name] not in bound
    ]
    texts = []
    for text in Path(__file__).with_name("support.py.in").read_text(encoding="utf-8").strip().split("\n\n\n"):
        if re.findall(r"^(?:def|class) (\w+)", text, re.MULTILINE)[0] in vocabulary.support:
            texts.append(_NAME.sub(lambda match: names.get(match[0], match[0]), text))
    return imports, texts
