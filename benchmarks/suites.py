"""Libraries' own tests, unmodified and with no GPU, as the command of `verify` on what `migrate` rewrote.

python -m benchmarks.suites [LIBRARY...] [--budget SECONDS] [--to TARGET] [-- OPTIONS OF VERIFY]

The sources are downloaded to .corpus/suites, or to --cache, and never committed. Each run leaves its log there.
"""

import argparse
import collections
import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.corpus import CACHE

PYTEST = "-m pytest -q --tb=short -p no:cacheprovider"


@dataclass(frozen=True)
class Suite:
    source: str  # a release on PyPI, or a repository if its releases leave the tests out
    pin: str  # the SHA-256 of the source distribution, or the commit
    package: str
    command: str
    budget: int
    target: str = "pointers"
    needs: tuple[str, ...] = ()


SUITES = {
    "fla": Suite(
        "https://github.com/fla-org/flash-linear-attention",
        "ca910f88529565b28b6e16465258f2e239a02dc7",
        "fla",
        f"{PYTEST} tests/ops tests/modules",
        720,
        needs=("transformers==5.27.1",),
    ),
    "mlstm_kernels": Suite(
        "https://github.com/NX-AI/mlstm_kernels",
        "3e5f227e1aa0e445d2c2b7a6153e8050fe1617e1",
        "mlstm_kernels",
        f"{PYTEST} tests/torch",
        300,
    ),
    "conch": Suite(
        "conch-triton-kernels==1.3",
        "75c7b1342687b30d6b725edbce9e0deb24b55398a9f383af10e15b3cf667269c",
        "conch",
        f"{PYTEST} tests",
        240,
        "both",
    ),
    "jvp-flash-attention": Suite(
        "jvp-flash-attention==0.14.0",
        "3a082f2cfddf59d6174bf5a26aff9a86fe77becc52e8ac9121c7452803b596cb",
        "jvp_flash_attention",
        "tests/test_jvp_attention.py --no-benchmark-performance",
        150,
    ),
}


def pip(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def fetch(suite: Suite, folder: Path) -> None:
    """Into `source`, with what its tests import in `needs`."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as name:
        scratch, staged = Path(name), Path(name, "staged")
        staged.mkdir()
        if "==" in suite.source:
            pip("download", "--no-deps", "--no-binary", suite.source.partition("==")[0], "--dest", name, suite.source)
            (archive,) = scratch.glob("*.tar.gz")
            if hashlib.sha256(archive.read_bytes()).hexdigest() != suite.pin:
                raise RuntimeError(f"{archive.name} does not have the pinned hash")
            shutil.unpack_archive(archive, scratch)
            (scratch / archive.name.removesuffix(".tar.gz")).rename(staged / "source")
        else:
            subprocess.run(["git", "clone", "--quiet", "--no-checkout", suite.source, staged / "source"], check=True)
            subprocess.run(["git", "-C", staged / "source", "checkout", "--quiet", suite.pin], check=True)
            shutil.rmtree(staged / "source" / ".git")
        if suite.needs:
            pip("install", "--target", staged / "needs", *suite.needs)
        staged.rename(folder)


def measure(suite: Suite, folder: Path, options: list[str]) -> str:
    tileport = [sys.executable, "-m", "tileport"]
    paths = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), str(folder / "needs")]
    variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths)), "CUDA_VISIBLE_DEVICES": ""}
    with tempfile.TemporaryDirectory() as scratch, (folder / "log.txt").open("w") as log:
        checkout = shutil.copytree(folder / "source", Path(scratch, "checkout"))
        old = shutil.copytree(checkout / suite.package, Path(scratch, "old", Path(suite.package).name))
        # Nothing compiled in an earlier run may shorten this one.
        place = {
            "cwd": checkout,
            "env": os.environ | variables | {"TRITON_CACHE_DIR": f"{scratch}/triton"},
            "stderr": log,
        }
        subprocess.run([*tileport, "migrate", suite.package, "--to", suite.target], stdout=log, check=False, **place)
        verify = [*tileport, "verify", old, suite.package, "--as-cuda", "--device", "cpu", "--json", *options]
        start, before = time.time(), resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([*verify, "--", sys.executable, *suite.command.split()], stdout=subprocess.PIPE, **place)
        seconds, after = time.time() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    (folder / "report.json").write_bytes(done.stdout)
    report = json.loads(done.stdout)
    judged = [kernel for kernel in report["kernels"] if kernel["rewritten"]]
    missed = [kernel for kernel in report["unreached"] if kernel["rewritten"]]
    generated = sum(bool(kernel["generated"]) for kernel in judged)
    total, reached = len(judged) + len(missed), len(judged) - generated
    verdicts = collections.Counter(kernel["verdict"] for kernel in judged)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    launches, sampled = (sum(kernel[field] for kernel in judged) for field in ("launches", "sampled"))
    parts = [
        f"{reached} of {total} rewritten kernels reached ({reached / total:.0%}), and {generated} generated for",
        ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        f"{launches} launches, {sampled} sampled",
        f"{seconds:.0f} s, {cpu:.0f} s of CPU",
    ]
    if switched := [kernel["descriptor_launches"] for kernel in judged if kernel["descriptor_launches"] is not None]:
        parts.insert(3, f"{sum(switched)} launches of {sum(map(bool, switched))} kernels ran descriptors too")
    return "\n  ".join(["; ".join(parts), *report["problems"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", nargs="*", metavar="LIBRARY", help=", ".join(SUITES))
    parser.add_argument("--budget", type=int, help="in place of each library's own")
    parser.add_argument("--to", help="the target of `migrate`, likewise")
    parser.add_argument("--cache", type=Path, default=CACHE / "suites")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    given, options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if unknown := set(given.libraries) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()}")
    for name in given.libraries or SUITES:
        suite, folder = SUITES[name], given.cache.resolve() / name
        suite = replace(suite, target=given.to or suite.target)
        fetch(suite, folder)
        result = measure(suite, folder, ["--budget", str(given.budget or suite.budget), *options])
        print(f"{name}, to {suite.target}: {result}", flush=True)


if __name__ == "__main__":
    main()
