"""Right ports are proved, and no wrong one is. All the kernels go through one run of the command."""

import ast
import json
import re
import sys
from pathlib import Path

import pytest

from tests.support import run_tileport
from tileport.support import support_templates, with_their_needs

DATA = Path(__file__).with_name("data")
RIGHT = ["rows", "product", "block", "hashed", "unsigned", "picked", "reread", "twice", "counter", "turns"]
RIGHT += ["helped", "limited", "either", "summed", "chosen", "parted", "released", "fenced", "tuned"]
RIGHT += ["sequence", "padded", "unrolled", "striding", "patched", "divided", "scattered", "counted", "paged"]
CARRIED = ["_load_runs", "_gather_elements", "_store_runs", "_store_elements", "_atomic_add_elements", "_finish_stores"]
WAIT = "tl.inline_asm_elementwise('cp.async.bulk.wait_group 0; mov.u32 $0, 0;', '=r', [], tl.int32, False, 1)"
BY_POINTERS, BY_DESCRIPTOR = (
    "tl.store(tl.arange(0, B) + out,",
    "tl.make_tensor_descriptor(out, [B], [1], [B]).store([0],",
)
ACROSS_LANES = (
    "tl.inline_asm_elementwise('movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;', '=r,r', [at], tl.int32, True, 1)"
)
# The kernel, an edit to its right port, and a word of the reason. Each is shown by a small launch.
DIFFERENT = {
    "spilled_tail": ("rows", "tl.arange(0, B) < n, v", "tl.arange(0, B) <= n, v", "a lane that the original does not"),
    "extent_rounded_down": ("rows", "tl.cdiv(n, 4) * 4", "n // 4 * 4", "leave out a lane"),
    "empty_row": ("rows", "n <= 0", "n < 0", "empty"),
    "no_extent": ("rows", "[row + 1, n]", "[row + 1, B]", "fills"),
    "first_row_only": ("rows", "load([row, 0])", "load([0, 0])", "addresses"),
    "width_for_stride": ("rows", "[stride, 1]", "[n, 1]", "addresses"),
    "nan_padding": ("rows", "[1, B])", "[1, B], 'nan')", "values"),
    "other_default": ("rows", "=2.0", "=3.0", "default"),
    "other_arithmetic": ("rows", "tl.sum(v)", "tl.max(v)", "compute"),
    "last_block_lost": ("product", "range(0, n, B)", "range(0, n - B + 1, B)", "length"),
    "second_block_wrong": ("product", "right.load([k, 0])", "right.load([0, 0])", "values"),
    "not_accumulated": ("product", ", total)\n    tl.make", ")\n    tl.make", "values"),
    "extents_swapped": ("product", "[m, n], [stride", "[n, m], [stride", "fills"),
    "transposed": ("product", "[top, 0], total", "[top, 0], total.T", "values"),
    "row_before_the_first": ("block", "(rows >= 0) & ", "", "fills"),
    "half_step": ("block", "cols += B", "cols += B // 2", "values"),
    "hash_saturates": (
        "hashed",
        "keys * 1103515245",
        "tl.minimum(keys.to(tl.int64) * 1103515245, 2**31 - 1)",
        "values",
    ),
    "sum_does_not_wrap": ("unsigned", "n + cols.to(tl.uint32)", "n.to(tl.int64) + cols", "fills"),
    "row_zero_skipped": ("picked", "row >= 0", "row > 0", "leave out"),
    "padding_row_read": ("picked", "row >= 0", "row >= -1", "a lane that the original does not"),
    "stored_not_added": ("picked", ".atomic_add(", ".store(", "atomic"),
    "misaligned_offset": ("reread", "target.load([B])", "target.load([B - 1])", "values"),
    "loaded_too_soon": (
        "twice",
        "    target.store([0], tl.make",
        "    early = target.load([0])\n    target.store([0], tl.make",
        "",
    ),
    "last_turn_not_loaded": ("turns", "B, B, 1)", "B, B - 1, 1)", ""),
    "one_row_in_each_turn": ("turns", "B, B, 1)", "B, B, 0)", ""),
    "last_turn_not_added": ("turns", "block, B, B)", "block, B - 1, B)", ""),
    "added_in_two_turns": ("turns", "block, B, B)", "block, 2 * B, B)", ""),
    "scan_reversed": ("counter", "tl.arange(0, B), 0)", "tl.arange(0, B), 0, reverse=True)", "values"),
    "helper_wraps_for_data": (
        "helped",
        "(tl.load(ids + at) * n).to(tl.int64)",
        "tl.load(ids + at).to(tl.int64) * n",
        "values",
    ),
    "limit_overflows": ("limited", "tl.minimum(n - 1, m) + 1", "tl.minimum(n, m + 1)", ""),
    "limit_is_empty": ("limited", "n > 0 and m >= 0", "True", ""),
    "wrong_fallback": ("either", "tl.load(row +", "tl.load(x +", "addresses"),
    "launched_misaligned": ("either", "stride % 4 == 0", "True", "16-byte"),
    "stride_too_long": (
        "twice",
        "x, [B], [1], [B]).load([0])",
        "x, [1, B], [2**40, 1], [1, B]).load([0, 0]).reshape(B)",
        "2**40",
    ),
    "base_a_row_early": (
        "sequence",
        "first * B, [4, B], [B, 1], [1, B]).load([3,",
        "first * B - B, [5, B], [B, 1], [1, B]).load([4,",
        "at its base",
    ),
    "base_in_a_gap": (
        "sequence",
        "if first != -4:",
        "start = tl.where(first == -4, B, start)\n    if True:",
        "at its base",
    ),
    "base_moves_back": (
        "padded",
        "x + (8 - pad) * B, [1, B], [B, 1], [1, B]).load([0,",
        "x - pad * B, [9, B], [B, 1], [1, B]).load([8,",
        "at its base",
    ),
    "idle_lane_divides_by_zero": ("divided", "total +=", "total -=", "values"),
    "loop_is_assumed_away": ("unsound", "total +=", "total -=", "assumptions"),
    "dead_store_is_live": ("unrolled", "out, [B]", "out, [2 * B]", "nothing more"),
    "element_from_elsewhere": ("scattered", "x + rows,", "x + rows + 1,", "addresses"),
    "element_not_masked": ("scattered", "at < n, 2.0", "at <= n, 2.0", "fills"),
    "element_filled_otherwise": ("scattered", "2.0", "0.0", "values"),
    "element_stored_otherwise": ("scattered", ", v,", ", -v,", "values"),
    "elements_read_by_pointers": ("counted", "_load_elements(", "tl.load(", "overtake"),
    "runs_of_two_tensors": ("counted", "_gather_elements(", "_load_runs(", "different tensors"),
    "heuristics_swapped": (
        "tuned",
        "'LOW': lambda a: a['n'] < 8, 'HIGH'",
        "'HIGH': lambda a: a['n'] < 8, 'LOW'",
        "heuristic",
    ),
}
# No small launch shows these: they need threads, a card, or 2**31 elements.
UNKNOWN = {
    "barrier_does_not_wait": ("reread", "wait()", "tl.debug_barrier()", "does not wait"),
    "no_barrier": ("reread", "wait()", "pass", "barrier"),
    "no_wait": ("twice", "wait()", "pass", "overtake"),
    "relaxed_counter": ("counter", "counts, 1)", "counts, 1, sem='relaxed')", "semantics"),
    "offset_in_int32": ("block", "x + rows * stride", "x + (rows * stride).to(tl.int32)", "addresses"),
    "false_assumption": ("hashed", "    keys =", "    tl.assume(n % 16 == 0)\n    keys =", "assume"),
    "volatile": ("picked", "program_id(0))", "program_id(0), volatile=True)", "volatile"),
    "never_compiles": ("rows", "[1, B])", "[1, 2])", "--port-python"),
    "false_multiple": ("limited", "* B, B)", "* B, 2 * B)", "hint"),
    "false_constancy": ("limited", "tl.multiple_of(top", "tl.max_constancy(top", "hint"),
    "counter_in_int32": ("summed", "n.to(tl.int64)", "n", "may not end"),
    "hoisted_load_overtakes": ("summed", "wait()", "pass", "overtake"),
    "load_of_one_arm_overtakes": ("chosen", "tl.debug_barrier()", "pass", "overtake"),
    "wait_is_no_barrier": ("chosen", "tl.debug_barrier()", WAIT, "overtake"),
    "one_thread_waits": ("twice", "wait()\n    target.store([0],", f"{WAIT}\n    {BY_POINTERS}", "overtake"),
    "loaded_before_the_barriers": ("parted", "    for _", "    early = tl.load(out + 1)\n    for _", "barrier"),
    "released_too_soon": ("released", BY_POINTERS, BY_DESCRIPTOR, "releases"),
    "fenced_too_soon": ("fenced", BY_POINTERS, BY_DESCRIPTOR, "effect"),
    "assembly_of_a_warp": ("hashed", "    keys =", f"    {ACROSS_LANES}\n    keys =", "more than its operands"),
    "last_row_overtakes": ("patched", "wait()", "pass", "overtake"),
    "elements_not_awaited": ("counted", "_finish_stores()", "tl.debug_barrier()", "does not wait"),
    "support_calls_an_edited_one": ("paged", "_store_runs", "_store_runs_2", "a loop"),
    "support_is_edited": ("paged", "_store_runs", "_store_runs_3", "a loop"),
    "one_hook_lost": ("tuned", "2}, pre_hook=clear", "2}", "hook"),
    "tuner_has_a_hook": ("tuned", "key=[]", "key=[], pre_hook=clear", "otherwise"),
}


def functions(file):
    body = ast.parse((DATA / file).read_text()).body
    kernels = {node.name.removesuffix("_kernel"): node for node in body if "_kernel" in getattr(node, "name", "")}
    rest = [ast.unparse(node) for node in body if node not in kernels.values()]
    return rest, {name: ast.unparse(node) for name, node in kernels.items()}


def carried():
    """What ports carry, and copies that were edited where the tests' launch does not show it."""
    texts = support_templates()
    window = texts["_store_window"].replace("_store_window", "_store_window_2").replace("count > 0", "count > 1")
    calling = texts["_store_runs"].replace("_store_runs", "_store_runs_2").replace("_store_window", "_store_window_2")
    edited = texts["_store_runs"].replace("_store_runs", "_store_runs_3").replace("tl.max(runs) + 1", "2")
    return [*(texts[name] for name in with_their_needs(CARRIED)), window, calling, edited]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, edits = tmp_path_factory.mktemp("verdicts"), {name: (name, "", "", "") for name in RIGHT}
    for file in ("originals.py", "ports.py"):
        texts, kernels = functions(file)
        texts += carried() if file == "ports.py" else []
        for name, (kernel, old, new, _) in (edits | DIFFERENT | UNKNOWN).items():
            text = kernels[kernel].replace(f"{kernel}_kernel", f"{name}_kernel")
            if file == "ports.py":
                assert old in text, name
                text = text.replace(old, new, 1)
                if early := re.search(r"early = (.*)", text):  # it takes the place of the load that came later
                    text = "early".join(text.rsplit(early[1], 1))
            texts.append(text)
        (folder / file).write_text("\n\n\n".join(texts) + "\n")
    options = ["--arch", "none", "--jobs", "1", "--json", "--save", "found"]
    command = [sys.executable, DATA / "launch.py", "originals.py"]
    done = run_tileport("prove", "originals.py", "ports.py", *options, "--", *command, cwd=folder)
    assert done.returncode == 1, done.stderr
    return folder, {kernel["name"].removesuffix("_kernel"): kernel for kernel in json.loads(done.stdout)["kernels"]}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_port_is_proved(run, name):
    assert (run[1][name]["verdict"], run[1][name]["reason"]) == ("proved", None)


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_wrong_port_is_different(run, name):
    kernel = run[1][name]
    assert kernel["verdict"] == "different" and DIFFERENT[name][3] in kernel["reason"], kernel
    assert kernel["launch"].startswith("grid") and kernel["effect"]


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_fault_that_no_small_launch_shows_is_unknown(run, name):
    kernel = run[1][name]
    assert kernel["verdict"] == "unknown" and UNKNOWN[name][3] in kernel["reason"], kernel


def test_a_proof_lists_what_it_covers(run):
    rows = run[1]["rows"]
    assert rows["proved_for"][0] == {
        "x": "float32",
        "out": "float32",
        "n": "int32",
        "stride": "int32",
        "B": "16",
        "GAIN": "2.0",
    }
    assert {"`x` starts on a 16-byte boundary", "`stride` is a multiple of 4"} <= set(rows["assumptions"])
    assert "int64" in run[1]["block"]["proved_for"][1].values()


@pytest.mark.parametrize(
    ("name", "words"),
    [("sequence", "loaded indices add"), ("striding", "two passes"), ("paged", "`_store_runs`"), ("paged", "16-bit")],
)
def test_only_a_proof_that_needs_an_assumption_lists_it(run, name, words):
    assert [one for one in RIGHT if words in " ".join(run[1][one]["assumptions"])] == [name]


def test_a_difference_shows_the_loaded_index_that_causes_it(run):
    assert run[1]["padding_row_read"]["launch"].endswith("; ids[0]=-1")


def test_a_port_that_pairs_with_nothing_is_named(run):
    notes = [note for kernel in run[1].values() for note in kernel["notes"] if "pairs with no kernel" in note]
    assert [note.split("`")[1] for note in notes] == ["misnamed"]


def test_a_difference_names_both_lines_and_is_kept(run):
    folder, kernels = run
    lines = kernels["first_row_only"]["lines"]
    text = {side: (folder / place["file"]).read_text().splitlines()[place["line"] - 1] for side, place in lines.items()}
    assert "tl.load(x" in text["original"] and "load([0, 0])" in text["port"]
    kept = [json.loads(file.read_text()) for file in (folder / "found" / "launches").glob("witness-*")]
    assert [launch["grid"] for launch in kept if launch["kernel"] == "first_row_only_kernel"] == [[2, 1, 1]]
