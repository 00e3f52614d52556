"""Files as they are really saved give the same result as clean ones, and keep their form."""

import functools
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.convert.support import tileport
from tests.product.saved_forms import ENCODINGS, LAYOUTS, with_accents, with_inner_comments
from tests.product.support import kernel, program, report, write
from tests.support import ROOT, run_tileport
from tileport.source.files import decode

FORMS = ENCODINGS | LAYOUTS
SAMPLE = '''\
import triton
import triton.language as tl


@triton.jit
def halve(é):
    return é * 0.5


@triton.jit
def sums(x, y, extra, M, N, H, BM: tl.constexpr, BN: tl.constexpr):
    """Adds up the blocks of some rows."""
    größe = M - 1
    i_m = tl.program_id(0)
    x += (tl.program_id(1) * H + tl.program_id(2)) * M * N
    p_x = tl.make_block_ptr(x, (größe, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    p_extra = tl.make_block_ptr(extra, (M, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0)) if extra is not None else None
    total = tl.zeros([BM, BN], tl.float32)
    for _ in range(0, N, BN):
        total += tl.load(p_x, boundary_check=(0, 1))
        p_x = tl.advance(p_x, (0, BN))
    if extra is not None:
        total += tl.load(p_extra, boundary_check=(0, 1))
    p_y = tl.make_block_ptr(y, (größe, N), (N, 1), (i_m * BM, 0), (BM, BN), (1, 0))
    tl.store(p_y, halve(total).to(p_y.dtype.element_ty), boundary_check=(0, 1))


LAST = 1
'''
TEXTS = {
    "convert": SAMPLE,
    "pointers": SAMPLE,
    "descriptors": SAMPLE,
    "fuse": (ROOT / "tests/fuse/data/summed.py").read_text(encoding="utf-8"),
}


@functools.cache
def result(job, data):
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, "my kernels", "é one.py"), Path(scratch, "out put.py")
        source.parent.mkdir()
        source.write_bytes(data)
        done = tileport("migrate", source, "--to", job) if job in ("pointers", "descriptors") else None
        if done is None:
            done = tileport(job, source, "--out", out)
            assert source.read_bytes() == data
            assert tileport(job, source, "--out", out).exit_code == 0  # its stamp holds
        assert done.exit_code == 0, done.output
        return re.sub(rb"# Original: [^\r\n]*", b"#", (out if out.exists() else source).read_bytes())


def unstamped(data):
    return re.sub(rb"\s*# tileport: format=.*|\s+\Z", b"", data, flags=re.DOTALL)


@pytest.mark.parametrize("job", TEXTS)
@pytest.mark.parametrize("form", FORMS)
def test_the_result_is_the_same_program(job, form):
    text = TEXTS[job]
    assert FORMS[form](text) != text.encode() or job == "fuse"
    assert program(result(job, FORMS[form](text))) == program(result(job, text.encode()))


@pytest.mark.parametrize("job", ["pointers", "descriptors", "fuse"])
@pytest.mark.parametrize("form", ENCODINGS)
def test_a_rewritten_file_keeps_its_encoding(job, form):
    text, save = with_accents(TEXTS[job]), ENCODINGS[form]
    saved, clean = result(job, save(text)), result(job, text.encode())
    assert unstamped(saved) == unstamped(save(clean.decode()))
    assert job == "fuse" or saved.endswith(save(text)[-12:])


@pytest.mark.parametrize("form", ENCODINGS)
def test_a_port_is_utf8_with_the_line_endings_of_its_source(form):
    ending = {"CRLF": b"\r\n", "CR": b"\r"}.get(form, b"\n")
    saved, clean = (unstamped(result("convert", data)) for data in (ENCODINGS[form](SAMPLE), SAMPLE.encode()))
    assert saved == clean.replace(b"\n", ending)


@pytest.mark.parametrize("job", TEXTS)
@pytest.mark.parametrize(("form", "unit"), [("tabs", "\t"), ("two spaces", "  ")])
def test_new_code_takes_the_indentation_of_the_file(job, form, unit):
    source = decode("result.py", result(job, LAYOUTS[form](TEXTS[job])))
    bodies = [statement.body[0] for statement in source.tree.body if hasattr(statement, "decorator_list")]
    assert {source.line_prefix(body) for body in bodies} == {unit}


@pytest.mark.parametrize("job", ["pointers", "descriptors", "fuse"])
@pytest.mark.parametrize("form", ["mixed endings", "form feeds before statements"])
def test_untouched_lines_keep_their_own_bytes(job, form):
    data = LAYOUTS[form](TEXTS[job])
    kept = [line for line in data.splitlines(keepends=True) if b"import triton" in line or b"LAST" in line]
    assert kept and set(kept) <= set(result(job, data).splitlines(keepends=True))


@pytest.mark.parametrize("job", ["convert", "pointers", "descriptors"])
def test_comments_inside_a_rewritten_access_stay(job):
    text = SAMPLE.replace("tl.load(p_x, ", "tl.load(\n            p_x,  # the block\n            ")
    text = text.replace("halve(total).to(", "  # the target\n        halve(total).to(  # the type\n")
    rewritten = result(job, text.encode())
    assert [rewritten.count(comment) for comment in (b"# the block", b"# the target", b"# the type")] == [1, 1, 1]


def test_migrating_to_pointers_loses_no_comment():
    text = with_inner_comments(SAMPLE)
    assert result("pointers", text.encode()).count(b"# inner") == text.count("# inner")


@pytest.mark.parametrize("form", FORMS)
def test_check_finds_the_same(form, tmp_path):
    text = (ROOT / "tests/check/data/ordering.py").read_text(encoding="utf-8")
    (tmp_path / "clean.py").write_text(text, encoding="utf-8")
    (tmp_path / "saved.py").write_bytes(FORMS[form](text))
    clean, saved = (report("check", tmp_path / name)["diagnostics"] for name in ("clean.py", "saved.py"))
    assert clean and [found["code"] for found in saved] == [found["code"] for found in clean]


def test_links_to_a_source_a_port_and_its_notes_stay_links(tmp_path):
    real, folder = tmp_path / "elsewhere", tmp_path / "my kernels" / "copy"
    write(real / "original.py", kernel())
    (real / "conversion-notes.md").write_text("# Notes\n")
    folder.mkdir(parents=True)
    for name in ("original.py", "conversion-notes.md", "tensor_descriptor.py"):
        (folder / name).symlink_to(real / name)
    assert tileport("convert", folder).exit_code == tileport("check", folder / "tensor_descriptor.py").exit_code == 0
    assert all(path.is_symlink() for path in folder.iterdir())
    assert "def _copy_kernel_td(" in (real / "tensor_descriptor.py").read_text()
    assert "## Tensor-descriptor conversion" in (real / "conversion-notes.md").read_text()


def test_a_file_that_two_paths_reach_is_migrated_once_and_a_loop_of_links_ends(tmp_path):
    (tmp_path / "link.py").symlink_to(write(tmp_path / "real.py", kernel()))
    (tmp_path / "again").symlink_to(tmp_path)
    assert tileport("migrate", tmp_path).stdout == "1 of 1 file changed: 2 block pointers in 1 kernel\n"


@pytest.mark.parametrize("tool", ["git apply -p0", "patch -p0 --binary --batch"])
def test_a_patch_applies_to_a_path_with_spaces(tool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(source := Path("my kernels", "é one.py")).write_bytes(ENCODINGS["CRLF"](SAMPLE))
    subprocess.run(tool.split(), input=tileport("migrate", ".", "--diff").stdout_bytes, check=True, capture_output=True)
    assert source.read_bytes() == result("pointers", ENCODINGS["CRLF"](SAMPLE))


def test_a_helper_is_followed_between_files_in_different_encodings(tmp_path):
    helper = "\n@triton.jit\ndef µload(p):\n    return tl.load(p, boundary_check=(0,))\n"
    write(tmp_path / "shared.py", helper, kernel("user", "v += µload(p)"))
    caller = write(tmp_path / "k.py", "from shared import µload\n", kernel(middle="v += µload \\\n(p)"))
    caller.write_bytes(ENCODINGS["Latin-1"](caller.read_text(encoding="utf-8")))
    assert tileport("migrate", tmp_path).stdout == "2 of 2 files changed: 4 block pointers in 3 kernels\n"


def test_new_code_fits_any_encoding(tmp_path):
    (source := write(tmp_path / "k.py", kernel())).write_text("# coding: ascii\n" + source.read_text())
    assert tileport("migrate", source, "--to", "descriptors", "--host").exit_code == 0
    assert b"_hosted(" in source.read_bytes()


@pytest.mark.parametrize("form", [form for form in ENCODINGS if form != "Latin-1"])
def test_notes_keep_their_form(form, tmp_path):
    before = "# Café\n\n## Tensor-descriptor conversion\n\n- stale\n\n## Theirs\n\n-\té \f\n"
    notes = write(tmp_path / "copy" / "original.py", kernel()).with_name("conversion-notes.md")
    results = []
    for data in (before.encode(), ENCODINGS[form](before)):
        notes.write_bytes(data)
        assert tileport("convert", notes.parent).exit_code == 0
        assert report("check", notes.with_name("tensor_descriptor.py"))["diagnostics"] == []
        results.append(notes.read_bytes())
    assert results[1] == ENCODINGS[form](results[0].decode()) and b"stale" not in results[1]


SETTINGS = '[tool.tileport]\t# é\nexclude = [\n\t"café/",  # theirs\n]\n'


@pytest.mark.parametrize("save", [ENCODINGS["CRLF"], ENCODINGS["CR"], ENCODINGS["BOM"], lambda t: t.encode("utf-16")])
def test_settings_are_read_however_they_were_saved(save, tmp_path):
    (tmp_path / "pyproject.toml").write_bytes(save(SETTINGS))
    for name in ("café/theirs.py", "ours.py"):
        write(tmp_path / name, kernel())
    assert [Path(file["file"]).name for file in report("migrate", tmp_path)["files"]] == ["ours.py"]


def test_an_ascii_locale_changes_neither_a_port_nor_what_is_excluded(tmp_path):
    (tmp_path / "pyproject.toml").write_text(SETTINGS, encoding="utf-8")
    (source := write(tmp_path / "café" / "k.py")).write_text(SAMPLE, encoding="utf-8")
    (tmp_path / "k.py").write_bytes(source.read_bytes())
    ascii_only = {"cwd": tmp_path, "env": {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}}
    assert "halve(é)" in run_tileport("convert", "k.py", **ascii_only).stdout
    assert run_tileport("migrate", ".", **ascii_only).stdout.startswith("1 of 1 file changed")


NEWER = [
    ((3, 11), "try:\n    pass\nexcept* OSError:\n    pass"),
    ((3, 12), "type Shape = tuple[int, ...]"),
    ((3, 12), "def first[T](items: list[T]): ..."),
    ((3, 12), 'name = f"{names["a"]}"'),
    ((3, 14), 'text = t"{name}"'),
    ((3, 14), "try:\n    pass\nexcept OSError, KeyError:\n    pass"),
]


@pytest.mark.parametrize("command", ["convert", "scan", "migrate", "check"])
@pytest.mark.parametrize(("version", "code"), [case for case in NEWER if case[0] > sys.version_info])
def test_newer_syntax_names_the_python_that_reads_it(command, version, code, tmp_path):
    error = report(command, write(tmp_path / "new.py", code, kernel()))["error"]
    assert "new.py:" in error and f"run tileport with Python {version[0]}.{version[1]} or later" in error


def test_a_helper_in_a_file_that_does_not_parse_gives_the_reason(tmp_path):
    write(tmp_path / "helpers.py", "@triton.jit\ndef fetch(p:\n")
    source = write(tmp_path / "k.py", "from helpers import fetch\n", kernel(middle="v += fetch(x)"))
    (refusal,) = report("convert", source)["diagnostics"]
    assert refusal["code"] == "TP202" and "helpers.py:4:10: syntax error" in refusal["message"]
