"""The small functions that rewritten kernels call. A file gets each once, above its first user."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from tileport.source.edits import Splice
from tileport.source.modules import External, Function


@dataclass(frozen=True)
class SupportFunction:
    name: str
    text: str  # indented with tabs

    def splices(self, rewritten: Sequence[tuple[Function, str]]) -> list[Splice]:
        """Given the new texts of one module's functions. Nothing if none calls it, or an earlier run has defined it."""
        callers = [one for one, text in rewritten if self.name in text and self.name not in one.module.source.text]
        if not callers:
            return []
        first = min(callers, key=lambda function: function.node.lineno)
        source = first.module.source
        start = source.start_of_definition(first.node)
        return [(start, start, self.text.replace("\t", source.indent_unit(first.node)) + "\n\n")]

    def can_be_called_by(self, function: Function) -> bool:
        """It needs the real Triton when the file is imported: not a library's stand-in, nor one under `if` or `try`."""
        module, body = function.module, function.module.source.tree.body
        if function.node not in body or module.resolve(["tl"]) != (External("triton.language"),):
            return False
        if self.name in module.source.text:
            last_line = self.text.splitlines()[-1].strip()
            found = module.bindings.get(self.name, [])
            return [module.source.segment(one).endswith(last_line) for one in found] == [True]
        imports = [one for one in body[: body.index(function.node)] if isinstance(one, ast.Import)]
        return module.resolve(["triton"]) == (External("triton"),) and module.bindings["triton"][0] in imports


IS_CHECKED = SupportFunction(
    "_is_checked",
    '''\
@getattr(triton, "constexpr_function", lambda function: function)
def _is_checked(axis, axes):
\t"""Whether an axis is among those to mask. A lone 0 stands for none."""
\treturn bool(axes) and axis in ([axes] if isinstance(axes, int) else list(axes))
''',
)
