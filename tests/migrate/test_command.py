import os
import stat
import subprocess

import pytest

from tests.migrate.support import COPY, HEADER, kernel, migrate, report, write
from tests.support import run_python


def test_check_and_diff_write_nothing_and_the_patch_is_the_change(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patched, migrated = (write(tmp_path / name, COPY.rstrip()) for name in ("a.py", "b.py"))
    before = patched.read_bytes()
    assert migrate("a.py", "--check").exit_code == 1
    diff = migrate("a.py", "--diff")
    assert (diff.exit_code, patched.read_bytes()) == (0, before)
    subprocess.run(["git", "apply", "-p0"], input=diff.stdout_bytes, check=True)
    assert migrate("b.py").stdout == "1 of 1 file changed: 1 block pointer in 1 kernel\n"
    assert patched.read_bytes() == migrated.read_bytes() != before
    assert migrate("b.py", "--check").exit_code == 0


def test_a_second_run_does_not_touch_the_file(tmp_path):
    migrate(path := write(tmp_path / "k.py", COPY))
    before = path.stat()
    assert report(path)["files"] == []
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.replace("\n", "\r\n", 3).replace("# end\n", "# end\r\n").encode(),
        lambda text: text.replace("\n\n\n", "\n\f\n\n").rstrip().encode(),
    ],
)
def test_a_file_keeps_the_form_that_it_was_saved_in(save, tmp_path):
    text = HEADER + COPY.replace("    p_x =", '    tl.static_print("é")  # é\n    p_x =') + "\n\nlast = 1  # end\n"
    plain, odd = tmp_path / "plain.py", tmp_path / "odd.py"
    plain.write_bytes(text.encode())
    odd.write_bytes(save(text))
    assert migrate(tmp_path).exit_code == 0
    assert "make_block_ptr" not in plain.read_bytes().decode()
    assert odd.read_bytes() == save(plain.read_bytes().decode())


def test_a_write_keeps_the_mode_and_the_symlink(tmp_path):
    (real := write(tmp_path / "real.py", COPY)).chmod(0o751)
    (link := tmp_path / "link.py").symlink_to(real)
    assert migrate(link).exit_code == 0
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o751
    assert "make_block_ptr" not in real.read_text()
    assert sorted(os.listdir(tmp_path)) == ["link.py", "real.py"]


def test_bad_files_are_named_and_skipped_by_parallel_workers(tmp_path):
    good = [write(tmp_path / f"good{number}.py", COPY) for number in range(30)]
    (tmp_path / "syntax.py").write_text("def broken(:\n")
    (tmp_path / "bytes.py").write_bytes(b"x = '\xff'\n")
    (locked := write(tmp_path / "locked.py", COPY)).chmod(0o444)
    result = migrate(tmp_path)
    assert result.exit_code == 2
    assert all(name in result.stderr for name in ("syntax.py:1", "bytes.py", "locked.py"))
    assert "30 of 33 files changed" in result.stdout and "3 files skipped" in result.stdout
    assert "make_block_ptr" in locked.read_text() and not any("make_block_ptr" in path.read_text() for path in good)


def test_a_missing_path_stops_everything(tmp_path):
    path = write(tmp_path / "k.py", COPY)
    assert "no such file" in report(path, tmp_path / "missing")["error"]
    assert "make_block_ptr" in path.read_text()


def test_gitignore_and_settings_are_respected(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("build/\n")
    (tmp_path / "pyproject.toml").write_text('[tool.tileport]\nversion = 1\nexclude = ["lib/vendor", "*_old.py"]\n')
    for name in ("lib/build/k.py", "lib/vendor/k.py", "lib/k_old.py", "lib/k.py"):
        write(tmp_path / name, COPY)
    found = report(tmp_path / "lib", tmp_path / "lib/k_old.py")["files"]
    assert [file["file"] for file in found] == [str(tmp_path / "lib/k.py")]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("version = 2", "reads version 1"),
        ("exlude = []", "tool.tileport.exlude: unknown setting; did you mean exclude?"),
        ('exclude = "a"', 'exclude: expected an array, found "a"'),
        ("exclude = [", "not valid TOML"),
    ],
)
def test_bad_settings_stop_everything(table, message, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f"[tool.tileport]\n{table}\n")
    result = migrate(path := write(tmp_path / "k.py", COPY))
    assert result.exit_code == 2 and message in result.stderr
    assert "make_block_ptr" in path.read_text()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("['M', 'X', 'N']", "['M', 'N']"),
        ('("X", "M")', '("M",)'),
        ("['X', 'Y',]", "[]"),
        ("[\n    'X',\n    'M',  # rows\n    'Y',\n]", "[\n    'M',  # rows\n]"),
        ("[\n    'M', 'X',\n    'Y', 'N'\n]", "[\n    'M',\n    'N'\n]"),
    ],
)
def test_autotune_keys_that_are_no_argument_are_removed(before, after, tmp_path):
    path = write(tmp_path / "k.py", f"@triton.autotune(configs=[], key={before})\n" + kernel("pass"))
    assert migrate(path).exit_code == 0
    assert path.read_text() == f"{HEADER}@triton.autotune(configs=[], key={after})\n{kernel('pass')}"


@pytest.mark.parametrize(
    "decorator",
    ["triton.autotune([], key=KEYS)", "triton.autotune([], ['M'], restore_value=['X'])", "my_tuner(key=['X'])"],
)
def test_other_unknown_names_are_reported(decorator, tmp_path):
    result = report(write(tmp_path / "k.py", "KEYS = ['M', 'X']\n", f"@{decorator}\n" + kernel("pass")))
    assert ([diagnostic["code"] for diagnostic in result["diagnostics"]], result["files"]) == (["TP305"], [])


def test_block_pointers_out_of_reach_are_reported_unless_ignored(tmp_path):
    path = write(
        tmp_path / "k.py",
        'def emit(name):\n    """Calls tl.make_block_ptr(...)."""\n    yield f"{name} = tl.make_block_ptr(x)"\n',
        'TEMPLATE = """\npass\ntl.load(p, boundary_check=(0,))\n"""\nTABLE = [tl.make_block_ptr]  # tl.advance(p)\n',
    )
    assert [(d["code"], d["line"]) for d in report(path)["diagnostics"]] == [("TP304", n) for n in (7, 12, 14)]
    assert migrate(path).exit_code == 1
    (tmp_path / "pyproject.toml").write_text('[tool.tileport]\nignore = ["TP304"]\n')
    assert migrate(path).exit_code == 0


@pytest.mark.parametrize("target", ["pointers", "descriptors"])
def test_it_needs_neither_torch_nor_triton_and_runs_no_code(target, tmp_path):
    path = write(tmp_path / "k.py", "raise SystemExit(7)\n", COPY)
    script = (
        "import sys; sys.modules.update(torch=None, triton=None, numpy=None); from tileport.cli import main; main()"
    )
    assert run_python("-c", script, "migrate", path, "--to", target).returncode == 0
    assert "make_block_ptr" not in path.read_text()
