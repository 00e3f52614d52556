"""Running `check` in this process."""

import json
from pathlib import Path

from click.testing import CliRunner

from tileport.cli import main

DATA = Path(__file__).with_name("data")
IMPORTS = "import triton\nimport triton.language as tl\n"


def tileport(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def findings(*arguments):
    return json.loads(tileport("check", *arguments, "--json").stdout)["diagnostics"]


def codes(*arguments):
    return sorted(finding["code"] for finding in findings(*arguments))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
