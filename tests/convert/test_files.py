"""What `convert` and `scan` read, write and leave alone."""

import json
import os
import shutil

import pytest

from tests.convert.support import IMPORTS, kernel_text, tileport
from tests.support import CASES, ROOT, run_python

NOTES, PORT = "conversion-notes.md", "tensor_descriptor.py"
COPY = kernel_text("at = tl.arange(0, B)\nx = tl.load(x_ptr + at, at < N)  # µ\ntl.store(y_ptr + at, x, at < N)")


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "kernels" / "rms_norm"
    path.mkdir(parents=True)
    shutil.copy(ROOT / "kernels" / "rms_norm" / "original.py", path)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def assert_bad_input(done, words):
    assert done.exit_code == 2
    assert done.output.startswith("error: ") and done.output.count("\n") == 1 and words in done.output


def test_a_folder_gets_a_port_with_a_header_and_notes(folder):
    assert tileport("convert", folder).exit_code == 0
    assert (folder / PORT).read_text().split("\n")[:6] == [
        "# SPDX-License-Identifier: Apache-2.0",
        "# SPDX-FileCopyrightText: Copyright the tileport maintainers",
        "#",
        "# Tensor-descriptor conversion of rms_norm_kernel.",
        "# Original: kernels/rms_norm/original.py",
        "# Changes summarized in kernels/rms_norm/conversion-notes.md.",
    ]
    assert (folder / NOTES).read_text().startswith("# rms_norm conversion notes\n\n## Tensor-descriptor conversion\n")
    first = contents(folder)
    assert tileport("convert", folder).exit_code == 0
    assert contents(folder) == first


def test_block_ptr_is_read_when_named_or_alone(folder):
    (folder / "block_ptr.py").write_text(COPY)
    tileport("convert", folder / "block_ptr.py")
    named = (folder / PORT).read_text()
    assert "# Original: kernels/rms_norm/block_ptr.py" in named and "def _rms_norm_kernel_td(" in named
    tileport("convert", folder)
    assert "original.py" in (folder / PORT).read_text()
    (folder / "original.py").unlink()
    tileport("convert", folder)
    assert (folder / PORT).read_text() == named


def test_several_kernels_keep_their_own_names(folder):
    (folder / "original.py").write_text(COPY + COPY.removeprefix(IMPORTS).replace("sample_kernel", "__other"))
    assert tileport("convert", folder).exit_code == 0
    assert all(f"def _{name}_kernel_td(" in (folder / PORT).read_text() for name in ("sample", "other"))
    assert tileport("convert", folder, "--kernel", "__other").exit_code == 0
    assert "_sample_kernel_td" not in (folder / PORT).read_text()


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_only_our_section_of_the_notes_changes(folder, newline):
    before = b"\xef\xbb\xbf# Notes\n\ncaf\xe9  \n```\n## Tensor-descriptor conversion\n```\n".replace(b"\n", newline)
    ours = b"## Tensor-descriptor conversion\n\nstale\n### stale too\n\n".replace(b"\n", newline)
    after = b"## Spyre-aware conversion\n\n\n- theirs".replace(b"\n", newline)
    (folder / NOTES).write_bytes(before + ours + after)
    assert tileport("convert", folder).exit_code == 0
    notes = (folder / NOTES).read_bytes()
    assert notes.startswith(before + b"## Tensor-descriptor conversion" + newline) and notes.endswith(newline + after)
    assert b"stale" not in notes and notes.count(b"\n") == notes.count(newline)


def test_a_missing_section_is_appended(folder):
    (folder / NOTES).write_bytes(b"# Notes\n\n## Spyre-aware conversion\n- theirs")
    tileport("convert", folder)
    assert b"- theirs\n\n## Tensor-descriptor conversion\n" in (folder / NOTES).read_bytes()


@pytest.mark.parametrize(
    "edit", [lambda text: "mine\n", lambda text: text.replace("eps", "e"), lambda text: text + "#\n"]
)
def test_a_foreign_or_edited_port_needs_force(folder, edit):
    tileport("convert", folder)
    fresh = contents(folder)
    (folder / PORT).write_text(edit((folder / PORT).read_text()))
    edited = contents(folder)
    assert_bad_input(tileport("convert", folder), "--force")
    assert contents(folder) == edited
    assert tileport("convert", folder, "--force").exit_code == 0
    assert contents(folder) == fresh


def test_a_port_whose_line_endings_a_checkout_changed_is_still_ours(folder):
    tileport("convert", folder)
    (folder / PORT).write_bytes((folder / PORT).read_bytes().replace(b"\n", b"\r\n"))
    assert tileport("convert", folder).exit_code == 0


def test_a_refusal_changes_nothing(folder):
    tileport("convert", folder)
    shutil.copy(CASES / "wall_hash_index.py", folder / "original.py")
    before = contents(folder)
    assert tileport("convert", folder, "--force").exit_code == 1
    assert contents(folder) == before


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (OSError(28, "No space left on device"), 2)])
def test_an_interruption_between_the_two_files_changes_nothing(folder, monkeypatch, error, status):
    tileport("convert", folder)
    (folder / "original.py").write_text(COPY)
    before, replace, calls = contents(folder), os.replace, []

    def fail_the_second(source, target):
        calls.append(target)
        if len(calls) == 2:
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_the_second)
    assert tileport("convert", folder).exit_code == status
    assert contents(folder) == before


@pytest.mark.parametrize("command", ["convert", "scan"])
@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"def broken(:\n", "bad.py:1:12: syntax error"),
        (b"x = 1\n", "no @triton.jit kernel"),
        (b"", "no @triton.jit kernel"),
        (b"x = '\xff'\n", "cannot decode"),
        (b"x = 1\0\n", "bad.py"),
        (b"x = " + b"(" * 5000, "bad.py"),
        (None, "no such file or folder"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, command, data, words):
    if data is not None:
        (tmp_path / "bad.py").write_bytes(data)
    assert_bad_input(tileport(command, tmp_path / "bad.py"), words)


def test_bad_targets_get_one_message(folder):
    source = folder / "original.py"
    assert_bad_input(tileport("convert", folder.parent), "original.py or block_ptr.py")
    assert_bad_input(tileport("convert", folder, "--kernel", "absent"), "rms_norm_kernel")
    assert_bad_input(tileport("convert", source, "--out", folder / "absent" / "port.py"), "cannot write")
    assert_bad_input(tileport("convert", source, "--out", source, "--force"), "the source itself")
    (folder / NOTES).write_text("# Notes\n")
    (folder / NOTES).chmod(0o444)
    assert_bad_input(tileport("convert", folder), "read-only")
    assert sorted(contents(folder)) == [NOTES, "original.py"]


def test_scan_agrees_with_convert(tmp_path):
    done = tileport("scan", CASES, "--json")
    report = json.loads(done.output)
    assert done.exit_code == 1 and report["schema"] == 1 and len(report["kernels"]) == len([*CASES.glob("*.py")])
    for kernel in report["kernels"]:
        assert {"file", "line", "name", "portable", "accesses", "requires"} <= set(kernel)
        converted = tileport("convert", kernel["file"], "--kernel", kernel["name"], "--json")
        assert json.loads(converted.output)["converted"] == kernel["portable"] == (converted.exit_code == 0)
        assert kernel["portable"] == all(access["portable"] for access in kernel["accesses"])


def test_scan_goes_on_past_a_bad_file_and_skips_what_git_ignores(tmp_path):
    (tmp_path / ".gitignore").write_text("built/\n")
    (tmp_path / "built").mkdir()
    for name in ("good.py", "built/copy.py"):
        (tmp_path / name).write_text(COPY)
    (tmp_path / "bad.py").write_text("@triton.jit\ndef broken(:\n")
    done = tileport("scan", tmp_path, "--brief")
    assert done.exit_code == 2
    assert "1 of 1 kernels are portable" in done.output and "bad.py:2:12: syntax error" in done.output


def test_neither_torch_nor_triton_nor_the_users_code_runs(folder):
    with (folder / "original.py").open("a") as source:
        source.write("\nraise SystemExit('the source ran')\n")
    script = (
        "import sys; sys.modules.update(torch=None, triton=None, numpy=None); from tileport.cli import main\n"
        "for command in ('scan', 'convert'): main([command, sys.argv[1]], standalone_mode=False)"
    )
    done = run_python("-c", script, folder)
    assert done.returncode == 0, done.stderr
    assert (folder / PORT).exists()


def test_the_port_does_not_depend_on_hash_order():
    source = ROOT / "tests" / "convert" / "data" / "control.py"
    ports = {run_python("-m", "tileport", "convert", source, env={"PYTHONHASHSEED": seed}).stdout for seed in "12"}
    assert len(ports) == 1 and "make_tensor_descriptor" in ports.pop()
