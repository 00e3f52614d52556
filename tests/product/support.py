"""Small kernels, and ways to run the command on them."""

import ast
import json
import textwrap

from tests.convert.support import IMPORTS, tileport


def kernel(name="copy", middle=""):
    """One that `convert` and both targets of `migrate` accept."""
    return (
        f"\n\n@triton.jit\ndef {name}(x, y, N, B: tl.constexpr):\n"
        "    i = tl.program_id(0)\n"
        "    p = tl.make_block_ptr(x, (N,), (1,), (i * B,), (B,), (0,))\n"
        "    v = tl.load(p, boundary_check=(0,))\n"
        f"{textwrap.indent(middle, '    ')}\n"
        "    q = tl.make_block_ptr(y, (N,), (1,), (i * B,), (B,), (0,))\n"
        "    tl.store(q, v, boundary_check=(0,))\n"
    )


def write(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(IMPORTS + "".join(parts), encoding="utf-8")
    return path


def report(*arguments):
    return json.loads(tileport(*arguments, "--json").stdout)


def program(source):
    """What Python reads, less the docstrings, whose indentation may differ."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)
