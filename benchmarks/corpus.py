"""The public kernel libraries that tests and benchmarks run on. Their code is downloaded, never committed.

`python -m benchmarks.corpus [PACKAGE...]` fetches them ahead of time.
"""

import csv
import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

_HERE = Path(__file__).resolve().parent
CACHE = _HERE.parent / ".corpus"

with (_HERE / "corpus.tsv").open(newline="") as _table:
    LIBRARIES = {row["package"]: row for row in csv.DictReader(_table, delimiter="\t")}


def fetch(package: str) -> Path:
    """The folder that holds the package's Python files, ready for `sys.path`."""
    folder = CACHE / package
    if folder.is_dir():
        return folder
    library = LIBRARIES[package]
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        tag = library["wheel"].removesuffix(".whl").rpartition("-")[2]
        platform = [f"--platform={tag}", "--python-version=3.11"]
        subprocess.run([*pip, *platform, "--dest", scratch, f"{package}=={library['version']}"], check=True)
        wheel = Path(scratch, library["wheel"])
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != library["sha256"]:
            raise RuntimeError(f"{wheel.name} does not have the hash in corpus.tsv")
        unpacked = Path(scratch, "unpacked")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(unpacked, [name for name in archive.namelist() if name.endswith((".py", ".yaml"))])
        try:
            unpacked.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another process fetched it first
                raise
    return folder


if __name__ == "__main__":
    for name in sys.argv[1:] or LIBRARIES:
        print(fetch(name))
