import json
import textwrap
from pathlib import Path

from click.testing import CliRunner

from tileport.cli import main

LIBRARY = Path(__file__).parent / "data" / "library"
HEADER = "import triton\nimport triton.language as tl\n\n\n"


def migrate(*arguments):
    result = CliRunner().invoke(main, ["migrate", *map(str, arguments)])
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def report(*arguments):
    return json.loads(migrate(*arguments, "--json").stdout)


def kernel(body, name="kernel", parameters="x, y, M, N, B: tl.constexpr"):
    return f"@triton.jit\ndef {name}({parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def write(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(HEADER + "\n\n".join(parts))
    return path


COPY = kernel("""
    p_x = tl.make_block_ptr(x, (N,), (1,), (tl.program_id(0) * B,), (B,), (0,))
    tl.store(y + tl.arange(0, B), tl.load(p_x, boundary_check=(0,)))
""")
