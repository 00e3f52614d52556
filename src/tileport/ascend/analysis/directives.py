"""The `# tileport: ...` comments by which a kernel states something about its launches."""

import io
import re
import tokenize

from tileport.source.modules import Function

POLICIES = ("unique", "serial", "last", "error")


def directives(kernel: Function) -> list[str]:
    """What follows `tileport:` in each comment inside the kernel or directly above it."""
    source, node = kernel.module.source, kernel.node
    first = source.first_comment_line(next(iter(node.decorator_list), node).lineno)
    text = "\n".join(source.lines[first - 1 : node.end_lineno]) + "\n"
    if "tileport" not in text:
        return []
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    comments = (token.string for token in tokens if token.type == tokenize.COMMENT)
    return [found.strip() for comment in comments for found in re.findall(r"#\s*tileport:([^#]*)", comment)]


def stated_policy(kernel: Function) -> str | None:
    """For repeated state indices. It may be a word that is no policy."""
    return next((match[1] for text in directives(kernel) if (match := re.match(r"repeats\s*=\s*(\w*)", text))), None)
