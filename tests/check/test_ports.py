"""What `convert` writes is clean, and stops being so when someone breaks it."""

import ast
import shutil
from pathlib import Path

import pytest

from tests.check.support import DATA, IMPORTS, codes, edit, findings, tileport
from tests.support import CASES, ROOT

PORTABLE = sorted(path for path in CASES.glob("*.py") if not path.name.startswith("wall"))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "kernels" / "rms_norm"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "kernels" / "rms_norm" / "original.py", folder)
    assert tileport("convert", folder).exit_code == 0
    assert findings(folder) == []
    return folder


@pytest.mark.parametrize("options", [[], ["--arch", "sm_90"], ["--assume-aligned"], ["--host"]], ids=" ".join)
def test_ports_are_clean(tmp_path, options):
    for case in PORTABLE:
        assert tileport("convert", case, "--out", tmp_path / case.name, *options).exit_code == 0
    assert findings(tmp_path, *(options if "--arch" in options else [])) == []


def test_a_port_with_loads_that_may_be_skipped_is_clean(tmp_path):
    source = tmp_path / "source.py"
    source.write_text(
        f"{IMPORTS}@triton.jit\ndef pairs(x, out, counts, stride, B: tl.constexpr):\n"
        "    rows, columns = tl.arange(0, B)[:, None], tl.arange(0, B)[None, :]\n"
        "    odd = tl.load(x + rows * stride + columns * 2 + 1, mask=rows < tl.load(counts), other=0)\n"
        "    tl.store(out + rows * B + columns, odd)\n"
    )
    assert tileport("convert", source, "--out", tmp_path / "port.py").exit_code == 0
    assert "_load_window(" in (tmp_path / "port.py").read_text()
    assert findings(tmp_path) == []


@pytest.mark.parametrize("form", ["pointers", "descriptors"])
def test_what_migrate_writes_is_clean(tmp_path, form):
    path = Path(shutil.copy(CASES / "advance_in_branches.py", tmp_path))
    assert set(codes(path)) == {"TP401"}
    assert tileport("migrate", path, "--to", form).exit_code == 0
    assert ("make_tensor_descriptor" in path.read_text()) == (form == "descriptors")
    assert findings(path) == []


def test_the_example_folders_are_clean():
    assert findings(*(ROOT / "kernels").glob("*/tensor_descriptor.py")) == []


def test_a_port_for_any_chip_is_flagged_for_one_that_cannot_gather(tmp_path):
    tileport("convert", CASES / "embedding_row_gather.py", "--out", tmp_path / "rows.py")
    tileport("convert", CASES / "element_gather.py", "--out", tmp_path / "elements.py")
    assert codes(tmp_path / "rows.py", "--arch", "sm_90") == ["TP431"]
    assert codes(tmp_path / "elements.py", "--arch", "sm_90") == ["TP431"]


def test_convert_still_refuses_descriptor_kernels():
    assert "TP206" in tileport("convert", DATA / "backward.py").stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('{"x_stride": x_stride, ', "{", ["TP414", "TP421"]),
        ('("x_ptr", x_ptr,', '("x_ptr", out_ptr,', ["TP414", "TP414", "TP421"]),
        ("[x_stride, 1]", "[n_cols, 1]", ["TP421"]),
        (
            "if not condition:\n        raise ValueError",
            "if False:\n        raise ValueError",
            ["TP414", "TP414", "TP421", "TP421"],
        ),
        ("if n_cols <= 0:", "if False:", ["TP423"] * 3),
        ("_store_exact(out_desc, [row, 0],", "_store_exact(out_desc, [row - 1, 0],", ["TP424"]),
        ("_store_exact(out_desc, [row, 0],", "out_desc.store([row, 0], x[None, :]) #", ["TP420"]),
        ("_round_up(n_cols, out_ptr)]", "n_cols]", ["TP420"]),
        ("< left, block, desc.load(offsets))", "< left, block, 0)", ["TP420"]),
        ("weight_desc.load([0])", "weight_desc.load([1])", ["TP422"]),
        ("weight_desc.load([0])", "tl.load(weight_ptr + tl.arange(0, BLOCK))", ["TP410"]),
        ("row = tl.program_id(0)", "row = tl.program_id(0).to(tl.int64)", ["TP427"] * 2),
        ("triton.set_allocator(", "print(", ["TP414", "TP414", "TP421", "TP421", "TP433"]),
        ("# Original: kernels/rms_norm/original.py\n", "", ["TP411"]),
        ("in kernels/rms_norm/conversion", "in kernels/softmax/conversion", ["TP411"]),
        ("# SPDX-License-Identifier: Apache-2.0\n", "", ["TP411"]),
        ("_rms_norm_kernel_td", "rms_norm_td", ["TP412", "TP414"]),
        ('    """Scale each row', '    """Norm.\n\n    Scale each row', ["TP413"]),
        ('    """Scale each row', '    """Scale\n    each row', []),
        ("import triton\n", "import triton\nimport tileport\n", ["TP416"]),
        ("n_cols, eps, BLOCK: tl.constexpr)", "n_cols, eps, BLOCK: tl.constexpr, n_rows)", ["TP414"]),
        ("n_cols, eps, BLOCK: tl.constexpr)", "n_cols, BLOCK: tl.constexpr)", ["TP415"]),
    ],
)
def test_an_edit_to_a_port_is_found(folder, old, new, expected):
    edit(folder / "tensor_descriptor.py", old, new)
    assert codes(folder) == expected


def test_a_reformatted_port_with_new_arithmetic_is_clean(folder):
    port = folder / "tensor_descriptor.py"
    edit(port, "x * rstd * weight", "x * rstd * (weight + 1)")
    comments = [line for line in port.read_text().splitlines() if line.startswith("#")]
    port.write_text("\n".join([*comments, ast.unparse(ast.parse(port.read_text()))]))
    assert findings(folder) == []


def test_a_port_is_stale_when_the_original_computes_something_else(folder):
    edit(folder / "original.py", "# The statistics", "# Those statistics")
    edit(folder / "original.py", "Scale each row", "Divide each row")
    assert findings(folder) == []
    edit(folder / "original.py", "+ eps", "+ 2 * eps")
    (finding,) = findings(folder)
    assert finding["code"] == "TP415"
    assert tileport("convert", folder).exit_code == 0
    assert findings(folder) == []
    assert f"source={finding['message'].split()[-1]}\n" in (folder / "tensor_descriptor.py").read_text()


def test_a_change_to_a_helper_makes_a_plain_port_stale(tmp_path):
    source = tmp_path / "source.py"
    shutil.copy(CASES / "pointer_into_helper.py", source)
    tileport("convert", source, "--out", tmp_path / "port.py")
    tree = ast.parse(source.read_text())
    next(node for node in tree.body if isinstance(node, ast.FunctionDef)).body.insert(0, ast.Pass())
    source.write_text(ast.unparse(tree))
    assert codes(tmp_path) == ["TP415"]


def test_a_missing_original_is_found(folder):
    edit(folder / "original.py", "rms_norm_kernel", "norm_kernel")
    assert codes(folder) == ["TP415"]
    (folder / "original.py").unlink()
    assert codes(folder) == ["TP411"]


def test_notes_are_held_to_the_port_in_their_own_section_only(folder):
    notes = folder / "conversion-notes.md"
    notes.write_text(notes.read_text() + "\n## Spyre-aware conversion\n\n- Uses `spyre_tile`.\n")
    assert findings(folder) == []
    edit(notes, "masks: `x_ptr`, `weight_ptr`", "masks: `x_ptr`, `gamma_ptr`")
    (finding,) = findings(folder)
    assert (finding["code"], finding["file"]) == ("TP414", str(notes))
    assert "gamma_ptr" in notes.read_text().splitlines()[finding["line"] - 1]
    edit(notes, "## Tensor-descriptor", "## Other")
    assert "no section" in findings(folder)[0]["message"]
    notes.unlink()
    assert "not there" in findings(folder)[0]["message"]


def test_a_hand_written_port_owes_the_whole_contract(folder):
    (folder / "conversion-notes.md").unlink()
    shutil.copy(folder / "original.py", folder / "tensor_descriptor.py")
    assert set(codes(folder)) == {"TP410", "TP411", "TP412", "TP414"}
