"""Copies support functions into an output file, under the names that they have there."""

import re
from collections.abc import Mapping

from tileport.codegen.vocabulary import Vocabulary
from tileport.support import support_templates

# A private name, or a module before its attribute or in a test for one.
_NAME = re.compile(r"(?<![\w.])(?:_[A-Za-z]\w*|\w+(?=\.)|(?<=hasattr\()\w+)")


def support_code(vocabulary: Vocabulary) -> list[str]:
    """The text of each of a port's support functions, and of those that they use."""
    return paste(support_templates(), vocabulary, {})


def paste(texts: Mapping[str, str], vocabulary: Vocabulary, modules: Mapping[str, str]) -> list[str]:
    """`modules` gives the file's names for those that the texts read, besides `tl` and `triton`."""
    aliases = {"tl": vocabulary.tl, "triton": vocabulary.triton, **modules}

    def rename(match: re.Match[str]) -> str:
        return vocabulary.use(match[0]) if match[0] in texts else aliases.get(match[0], match[0])

    pasted: dict[str, str] = {}
    while pending := [name for name in vocabulary.support if name not in pasted]:
        for name in pending:
            lines = texts[name].split("\n")
            pasted[name] = "\n".join(line if " import " in line else _NAME.sub(rename, line) for line in lines)
    return [pasted[name] for name in texts if name in pasted]
