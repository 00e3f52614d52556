"""What a module says, less whatever a formatter or an import sorter may change. The same in every version of Python."""

import ast
import io
import itertools
import tokenize
from collections.abc import Iterator

from tileport.source.files import SourceFile

_Import = ast.Import | ast.ImportFrom


def fingerprint(text: str) -> str:
    """Raises InputError if the text does not parse."""
    tree = SourceFile("", text).tree
    last_import = max((node.end_lineno or 0 for node in ast.walk(tree) if isinstance(node, _Import)), default=0)
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    comments = [token for token in tokens if token.type == tokenize.COMMENT]
    # Comments move with their imports, and two may come to share a line.
    among_imports, others = (
        [
            " ".join(part.split())
            for one in comments
            if (one.start[0] > last_import) == is_below
            for part in one.string.split("#")[1:]
        ]
        for is_below in (False, True)
    )
    return ascii([list(_words(tree)), sorted(among_imports), others])


def _words(tree: ast.Module) -> Iterator[object]:
    pending: list[object] = [tree]
    while pending:  # not by recursion, since a long sum nests deeply
        item = pending.pop()
        if isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant) and isinstance(item.value.value, str):
            yield item.value.value.split()  # a docstring
        elif isinstance(item, ast.AST):
            # Later versions add fields, which start out empty.
            fields = {
                name: value for name, value in ast.iter_fields(item) if name != "kind" and value not in (None, [])
            }
            if isinstance(item, ast.JoinedStr):
                fields["values"] = [part for part in item.values if getattr(part, "value", None) != ""]
            if isinstance(item, ast.Delete):
                fields["targets"] = [name for target in item.targets for name in getattr(target, "elts", [target])]
            yield type(item).__name__, sorted(fields)
            pending += (fields[name] for name in sorted(fields))
        elif isinstance(item, list):
            runs = itertools.groupby(item, _is_import)
            items = [one for are_imports, run in runs for one in ([_imported(run)] if are_imports else run)]
            yield len(items)
            pending += items
        else:
            yield item


def _is_import(node: object) -> bool:
    return isinstance(node, _Import)


def _imported(run: Iterator[_Import]) -> tuple[str, ...]:
    origins = (("." * getattr(one, "level", 0) + (getattr(one, "module", "") or ""), one.names) for one in run)
    return tuple(sorted({f"{origin} {ast.unparse(alias)}" for origin, aliases in origins for alias in aliases}))
