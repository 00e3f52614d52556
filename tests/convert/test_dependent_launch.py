"""Kernels with `gdc_wait` and `gdc_launch_dependents`: nothing moves across either, and no descriptor comes first."""

import re

import pytest

from tests.convert.support import attempt, kernel_text, port

PARAMETERS = "w, rows, x, y, n, B: tl.constexpr, PDL: tl.constexpr, FIRST: tl.constexpr"
WAIT, LAUNCH = "tl.extra.cuda.gdc_wait()", "tl.extra.cuda.gdc_launch_dependents()"
PREFETCH = f"""
o = tl.arange(0, B)
weight = tl.load(w + o)
if PDL:
    {WAIT}
v = tl.load(x + tl.load(rows) * B + o) * weight
if PDL:
    {LAUNCH}
tl.store(y + o, v)
"""


def events(body, **options):
    """The calls and compile-time tests of the ported kernel, in order."""
    text = port(kernel_text(body, PARAMETERS), **options).split("\n\n\n")[0].split('"""')[-1]
    found = re.findall(r"gdc_(wait|launch)|(make)_\w+descriptor|(load|store(?!d))\w*\(|if ((?:not )?[A-Z]{3}.*):", text)
    return " ".join("".join(groups) for groups in found)


def test_an_access_before_the_wait_gets_a_wait_of_its_own():
    assert events(PREFETCH) == "PDL wait make load PDL wait load make load PDL launch make store"


def test_host_descriptors_need_none():
    body = PREFETCH.replace("tl.load(rows) * B", "B")
    assert events(body, host=True) == "load PDL wait load PDL launch store"


def test_a_kernel_that_waits_first_gets_no_other():
    body = f"o = tl.arange(0, B)\nif PDL:\n    {WAIT}\n    {LAUNCH}\nv = tl.load(x + o)\ntl.store(y + o, v)"
    assert events(body) == "PDL wait launch make make load store"


@pytest.mark.parametrize(
    ("calls", "start"),
    [
        (f"if PDL and FIRST:\n    {LAUNCH}\nif PDL and not FIRST:\n    {WAIT}", "PDL wait PDL and FIRST launch"),
        (f"if n > 0:\n    {WAIT}", "wait wait make"),
        (f"for i in range(n):\n    {WAIT}", "wait "),
        ('tl.inline_asm_elementwise("griddepcontrol.launch_dependents;", "=r", [], tl.int32, False, 1)', "wait make"),
    ],
    ids=["one arm only launches", "some programs wait", "in a loop", "in assembly"],
)
def test_every_path_waits_before_it_builds_a_descriptor(calls, start):
    assert events(f"{calls}\no = tl.arange(0, B)\ntl.store(y + o, tl.load(x + o))").startswith(start)


def test_a_pipelined_loop_cannot_load_ahead_of_its_wait():
    body = f"""
o = tl.arange(0, B)
total = tl.zeros([B], tl.float32)
for k in tl.range(0, n, num_stages=3):
    if PDL:
        {WAIT}
    total += tl.load(x + k * B + o)
tl.store(y + o, total)
"""
    assert events(body, host=True) == "PDL wait PDL wait load store"


def test_a_wait_that_may_not_compile_is_not_added():
    body = PREFETCH.replace("if PDL", "if tl.target_info.cuda_capability_geq(9, 0)")
    assert [refusal.rule.code for refusal in attempt(kernel_text(body, PARAMETERS)).refusals] == ["TP107"]
