"""Text from the user's files stays text in comments, in Markdown and on a terminal. A recording stays data."""

import ast
import json
import pickle
import re
import sys

import pytest
from markdown_it import MarkdownIt

from tests.convert.support import tileport
from tests.product.support import kernel, write
from tileport.cli.output import print_file
from tileport.errors import InputError
from tileport.harness.recording import RecordedLaunch, Recording

HOSTILE = "a` <img src=x> *b* | [c](d) \x1b[2J\x07\u202e\n## Heading\nimport os"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def folder(tmp_path):
    guarded = f"if MODE == {HOSTILE!r}:  # \x1b[31m\n    v += tl.load(z + tl.arange(0, B))"
    text = kernel(middle=guarded).replace("N, B:", "z, N, MODE: tl.constexpr, B:")
    return write(tmp_path / HOSTILE / "original.py", text.replace("(0,))\n", "(0,))  # \x1b]0;title\x07\n")).parent


def test_notes_gain_no_markup(folder):
    assert tileport("convert", folder).exit_code == 0
    notes = (folder / "conversion-notes.md").read_text(encoding="utf-8")
    blocks = MarkdownIt().enable("table").parse(notes)
    assert [token.tag for token in blocks if token.type == "heading_open"] == ["h1", "h2"]
    assert {child.type for token in blocks for child in token.children or []} == {"text", "code_inline"}
    assert "MODE ==" in notes and not CONTROLS.search(notes)


def test_the_values_of_a_spec_stay_in_their_cells(tmp_path):
    values, spelling = [HOSTILE, *"abcdefghijklm"], f"{{ {json.dumps(HOSTILE)} = 'z' }}"
    spec = f"name = 'copy'\ndoc = \"\\u001b\"\n[[modifiers]]\nname = 'mode'\nvalues = {json.dumps(values)}\n"
    (tmp_path / "copy.toml").write_text(f"{spec}spelling = {spelling}\n")
    assert tileport("intrinsics", "design", tmp_path / "copy.toml", "--out", tmp_path).exit_code == 0
    page = (tmp_path / "copy.md").read_text(encoding="utf-8")
    html = MarkdownIt().enable("table").render(page)
    assert html.count("<tr>") == len(values) + 1 and "<img" not in html and "import os</code></td>" in html
    assert not CONTROLS.search(page)


def test_a_header_gains_no_code_and_passes_check(folder):
    tileport("convert", folder)
    port = folder / "tensor_descriptor.py"
    assert "import os" not in [ast.unparse(statement) for statement in ast.parse(port.read_bytes()).body]
    assert tileport("check", port).exit_code == 0


def test_a_path_is_never_read_as_a_coding_line(tmp_path):
    source = write(tmp_path / "encoding=utf-7.py", kernel(middle="v = v +v; µ = 1"))
    assert tileport("convert", source, "--out", tmp_path / "port.py").exit_code == 0
    data = (tmp_path / "port.py").read_bytes()
    assert ast.dump(ast.parse(data)) == ast.dump(ast.parse(data.decode()))


@pytest.mark.parametrize(
    "command",
    ["scan", "convert", "check", "check --format brief", "migrate --check", "migrate --to descriptors --check"],
)
def test_reports_hold_no_control_character(folder, command, monkeypatch):
    monkeypatch.setattr("click.utils.should_strip_ansi", lambda *_: False)  # as on a terminal
    output = tileport(*command.split(), folder).output
    assert "<img" in output and not CONTROLS.search(output)


def test_a_files_name_cannot_forge_an_annotation(tmp_path):
    write(tmp_path / "k\n::error::forged.py", kernel())
    for style in ("full", "brief", "github"):
        assert "\n::error::" not in tileport("check", tmp_path, "--format", style).output


def test_a_printed_port_is_exact_in_a_pipe_and_harmless_on_a_terminal(tmp_path, capsysbinary, monkeypatch):
    source = write(tmp_path / "k.py", kernel(middle="v += 1  # \x1b[31m"))
    tileport("convert", source, "--out", tmp_path / "port.py")
    port = (tmp_path / "port.py").read_bytes()
    assert tileport("convert", source).stdout_bytes == port and b"\x1b[31m" in port
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_file(port)
    assert capsysbinary.readouterr().out == port.replace(b"\x1b", "\ufffd".encode())


class _Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return open, (str(self.mark), "w")


def test_loading_a_recording_runs_nothing(tmp_path, monkeypatch):
    from tileport.harness.values import decode

    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    (tmp_path / "planted.py").write_text(f"{code}\ndef function(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    values = [
        {"type": "function", "module": "planted", "name": "function"},
        {"type": "function", "module": "builtins", "name": "exec"},
        {"type": "dtype", "name": "torch.load"},
        {"type": "dtype", "name": code},
        {"type": "float", "text": code},
        {"type": "tuple", "items": [1], "fields": [f"a={code}"]},
        {"type": "pickle", "text": pickle.dumps(_Trap(mark), 0).decode()},
    ]
    recording = Recording(tmp_path / "run")
    recording.create()
    recording.add_launch("1", RecordedLaunch(str(tmp_path / "planted.py"), "function", args=values))
    (launch,) = recording.launches().values()
    assert json.dumps(launch.args) == json.dumps(values)
    for value in launch.args:
        with pytest.raises((ValueError, AssertionError)):
            decode(value, [], {})
    (tmp_path / "run/launches/1.json").write_bytes(pickle.dumps(_Trap(mark)))
    with pytest.raises(InputError, match="damaged"):
        recording.launches()
    assert not mark.exists()


def test_a_replay_imports_only_the_files_that_the_command_names(tmp_path):
    mark = tmp_path / "ran"
    original = write(tmp_path / "copy" / "original.py", kernel())
    tileport("convert", original.parent)
    planted = write(tmp_path / "planted" / "original.py", f"open({str(mark)!r}, 'w')\n", kernel())
    recording = Recording(tmp_path / "run")
    recording.create()
    recording.add_launch("1", RecordedLaunch(str(planted), "copy", ["x", "y", "N", "B"], [1, 1, 1], [0, 0, 1, 16]))
    done = tileport("verify", original.parent, "--replay", recording.folder, "--device", "cpu", "--arch", "none")
    assert done.exit_code == 1 and "inconclusive" in done.output and not mark.exists()
