"""Ordinary kernels whose types, limits, views or effects a careless rewrite gets wrong. Each must get a right one."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.convert.support import DATA, convert, tileport
from tests.support import ROOT, environment, run_python

HARD = sorted((ROOT / "tests" / "data" / "hard").glob("*.py"))
ONLY_ON_A_CARD = {"exactly_2g_elements", "scatter_any_wins_many"}  # too many programs; a race, to the model
CONVERSIONS = {"device": [], "host": ["--host"]}
MIGRATIONS = {"pointers": [], "descriptors": ["--to", "descriptors"], "hosted": ["--to", "descriptors", "--host"]}


def rewrite(folder, cases, *arch):
    for way in CONVERSIONS | MIGRATIONS:
        (folder / way).mkdir()
    for case in cases:
        for way, options in CONVERSIONS.items():
            convert(case, folder / way / case.name, *arch, *options)
        for way, options in MIGRATIONS.items() if "make_block_ptr" in case.read_text() else ():
            done = tileport("migrate", shutil.copy(case, folder / way), *options)
            assert done.exit_code == 0, done.output


def unequal(folder, cases, env, **options):
    done = run_python(DATA / "compare_cases.py", folder, *cases, env=env, **options)
    assert done.returncode == 0, (cases, done.stderr)
    verdicts = json.loads(done.stdout)
    assert len(verdicts) >= 2 * len(cases)
    return {launch: verdict for launch, verdict in verdicts.items() if verdict != "equal"}


@pytest.mark.parametrize("arch", [[], ["--arch", "sm_90"]], ids=["any", "sm_90"])
def test_under_the_model(tmp_path, arch):
    cases = [case for case in HARD if case.stem not in ONLY_ON_A_CARD]
    rewrite(tmp_path, cases, *arch)
    assert not unequal(tmp_path, cases, {"TRITON_INTERPRET": "1"})


def test_where_triton_39_has_other_types(tmp_path):
    cases = [case for case in HARD if case.stem in ("clamped_byte_wraps", "numbers_into_bools")]
    rewrite(tmp_path, cases)
    assert not unequal(tmp_path, cases, {"TRITON_INTERPRET": "1"}, python=environment("triton39") / "bin" / "python")


@pytest.mark.gpu
def test_on_the_card(tmp_path):
    """Each in a process of its own, since a crash loses the context."""
    rewrite(tmp_path, HARD, "--arch", "sm_90")
    with ThreadPoolExecutor(10) as pool:
        found = pool.map(lambda case: unequal(tmp_path, [case], {}), HARD)
    assert not {launch: verdict for verdicts in found for launch, verdict in verdicts.items()}
