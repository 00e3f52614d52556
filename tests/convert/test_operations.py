"""The table of operations: it agrees with Triton, and the analysis goes by it."""

import json
import subprocess

import pytest

from tests.convert.support import DATA, attempt, kernel_text, pointer_calls, port
from tests.convert.test_mixtures import kernel
from tests.support import environment
from tileport.analysis.statements import trace_kernel
from tileport.descriptors.plan.model import Options
from tileport.diagnostics.rules import walls
from tileport.ir.dtypes import IntType
from tileport.port.driver import port_kernel
from tileport.port.policy import Placement, Policy
from tileport.source.operations import LANGUAGE, OPERATIONS, Operation

AT = "at = tl.program_id(0) * B + tl.arange(0, B)\n"
COPY = "tl.store(y_ptr + at, tl.load(x_ptr + at, at < N), at < N)\n"
TILE = """
rows, cols = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, B)
r, c = {}
tl.store(y_ptr + r * ld + c, tl.load(x_ptr + r * ld + c, (r < M) & (c < N)), (r < M) & (c < N))
"""


def value_of(expression):
    body = f"{AT}x = tl.load(x_ptr + at)\nresult = {expression}\ntl.store(y_ptr, result)"
    return trace_kernel(kernel(body)).accesses[-1].arguments["value"]


def refusal_of(body, before=""):
    (refusal,) = attempt(kernel_text(AT + body, before=before)).refusals
    return refusal


@pytest.mark.parametrize("triton", ["triton36", "triton39"])
def test_the_table_has_tritons_functions_and_their_parameters(triton):
    command = [environment(triton) / "bin" / "python", DATA / "triton_signatures.py"]
    version, functions, methods = json.loads(subprocess.check_output(command))
    assert {row.name: row.parameters(version) for row in LANGUAGE if row.is_function_in(version)} == functions
    assert {name: OPERATIONS[name].parameters(version)[1:] for name in methods} == {
        name: parameters[1:] for name, parameters in methods.items()
    }


def test_a_row_is_all_that_a_new_function_takes(monkeypatch):
    text = kernel_text(TILE.format("tl.with_axis(at=1, x=rows), tl.with_axis(cols, 0)"))
    assert attempt(text).refusals
    monkeypatch.setitem(OPERATIONS, "with_axis", Operation("with_axis", "x at", "unsqueeze"))
    assert "[B, B]" in port(text)


@pytest.mark.parametrize(
    "indices",
    [
        "tl.unsqueeze(rows, -1), tl.unsqueeze(dim=0, x=cols)",
        "tl.squeeze(rows[:, None, None], 1), tl.squeeze(cols[None, None, :], dim=-3)",
        "tl.ravel(rows[None, :])[:, None], tl.expand_dims(axis=0, input=cols)",
        "tl.broadcast(rows[:, None], cols[None, :])",
        "rows.reshape(B, 1), tl.trans(cols[:, None], 1, 0)",
        "tl.add(rows[:, None], 0), tl.mul(y=1, x=cols[None, :])",
    ],
)
def test_rearranged_indices_are_the_same_tile(indices):
    def addresses(body):
        return [access.arguments["pointer"].poly for access in trace_kernel(kernel(body)).accesses]

    assert addresses(TILE.format(indices)) == addresses(TILE.format("rows[:, None], cols[None, :]"))
    assert "[B, B]" in port(kernel_text(TILE.format(indices)))


@pytest.mark.parametrize(
    ("keywords", "positions"),
    [
        ("tl.cdiv(div=2, x=N)", "tl.cdiv(N, 2)"),
        ("N.cdiv(div=M)", "tl.cdiv(N, M)"),
        ("tl.minimum(y=M, x=N)", "min(N, M)"),
        ("tl.sub(y=M, x=N)", "N - M"),
        ("tl.multiple_of(values=16, input=N)", "N"),
        ("tl.arange(end=B, start=0)", "tl.arange(0, B)"),
    ],
)
def test_keywords_may_come_in_any_order(keywords, positions):
    assert value_of(keywords).poly == value_of(positions).poly


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ('tl.load(x_ptr + at, at < N, 0, ".ca", "evict_last")', "mask other cache_modifier eviction_policy"),
        ('tl.load(x_ptr + at, None, None, (), "", ".ca")', "boundary_check padding_option cache_modifier"),
        ('tl.store(x_ptr + at, 0, None, ".wb")', "value cache_modifier"),
        ("tl.atomic_add(mask=at < N, val=1, pointer=x_ptr + at)", "mask value"),
        ('tl.atomic_cas(x_ptr, 0, 1, "acquire")', "cmp value sem"),
    ],
)
def test_the_arguments_of_an_access_are_read_by_what_they_are(call, expected):
    (access,) = trace_kernel(kernel(AT + call)).accesses
    assert set(access.arguments) == {"pointer", *expected.split()}


@pytest.mark.parametrize(("written", "axes"), [("0", []), ("1", [1]), ("(0,)", [0]), ("None", []), ("B", [...])])
def test_boundary_check_is_read_as_triton_reads_it(written, axes):
    made = "p = tl.make_block_ptr(y_ptr, (M, N), (ld, 1), (0, 0), (B, B), (1, 0))\n"
    for call in (f"tl.store(p, 0.0, boundary_check={written})", f"tl.load(p, None, None, {written})"):
        assert trace_kernel(kernel(made + call)).accesses[0].checked_axes == axes


@pytest.mark.parametrize(
    "signal",
    [
        'tl.atomic_store(x_ptr, 1, sem="release")',
        'tl.atomic_store(x_ptr, 1, sem="relaxed")',
        "tl.atomic_poll(x_ptr, 1)",
        "flag = (x_ptr + 1).atomic_load()",
        'x = tl.load(x_ptr + at, at < N, 0, "", "", True)',
        'x = tl.load(x_ptr + at, at < N, 0, "", "", B)',
        'x = tl.load(x_ptr + at, at < N, 0, (), "", "", "", True)',
    ],
)
def test_a_signal_between_programs_is_a_wall_even_if_it_is_the_only_access(signal):
    assert refusal_of(signal).rule is walls.SYNCHRONISING


@pytest.mark.parametrize(
    ("before", "after", "stays_in_order"),
    [
        ("", 'tl.atomic_store(M, 1, sem="release")', True),
        ("", "tl.atomic_store(M, 1)", True),
        ("", 'tl.atomic_add(M, 1, sem="acq_rel")', True),
        ("tl.atomic_poll(M, 1)", "", True),
        ("flag = tl.atomic_load(M)", "", True),
        ('flag = tl.load(M, None, None, "", "", True)', "", True),
        ("held = tl.atomic_cas(M, 0, 1)", "", True),
        ("", "tl.atomic_poll(M, 1)", False),
        ("", 'tl.atomic_store(M, 1, sem="relaxed")', False),
    ],
)
def test_a_mixture_keeps_its_descriptors_in_order_with_a_signal(before, after, stays_in_order):
    places = {"x_ptr": Placement("device"), "y_ptr": Placement("device"), "M": Placement("pointer")}
    result = port_kernel(kernel(f"{AT}{before}\n{COPY}{after}"), Policy(Options(), places))
    assert any("in order" in refusal.message for refusal in result.refusals) == stays_in_order
    assert stays_in_order or pointer_calls(result.text) == [after.partition("(")[0]]


@pytest.mark.parametrize(
    "call",
    [
        "tl.prefetch(x_ptr + at)",
        "(x_ptr + at).prefetch()",
        "x = tl.extra.cuda.load_acquire(x_ptr)",
        "tl.prefetch(tl.where(at < M, x_ptr + at, y_ptr + at))",
        "tl.prefetch(tl.reshape(x_ptr + at, (2, B // 2)))",
        "x = [tl.prefetch(p) for p in (x_ptr, y_ptr)]",
        "x = tl.map_elementwise(fetch, x_ptr + at)",
        "x = tl.load(x_ptr + at, latency=2)",
    ],
)
def test_an_unknown_call_that_may_get_a_pointer_is_refused(call):
    refusal = refusal_of(f"{call}\n{COPY}", before="@triton.jit\ndef fetch(p):\n    return tl.load(p)\n")
    assert (refusal.rule.code, refusal.location.line) == ("TP202", 10)


def test_an_unknown_call_without_a_pointer_is_an_effect():
    body = f"{AT}unused = tl.tick(at)\n{COPY}"
    assert [name for name, _ in trace_kernel(kernel(body)).effects] == ["tick"]
    assert "tl.tick(at)" in port(kernel_text(body))
    assert not trace_kernel(kernel(f"{AT}bits = B.bit_length()\n{COPY}")).effects


@pytest.mark.parametrize(
    "expression",
    ["tl.exp(x)", "x.sqrt()", "tl.math.log(x)", "tl.rand(N, at)", "tl.sum(x / 2)", "tl.cumsum(at, dtype=tl.float32)"],
)
def test_a_sure_float_says_so(expression):
    assert value_of(expression).is_float


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("tl.sum(at < N)", IntType.UNSIGNED),
        ("tl.cumsum(at < N)", IntType.UNSIGNED),
        ("tl.sum(x.to(tl.uint8))", IntType.UNSIGNED),
        ("tl.sum(at, dtype=tl.int8)", IntType.DATA),
        ("tl.sum(at, dtype=x.dtype)", IntType.DATA),
        ("tl.sum(at)", IntType.INT32),
        ("tl.max(at.to(tl.int64))", IntType.INT64),
        ("tl.argmax(x, 0)", IntType.INT32),
        ("tl.abs(x)", IntType.DATA),
        ("tl.randint(N, at)", IntType.DATA),
    ],
)
def test_the_type_of_an_integer_result(expression, expected):
    value = value_of(expression)
    assert (value.type, value.is_float) == (expected, False)
