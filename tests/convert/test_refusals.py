import re

import pytest

from tests.convert.support import IMPORTS, attempt, kernel_text, port, tileport
from tests.support import CASES
from tileport.diagnostics.rules import catalogue

TILE = "at = tl.arange(0, B)\n"
# The access at fault is on the line that ends in `# here`.
REFUSED = {
    "three-wide rows": (
        "TP101",
        "tl.store(y_ptr + at[:, None] * 3 + tl.arange(0, 4), 0.0, tl.arange(0, 4) < 3)  # here",
    ),
    "squared index": ("TP102", "tl.store(y_ptr + at, tl.load(x_ptr + at * at))  # here"),
    "rows times columns": ("TP102", "x = tl.load(x_ptr + at[:, None] * at[None, :])  # here"),
    "multiplicative hash": ("TP102", "key = tl.load(x_ptr + at)\nx = tl.load(y_ptr + (key * 31 + 7) % N)  # here"),
    "hash behind a cast": ("TP102", "key = tl.load(x_ptr + at)\nx = tl.load(y_ptr + (key ^ 5).to(tl.int16))  # here"),
    "swizzle": ("TP102", "x = tl.load(x_ptr + at[:, None] * ld + (at[None, :] ^ at[:, None]))  # here"),
    "a base for each lane": (
        "TP103",
        "tl.store(y_ptr + at, tl.load(tl.where(at < N, x_ptr + at, y_ptr + at)))  # here",
    ),
    "atomic result": ("TP104", "tl.store(y_ptr, tl.atomic_add(x_ptr, 1))  # here"),
    "exchange": ("TP105", "tl.atomic_xchg(x_ptr + at, at)  # here"),
    "fp32 max": ("TP105", "tl.atomic_max(y_ptr + at, tl.load(x_ptr + at).to(tl.float32))  # here"),
    "loaded stride": ("TP106", "step = tl.load(y_ptr)\nx = tl.load(x_ptr + at[:, None] * step + at[None, :])  # here"),
    "volatile": ("TP107", "x = tl.load(x_ptr, volatile=True)  # here"),
    "release": ("TP107", 'tl.atomic_add(x_ptr, 1, sem="release")  # here'),
    "joined pointers": ("TP201", "x = tl.load(tl.join(x_ptr + at, y_ptr + at))  # here"),
    "while inside for": (
        "TP203",
        "for i in range(M):\n    while i < N:\n        tl.store(y_ptr, i)  # here\n        i += 1",
    ),
    "unknown helper": ("TP202", "tl.store(y_ptr, 0)\nelsewhere.read(x_ptr + at)  # here"),
    "assembly": (
        "TP202",
        'tl.store(y_ptr, 0)\nx = tl.inline_asm_elementwise("ld.f32 $0, [$1];", "=r,l", [x_ptr], tl.float32)  # here',
    ),
    "comprehension": ("TP202", "xs = [tl.load(x_ptr + i) for i in (0, 1)]  # here"),
    "own descriptor": (
        "TP206",
        "d = tl.make_tensor_descriptor(x_ptr, [N], [1], [B])  # here\ntl.store(y_ptr + at, d.load([0]))",
    ),
}


def marked_line(text):
    return next(number for number, line in enumerate(text.split("\n"), 1) if line.endswith("# here"))


@pytest.mark.parametrize("name", REFUSED)
def test_refused_with_its_code_at_its_line(name):
    code, body = REFUSED[name]
    text = kernel_text(TILE + body, before="import elsewhere")
    result = attempt(text)
    assert [(refusal.rule.code, refusal.location.line) for refusal in result.refusals] == [(code, marked_line(text))]
    assert not result.text


@pytest.mark.parametrize(
    ("case", "code", "access"),
    [
        ("wall_atomic_old_value", "TP104", "tl.atomic_add(counter_ptr + offs, amount, mask=live)"),
        ("wall_hash_index", "TP102", "tl.load(table_ptr + bucket, mask=live, other=0.0)"),
        ("wall_pointer_table", "TP103", "tl.load(bases[:, None] + cols[None, :], mask=live, other=0.0)"),
    ],
)
def test_a_wall_marks_the_access_and_writes_nothing(tmp_path, case, code, access):
    source = CASES / f"{case}.py"
    number, line = next(item for item in enumerate(source.read_text().split("\n"), 1) if access in item[1])
    done = tileport("convert", source, "--out", tmp_path / "port.py")
    assert done.exit_code == 1
    assert not list(tmp_path.iterdir())
    heading, quoted, marks, reason, remedy = done.output.split("\n")[:5]
    assert heading.startswith(f"{source}:{number}:{line.index(access) + 1}: {code} ")
    assert quoted[marks.index("^") :][: marks.count("^")] == access
    assert "reason: " in reason and catalogue()[code].remedy in remedy


def test_a_loaded_stride_is_trusted_only_on_request():
    text = kernel_text(TILE + REFUSED["loaded stride"][1] + "\ntl.store(y_ptr + 4 + at, tl.sum(x, 0))")
    assert "[step, 1]" in port(text, assume_aligned=True)


def test_a_refusal_in_a_helper_points_into_the_helper():
    helper = "@triton.jit\ndef ticket(ptr):\n    return tl.atomic_add(ptr, 1)  # here\n"
    text = kernel_text("tl.store(y_ptr, ticket(x_ptr))", before=helper)
    assert attempt(text).refusals[0].location.line == marked_line(text)


def test_an_unsigned_extent_that_may_wrap_is_refused():
    body = "tl.store(tl.make_block_ptr(y_ptr, ({},), (1,), (0,), (B,), (0,)), 0.0, boundary_check=(0,))"
    wraps, plain = (kernel_text(body.format(end), "y_ptr, N: tl.uint64, B: tl.constexpr") for end in ("N - 2", "N"))
    assert "unsigned" in attempt(wraps).refusals[0].message
    assert not attempt(plain).refusals


def test_recursion_is_refused():
    text = kernel_text(
        "again(x_ptr)", before="@triton.jit\ndef again(ptr):\n    tl.store(ptr, 0)\n    again(ptr + 1)\n"
    )
    assert attempt(text).refusals[0].rule.code == "TP207"


def test_a_closure_is_refused():
    text = IMPORTS + "def build(v):\n    @triton.jit\n    def k(p):\n        tl.store(p, v)\n"
    assert attempt(text).refusals[0].rule.code == "TP205"
    assert not attempt(text.replace("(p, v)", "(p, 1)")).refusals


def test_a_redefined_builtin_is_left_behind_or_refused():
    body, before = "at = tl.arange(0, B)\ntl.store(y_ptr + at, {}, (at < N) & (at < M))", "def min(x):\n    return x"
    assert "def min(" not in attempt(kernel_text(body.format("0"), before=before)).text
    star = "from triton.language import *"
    assert attempt(kernel_text(body.format("max(at)"), before=star)).refusals[0].rule.code == "TP205"


def test_an_internal_error_names_the_kernel_and_spares_the_others(tmp_path, monkeypatch):
    from tileport.port import driver as porting

    real = porting.trace_kernel
    monkeypatch.setattr(porting, "trace_kernel", lambda one, *rest: 1 // 0 if one.name == "bad" else real(one, *rest))
    source = tmp_path / "two.py"
    source.write_text(kernel_text("tl.store(y_ptr, 0)", before="@triton.jit\ndef bad(p):\n    tl.store(p, 0)\n"))
    lines = tileport("scan", source, "--brief").output.split("\n")
    assert lines[0].endswith("bad: refused (TP299)") and lines[1].endswith("sample_kernel: portable")


def test_every_rule_is_explained():
    listed = re.findall(r"^TP\d+", tileport("rule").output, re.MULTILINE)
    assert listed == list(catalogue())
    for code in listed:
        assert catalogue()[code].title in tileport("rule", code.lower()).output
    assert tileport("rule", "TP000").exit_code == 2


def test_an_unknown_function_in_an_address_is_named():
    (refusal,) = attempt(kernel_text("tl.store(y_ptr + tl.novel(tl.arange(0, B)), 1.0)")).refusals
    assert "`novel` is not a function that tileport knows" in refusal.message
