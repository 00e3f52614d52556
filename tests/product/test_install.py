"""Installed as a user would, outside the checkout and without torch, tileport works."""

import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

import tileport
from tests.support import ROOT


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, whatever state the checkout is in."""
    copy = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), (*author, "commit", "--no-verify", "-m", "Copy")):
        run("git", *command, cwd=copy)
    return copy


def built_wheel(repository, folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=repository)
    (wheel,) = folder.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    sources = [path.relative_to(repository / "src") for path in (repository / "src").rglob("*") if path.is_file()]
    assert {path.as_posix() for path in sources} <= set(names) and "tileport/py.typed" in names
    assert any(name.endswith("licenses/LICENSE") for name in names)
    return wheel


@pytest.mark.parametrize(
    "origin", [built_wheel, lambda repository, _: f"git+{repository.as_uri()}"], ids=["wheel", "git"]
)
def test_an_installation_converts_a_kernel(origin, repository, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "venv", symlinks=True)
    python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/tileport"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", origin(repository, tmp_path))
    example, folder = ROOT / "kernels" / "rms_norm", tmp_path / "kernels" / "rms_norm"
    folder.mkdir(parents=True)
    shutil.copy(example / "original.py", folder)

    assert run(command, "--version") == f"tileport, version {tileport.__version__}\n"
    run(command, "convert", "kernels/rms_norm", cwd=tmp_path)
    run(command, "check", "kernels", cwd=tmp_path)
    assert "def _rms_norm_kernel_td(" in (folder / "tensor_descriptor.py").read_text()
    # The list of commands imports each of them.
    assert "verify" in run(command, "--help")
    script = "import importlib.util as u, tileport; print(tileport.__file__, *map(u.find_spec, ('torch', 'triton')))"
    file, *heavy = run(python, "-c", script, cwd=tmp_path).split()
    assert file.startswith(str(tmp_path)) and heavy == ["None", "None"]
