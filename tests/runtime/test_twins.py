"""Ports that differ from their originals by one edit: the wrong ones are different, and the right ones equal."""

import ast
import shutil
import sys

from tests.runtime.support import DATA, by_port_file, run_scripts, verify

CPU = ("--device", "cpu", "--jobs", "1")
_WIDER_SUMS = [("range(0, n, BLOCK)", "range(0, n, 2 * BLOCK)"), ("tl.arange(0, BLOCK)", "tl.arange(0, 2 * BLOCK)")]
_TWO_SUMS = ("tl.sum(x * x)", "tl.sum(tl.sum((x * x).reshape(16, D // 16), 0))")
_DESCRIBED = "tl.make_tensor_descriptor(x_ptr, [n], [1], [BN]).load([tl.program_id(0) * BN])"
_DESCRIBED_ROW = ("tl.load(x_ptr + at)", "tl.make_tensor_descriptor(x_ptr, [rows, D], [D, 1], [1, D]).load([row, 0])")
_ROW = [
    _DESCRIBED_ROW,
    ("    at = ", "    row = tl.program_id(0)\n    at = "),
    ("out_ptr + at", "out_ptr + at[None, :]"),
]

# By name: the kernel, its edits, and the verdict or a part of the reason.
RECORDED = {
    "swapped": ("subtract", [("x_ptr, y_ptr,", "y_ptr, x_ptr,")], "disagree"),
    "other_default": ("subtract", [("= 2.0", "= 3.0")], "disagree"),
    "short_heuristic": ("softmax", [('args["n"])', 'args["n"]) // 2')], "does not write"),
    "long_heuristic": ("softmax", [('args["n"])', 'args["n"]) * 2')], "equal"),
    "no_heuristic": ("softmax", [('{"BLOCK"', '{"num_stages"')], "the port's do not"),
    "trials_not_undone": ("double", [(', restore_value=["x_ptr"]', "")], "after a trial"),
    "other_tiles": ("double", [('"BN": 32', '"BN": 16')], "equal"),
    "wider_sums": ("total", _WIDER_SUMS, "rounding"),
    "sums_backwards": ("total", [("range(0, n, BLOCK)", "range(n - BLOCK, -1, -BLOCK)")], "rounding"),
    "small_row_zeroed": ("total", [*_WIDER_SUMS, ("row, total)", "row, total * (tl.abs(total) > 1e-3))")], "disagree"),
    "sum_in_fp16": ("total", [(".to(tl.float32))", ").to(tl.float32)")], "disagree"),
    "last_bits": ("total", [("row, total)", "row, total * 1.0000002)")], "disagree"),
    "two_sums": ("quantize", [_TWO_SUMS], "equal"),
    "fp8_scaled": ("quantize", [_TWO_SUMS, ("400.0", "384.0")], "disagree"),
    "other_blocks": ("attention", [('"BN": 32', '"BN": 64')], "rounding"),
    "other_blocks_scaled": ("attention", [('"BN": 32', '"BN": 64'), ("acc / total", "1.01 * acc / total")], "disagree"),
    "cut_not_rounded": (
        "attention",
        [("acc / total[:, None]", '(acc / total[:, None]).to(tl.float16, fp_downcast_rounding="rtz")')],
        "disagree",
    ),
    "unedited": ("stream", [], "equal"),
}
COMPILED = {
    "narrow_second_config": ("double", [("tl.load(x_ptr + c, mask=c < n)", _DESCRIBED)], "with the config BN=4"),
    "small_load_before_a_dot": (
        "stream",
        [
            ("    for start", "    desc = tl.make_tensor_descriptor(x_ptr, [n], [1], [16])\n    for start"),
            ("tl.load(x_ptr + start + d)", "desc.load([start])"),
        ],
        "a pipelined loop loads a block of 64 bytes",
    ),
}
GENERATED = {
    "other_default": RECORDED["other_default"],
    "default_hard_coded": ("subtract", [("GAIN * (", "2.0 * (")], "disagree"),
    "capped_heuristic": ("softmax", [('args["n"])', 'min(args["n"], 8))')], "does not write"),
    "finite_fill": ("softmax", [('-float("inf")', "-1e4")], "disagree"),
    "wrong_in_one_config": ("double", [("2 * tl.load", "(2 if BN != 4 else 3) * tl.load")], "disagree"),
    "blocks_mixed_up": ("copy", [("tl.program_id(1) * BN", "tl.program_id(1) * BM")], "different"),
    "unit_stride_assumed": ("copy", [("c * stride_n", "c")], "disagree"),
    "unit_stride_asserted": ("copy", [("    r = ", "    tl.static_assert(stride_n == 1)\n    r = ")], "equal"),
    "address_in_int32": ("copy", [(".to(tl.int64)", "")], "the load touches byte -"),
    "through_floats": ("copy", [(", x, mask", ", x.to(tl.float32), mask")], "disagree"),
    "tie": ("rows", [("> 0", ">= 0")], "disagree"),
    "unused_size": ("rows", _ROW, "equal"),
    "unused_size_short": ("rows", [*_ROW, ("[rows, D]", "[tl.maximum(rows - 1, 1), D]")], "disagree"),
    "empty_row": ("total", [("    for start", "    if n == 0:\n        return\n    for start")], "does not write"),
    "inputs_of_one_type": ("clip", [("tl.load(w_ptr + c)", "tl.load(w_ptr + c).to(x.dtype)")], "disagree"),
    "bound_taken_for_positive": ("clip", [("low <= x", "tl.abs(low) <= x")], "disagree"),
    "no_other_choice": ("clip", [('elif ACT == "abs":', "else:")], "disagree"),
    "wrong_from_a_size_on": ("clip", [("n > 1000", "n > 2000")], "disagree"),
    "loop_cut_short": ("mean", [("range(taps)", "range(taps % 16)")], "disagree"),
    "empty_sequence": ("mean", [("tl.maximum(end - start, 1)", "(end - start)")], "disagree"),
}


def write_ports(folder, twins):
    shutil.copytree(DATA / "twins", folder, dirs_exist_ok=True)
    (folder / "ports").mkdir()
    text = (folder / "originals.py").read_text()
    functions = {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}
    for name, (kernel, edits, _) in twins.items():
        node = functions[f"{kernel}_kernel"]
        port = "".join(text.splitlines(keepends=True)[node.decorator_list[0].lineno - 1 : node.end_lineno])
        for old, new in edits:
            assert port.count(old) == 1, (name, old)
            port = port.replace(old, new)
        header = f"# Tensor-descriptor conversion of {node.name}.\n# Original: originals.py\n"
        imports = "import triton\nimport triton.language as tl\n\n# The caller sets an allocator.\n"
        (folder / "ports" / f"{name}.py").write_text(header + imports + port)


def check(folder, twins, *options):
    write_ports(folder, twins)
    assert_verdicts(by_port_file(verify("--ports", "ports", *CPU, *options, cwd=folder)[1]), twins)


def assert_verdicts(kernels, twins):
    found = {}
    for name, kernel in kernels.items():
        expected, verdict = twins[name][2], "rounding" if kernel["rounding"] else kernel["verdict"]
        is_as_expected = kernel["verdict"] == "different" and expected in f"different: {kernel['reason']}"
        is_as_expected |= kernel["verdict"] == "equal" and expected in ("equal", verdict)
        found[name] = expected if is_as_expected else f"{verdict}: {kernel['reason']}"
    assert found == {name: expected for name, (_, _, expected) in twins.items()}


def test_each_twin_gets_its_verdict_on_recorded_launches(tmp_path):
    check(tmp_path / "run", RECORDED, "--arch", "none", "--save", tmp_path / "saved", "--", sys.executable, "drive.py")
    check(tmp_path / "compiled", COMPILED, "--replay", tmp_path / "saved")


def test_each_twin_gets_its_verdict_on_generated_launches(tmp_path):
    write_ports(tmp_path, GENERATED)
    assert_verdicts(run_scripts(["first_differences.py"], tmp_path, env={"TILEPORT_MODULES": "{}"})[0], GENERATED)
