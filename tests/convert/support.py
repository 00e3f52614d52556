"""Converting in this process, and reading what comes out."""

import ast
import textwrap
from pathlib import Path

from click.testing import CliRunner

from tileport.backends.chips import ANY_ARCHITECTURE, ARCHITECTURES
from tileport.cli import main
from tileport.descriptors.plan.model import Options
from tileport.port.driver import port_kernel
from tileport.port.policy import Policy
from tileport.source.files import SourceFile
from tileport.source.kernels import find_kernels
from tileport.source.modules import Module
from tileport.source.operations import POINTER_API

DATA = Path(__file__).with_name("data")
IMPORTS = "import triton\nimport triton.language as tl\n"


def tileport(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def convert(source, out, *options):
    done = tileport("convert", source, "--out", out, *options)
    assert done.exit_code == 0, done.output
    assert not pointer_calls(Path(out).read_text(encoding="utf-8"))


def kernel_text(body, parameters="x_ptr, y_ptr, M, N, ld, B: tl.constexpr", before=""):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return f"{IMPORTS}{textwrap.dedent(before)}\n@triton.jit\ndef sample_kernel({parameters}):\n{body}\n"


def attempt(text, arch=None, assume_aligned=False, host=False):
    """The attempt to port the last kernel in some source text."""
    kernel = find_kernels(Module(SourceFile("sample.py", text)))[-1]
    return port_kernel(kernel, Policy(Options(ARCHITECTURES.get(arch, ANY_ARCHITECTURE), assume_aligned, host)))


def port(text, **options):
    """The text of the ported kernel alone."""
    result = attempt(text, **options)
    assert not result.refusals, result.refusals[0].render()
    assert not pointer_calls(result.text)
    (kernel,) = (node for node in ast.parse(result.text).body if getattr(node, "name", "") == "_sample_kernel_td")
    return "".join(result.text.splitlines(keepends=True)[kernel.lineno - 1 : kernel.end_lineno])


def pointer_calls(text):
    calls = (node.func for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
    named = (ast.unparse(function) for function in calls if getattr(function, "attr", "") in POINTER_API)
    return [name for name in named if name.startswith("tl.") or name.endswith("advance")]
