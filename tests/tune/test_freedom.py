"""Which blocks `--blocks` may change, and which kernels `--persistent` may put in a loop."""

import contextlib
import textwrap

import pytest

from tests.support import ROOT
from tileport.harness.recording import RecordedLaunch
from tileport.source.kernels import find_kernels
from tileport.source.modules import Project
from tileport.tune.in_place.decorators import Decorators
from tileport.tune.in_place.freedom import find_freedom, trace_with
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.reruns import check_can_be_rerun
from tileport.tune.in_place.rewriting import Edit, merged, rewritten
from tileport.tune.space import Design

TILE = "at = tl.program_id(0) * B + tl.arange(0, B)\n"
LOAD, STORE = "v = tl.load(x + at, mask=at < n, other=0.0)\n", "tl.store(y + at, v, mask=at < n)\n"
COPY = TILE + LOAD + STORE
LAUNCH = 'kernel[lambda meta: (triton.cdiv(n, meta["B"]),)](x, y, n, m, B=64)'


def summed(loop, index, mask="at < n", term="v"):
    return f"""
total = tl.zeros([B], tl.float32)
for i in {loop}:
    at = {index} + tl.arange(0, B)
    v = tl.load(x + at, mask={mask}, other=0.0)
    total += {term}
tl.store(y + tl.program_id(0), tl.sum(total))
"""


def read(tmp_path, body, launch=LAUNCH, above="", grid=(4, 1, 1), halved=None):
    body, launch = (textwrap.indent(text.strip(), "    ") for text in (body, launch))
    (tmp_path / "ops.py").write_text(
        f"import triton\nimport triton.language as tl\n\n{above}\n@triton.jit\n"
        f"def kernel(x, y, n, m, B: tl.constexpr, EVEN: tl.constexpr = False):\n{body}\n\n\n"
        f"def run(x, y, n, m, block, config):\n{launch}\n"
    )
    kernel = find_kernels(Project().open(str(tmp_path / "ops.py")))[-1]
    recorded = RecordedLaunch("", "", [], list(grid), [], {"n": 256, "m": 3, "B": 64})
    return kernel, find_freedom(kernel, {"B": 64}, [(recorded, halved or {})])


ONE_PROGRAM = {"launch": "kernel[(1,)](x, y, n, m, B=64)", "grid": (1, 1, 1)}
SHARED_AXIS = {"launch": LAUNCH.replace('["B"]),)', '["B"]) * m,)'), "grid": (12, 1, 1)}
ROWS = "row, tile = tl.program_id(0) // {0}, tl.program_id(0) % {0}\nx += row * n\ny += row * n\n"
BY_ROWS = COPY.replace("tl.program_id(0)", "tile")
EVEN = '@triton.heuristics({"EVEN": lambda args: args["n"] % args["B"] == 0})'
UNLESS_EVEN = TILE + "v = tl.load(x + at) if EVEN else tl.load(x + at, mask=at < n)\n" + STORE
LOOP = summed("range(0, n, B)", "i")
CAUSAL = f"""{TILE}total = tl.zeros([B], tl.float32)
for i in range(0, (tl.program_id(0) + 1) * B, m):
    keys = i + tl.arange(0, m)
    v = tl.load(x + keys, mask=keys < n, other=0.0)[None, :] + tl.zeros([B, m], tl.float32)
    v = tl.where(at[:, None] >= keys[None, :], v, 0.0)
    total += tl.sum(v, 1)
tl.store(y + at, total, mask=at < n)"""
NAMED, BY_NAME = "g = (triton.cdiv(n, block),)\n", "kernel[g](x, y, n, m, block)"
HOSTS_FACTOR = LAUNCH.replace('["B"]),)', '["B"]) * len(x),)')


@pytest.mark.parametrize(
    ("body", "more"),
    [
        (COPY, {}),
        ("if tl.program_id(0) * B >= n:\n    return\n" + COPY, {}),
        (TILE + "v = tl.load(x + at % n) * tl.load(x + at % n // m)\n" + STORE, {}),
        (UNLESS_EVEN, {"above": EVEN}),
        (CAUSAL, {}),
        ("tl.assume(tl.program_id(0) >= 0)\n" + COPY, {}),
        (TILE + "v = tl.load(x + tl.where(at < n, at, 0))\n" + STORE, {}),
        (LOOP.replace("total += v", "total = tl.maximum(total, tl.where(at < n, v, -1e9))"), ONE_PROGRAM),
        (ROWS.format("tl.cdiv(n, B)") + BY_ROWS, SHARED_AXIS),
        (summed("range(0, n, B)", "i"), ONE_PROGRAM),
        (summed("range(0, min(n, 999), B)", "i", "at < min(n, 999)"), ONE_PROGRAM),
        (summed("range(tl.cdiv(n, B))", "i * B", "tl.arange(0, B) < n - i * B"), ONE_PROGRAM),
        (COPY, {"launch": 'kernel[((n + config["B"] - 1) // config["B"],)](x, y, n, m, **config)'}),
        (COPY, {"launch": "pass", "halved": {"B": (8, 1, 1)}}),
        (COPY, {"launch": f"bench(lambda: {LAUNCH})", "halved": {"B": (8, 1, 1)}}),
    ],
)
def test_a_block_that_only_cuts_the_work_is_free(tmp_path, body, more):
    freedom = read(tmp_path, body, **more)[1]
    assert freedom.sizes == {"B": {"n"}} and {32, 128} <= {*freedom.ranges["B"]}, freedom.kept


@pytest.mark.parametrize(
    ("body", "more", "reason"),
    [
        # Each of these gives the original's results for some sizes and blocks.
        (TILE + "tl.store(y + at, tl.load(x + at))", {}, "with a mask"),
        (TILE + "v = tl.load(x + at)\n" + STORE, {}, "has no mask for it"),
        (COPY + "tl.store(x + at, v, mask=at < m)", {}, "do not all end at one limit"),
        (COPY + "tl.atomic_add(m, 1)", {}, "do not all end at one limit"),
        (TILE + LOAD + "v *= tl.load(x + tl.program_id(0) * B // m)\n" + STORE, {}, "apart from the whole index"),
        (TILE + LOAD + "v *= tl.load(x + tl.program_id(0) // 1000)\n" + STORE, {}, "apart from the whole index"),
        (TILE + LOAD + "if B > m:\n    v = v * 2\n" + STORE, {}, "apart from the whole index"),
        (TILE + LOAD + "v = v if B > m else -v\n" + STORE, {}, "apart from the whole index"),
        (TILE + LOAD + "v += tl.rand(0, tl.arange(0, B))\n" + STORE, {}, "apart from the whole index"),
        (TILE + LOAD + "v += tl.num_programs(0)\n" + STORE, {}, "size of its grid"),
        (TILE + LOAD + "v /= tl.max(v)\n" + STORE, {}, "combined with each other"),
        (TILE + LOAD + "v = tl.cumsum(v, 0)\n" + STORE, {}, "combined with each other"),
        ("if tl.program_id(0) * B + B > n:\n    return\n" + COPY, {}, "apart from the whole index"),
        (COPY.replace("tl.program_id(0)", "tl.load(x + tl.program_id(0))"), {}, "nor a program's number"),
        (ROWS.format("(n // B)") + BY_ROWS, SHARED_AXIS, "cannot be worked out"),
        (ROWS.format("tl.cdiv(n, 64)") + BY_ROWS, SHARED_AXIS, "each tile once"),
        (COPY.replace("< n", "< m"), {}, "not made for the size"),
        (summed("range(0, n, B)", "i", "at < m"), ONE_PROGRAM, "ends where its loop does"),
        (summed("range(n // B)", "i * B"), ONE_PROGRAM, "neither a loop"),
        (summed("range(0, n, B)", "i", term="v * tl.load(x + i // m)"), ONE_PROGRAM, "apart from the whole index"),
        (summed("range(0, n, B)", "i", term="v\n    tl.store(y + at, total, mask=at < n)"), ONE_PROGRAM, "other lanes"),
        (summed("range(0, n, B)", "i", term="v\n    tl.store(x + at + m, v, mask=at < n)"), ONE_PROGRAM, "other lanes"),
        (COPY.replace("tl.program_id(0)", "(m + tl.program_id(0))"), {}, "may count in blocks"),
        (TILE + "v = tl.load(x + tl.where(m > 0, at, n - 1 - at))\n" + STORE, {}, "has no mask for it"),
        ("tl.assume(n % B == 0)\n" + COPY, {}, "apart from the whole index"),
        (TILE + LOAD + "tl.debug_barrier()\n" + STORE, {}, "debug_barrier"),
        (TILE + "v = tl.load(y + n - 1 - at, mask=at < n)\n" + STORE, {}, "also reached at other places"),
        (UNLESS_EVEN, {"above": EVEN.replace('args["B"]', 'args["m"]')}, "has no mask for it"),
        (UNLESS_EVEN, {"above": EVEN.replace('args["n"]', 'args["m"]')}, "divides another size"),
        (TILE + LOAD + "if EVEN:\n    v /= tl.max(v)\n" + STORE, {"above": EVEN}, "combined with each other"),
        (LOOP.replace("total += v", "total = tl.minimum(total, v)"), ONE_PROGRAM, "a minimum or a maximum"),
        (LOOP.replace("total += v", "total += tl.max(v)"), ONE_PROGRAM, "a minimum or a maximum"),
        (LOOP.replace("total += v", "if m > 0:\n        v *= tl.sum(v)\n    total += v"), ONE_PROGRAM, "a branch"),
        (LOOP.replace("+= v", "+= v * tl.sum(v) if m > 0 else v"), ONE_PROGRAM, "a branch"),
        (LOOP.replace("+= v", "+= tl.where(m > 0, v * tl.sum(v), v)"), ONE_PROGRAM, "a branch"),
        (LOOP.replace("tl.store(", "if m > 0:\n    total *= total\ntl.store("), ONE_PROGRAM, "a branch"),
        (CAUSAL.replace("v = tl.where", "if m > 0:\n        v = tl.where"), {}, "apart from the whole index"),
        (CAUSAL.replace("v, 0.0)\n", "v, 0.0) if m > 0 else v\n"), {}, "apart from the whole index"),
        (TILE + LOAD + "if tl.program_id(0) % 2:\n    v = tl.where(at < m, v, 1.0)\n" + STORE, {}, "apart from"),
        (TILE + LOAD + "odd = tl.program_id(0) % 2\nv = v if odd else -v\n" + STORE, {}, "apart from"),
        (TILE + LOAD + "v = v if tl.program_id(0) % 2 else -v\n" + STORE, {}, "no comparison"),
        (CAUSAL.replace("v = tl.where", "unused = tl.where"), {}, "apart from the whole index"),
        # The kernel could take any block, and its launch cannot.
        (COPY, {"launch": "kernel[(triton.cdiv(n, 64),)](x, y, n, m, B=64)"}, "does not derive its grid"),
        (COPY, {"launch": 'kernel[lambda meta: (n // meta["B"],)](x, y, n, m, B=64)'}, "would not follow"),
        (COPY, {"launch": "count = triton.cdiv(n, block)\nkernel[(count,)](x, y, n, m, block)"}, "would not follow"),
        (COPY, {"launch": "g = (triton.cdiv(n, block),)\nkernel[g](x, y, n, m, block)\nprint(g)"}, "would not follow"),
        (COPY, {"launch": "g = (triton.cdiv(n, block),)\nn = n + m\nkernel[g](x, y, n, m, block)"}, "would not follow"),
        (COPY, {"launch": NAMED + "for _ in x:\n    " + BY_NAME + "\n    n -= 1"}, "would not follow"),
        (COPY, {"launch": NAMED + "config.update()\n" + BY_NAME}, "would not follow"),
        (COPY, {"launch": NAMED.replace(",)", ", config.n)") + "config.n = 2\n" + BY_NAME}, "would not follow"),
        (ROWS.format("tl.cdiv(n, B)") + BY_ROWS, {**SHARED_AXIS, "launch": HOSTS_FACTOR}, "only the host knows"),
        (COPY, {"launch": "return " + LAUNCH}, "keeps the compiled kernel"),
        (COPY, {"launch": "kernel.warmup(x, y, n, m, 64, grid=(4,))", "halved": {"B": (8, 1, 1)}}, "keep the compiled"),
        (COPY, {"launch": LAUNCH + "\nkernel[(4,)](x, y, n, m, B=64)"}, "no function of it"),
        (COPY, {"launch": "pass", "halved": {"B": (4, 1, 1)}}, "no function of it"),
        (COPY, {"above": '@triton.heuristics({"EVEN": lambda args: args["n"] <= args["B"]})'}, "a heuristic"),
        (COPY, {"above": "@libentry()"}, "does not know"),
    ],
)
def test_any_other_block_stays(tmp_path, body, more, reason):
    freedom = read(tmp_path, body, **more)[1]
    assert not freedom.ranges and reason in "".join(freedom.kept.values()), freedom.kept


def test_a_block_along_a_later_axis_only_grows(tmp_path):
    body, launch = COPY.replace("program_id(0)", "program_id(1)"), LAUNCH.replace("(triton", "(1, triton")
    assert read(tmp_path, body, launch, grid=(1, 4, 1))[1].ranges["B"].start == 64


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ("kernel[triton.cdiv(n, block), 1](x, y, n, m, block)", 'kernel[lambda meta: (triton.cdiv(n, meta["B"]), 1)]('),
        (
            "g = ((n + block - 1) // block,)\nkernel[g](x, y, n, m, block)",
            'g(meta):\n        return ((n + meta["B"] - 1) // meta["B"],)',
        ),
        ("g = (triton.cdiv(n, block),); h = 1\nkernel[g](x, y, n, m, block)", "g = lambda meta: (triton.cdiv(n, meta"),
        ("kernel[lambda a: (triton.cdiv(n, block),)](x, y, n, m, block)", 'lambda a: (triton.cdiv(n, a["B"]),)]('),
    ],
)
def test_a_grid_from_the_hosts_own_variable_is_made_to_follow(tmp_path, launch, expected):
    kernel, freedom = read(tmp_path, COPY, launch)
    blocks, cases = frozenset(freedom.ranges), (({"B": 64}, {"B": 128}),)
    assert expected in merged([rewritten(kernel, Edit("sm_90", Design(()), freedom.grid, cases, blocks, blocks, True))])


def looped(tmp_path, body, **more):
    kernel, freedom = read(tmp_path, body, **more)
    if freedom.loop_doubt:
        raise Doubt(freedom.loop_doubt)
    return merged([rewritten(kernel, Edit("sm_90", Design((), tile_loop="persistent"), freedom.grid))])


def test_no_name_is_carried_from_tile_to_tile_and_no_loop_holds_a_return(tmp_path):
    guard = "if m == 0:\n    tl.store(y + at, 0.0, mask=at < n)\n    return  # nothing to scale\n\n"
    text = looped(tmp_path, "scale = m * 2\n" + TILE + "x += m\n" + guard + "scale += 1\nx += scale\n" + LOAD + STORE)
    expected = """
    scale = m * 2
    first_tile, num_tiles, tile_step = 0, 1, 1
    if PERSISTENT:  # a few programs share out the tiles
        first_tile, num_tiles, tile_step = tl.program_id(0), tl.cdiv(n, B), tl.num_programs(0)
    for tile in range(first_tile, num_tiles, tile_step):
        x_tile = x
        at = (tile if PERSISTENT else tl.program_id(0)) * B + tl.arange(0, B)
        x_tile += m
        if m == 0:
            tl.store(y + at, 0.0, mask=at < n)
            # nothing to scale
        else:
            scale_tile, x_tile_2 = scale, x_tile
            scale_tile += 1
            x_tile_2 += scale_tile
            v = tl.load(x_tile_2 + at, mask=at < n, other=0.0)
            tl.store(y + at, v, mask=at < n)
"""
    assert expected in text and "@persistent(grid=lambda n, B, **_: [(n - 1) // B + 1])\n@triton.jit" in text


@pytest.mark.parametrize(
    ("body", "more", "reason"),
    [
        (COPY + "tl.store(y, tl.atomic_add(x, 1))", {}, "may wait for another program"),
        ("while tl.load(y) == 0:\n    pass\n" + COPY, {}, "`while`"),
        (COPY + "tl.debug_barrier()", {}, "debug_barrier"),
        (COPY + "EVEN = not EVEN", {}, "lose its annotation"),
        (COPY + "if EVEN:\n    tl.debug_barrier()", {"above": EVEN}, "debug_barrier"),
        ("if EVEN:\n    s = m * 2\n" + COPY + "if EVEN:\n    s += 1", {}, "not always defined"),
        (COPY + LOAD + STORE, {}, "loads after a store"),
        (TILE + LOAD + "v += tl.num_programs(0)\n" + STORE, {}, "size of the grid"),
        (TILE + "if m > 0:\n    if n > 4:\n        return\n" + LOAD + STORE, {}, "`return`"),
        (TILE + "if m:\n    return\n" + LOAD + STORE, {}, "`return`"),
        (
            COPY.replace("tl.program_id(0)", "f()"),
            {"above": "@triton.jit\ndef f():\n return tl.program_id(0)"},
            "helper",
        ),
        (COPY, {"launch": "kernel[(len(x),)](x, y, n, m, B=64)"}, "how large its grid is"),
    ],
)
def test_a_loop_over_tiles_is_refused_in_doubt(tmp_path, body, more, reason):
    with pytest.raises(Doubt, match=reason):
        looped(tmp_path, body, **more)


def test_a_guard_that_starts_with_the_programs_number_is_negated_whole(tmp_path):
    text = looped(tmp_path, "if tl.program_id(0) < m:\n    return\n" + COPY)
    assert "if not ((tile if PERSISTENT else tl.program_id(0)) < m):" in text


@pytest.mark.parametrize(
    ("body", "protection", "storages", "is_safe"),
    [
        (COPY, "", (0, 1), True),
        (COPY, "", (0, 0), False),
        (COPY.replace("x + at", "y + at"), "", (0, 1), False),
        (COPY.replace("x + at", "y + at"), ', restore_value=["y"]', (0, 1), True),
        (COPY.replace("tl.store", "tl.atomic_add"), ', reset_to_zero=["x"]', (0, 1), False),
        (COPY.replace("tl.store", "tl.atomic_add"), ', reset_to_zero=["y"]', (0, 1), True),
    ],
)
def test_no_config_joins_an_autotuner_whose_trials_would_spoil_a_tensor(tmp_path, body, protection, storages, is_safe):
    kernel, _ = read(tmp_path, body, above=f"@triton.autotune([], ['n']{protection})")
    tensors = {name: {"type": "tensor", "storage": at} for name, at in zip("xy", storages, strict=True)}
    with contextlib.nullcontext() if is_safe else pytest.raises(Doubt, match="it updates `y`"):
        check_can_be_rerun(
            trace_with(kernel, {}), Decorators(kernel).autotuner, [RecordedLaunch("", "", kwargs=tensors)]
        )


@pytest.mark.parametrize(("dtype", "smallest"), [("torch.float16", 16), ("torch.float8_e4m3fn", 64)])
def test_a_dot_of_fp8_keeps_blocks_that_round_alike(dtype, smallest):
    (kernel,) = find_kernels(Project().open(str(ROOT / "kernels" / "matmul" / "original.py")))
    blocks = dict.fromkeys(["BLOCK_M", "BLOCK_N", "BLOCK_K"], 64)
    arguments = {"a_ptr": {"type": "tensor", "dtype": dtype}, "M": 256, "N": 256, "K": 256, **blocks}
    launch = RecordedLaunch("", "", [], [4, 4, 1], [], arguments)
    assert find_freedom(kernel, blocks, [(launch, {})]).ranges["BLOCK_K"] == range(smallest, 257)
