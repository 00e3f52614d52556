"""`import` and `design --compare`, on LLVM 22."""

import functools

import pytest

from tests.intrinsics.support import DATA, assemble, check, error_of, llvm, llvm_intrinsics, run, run_json, written
from tests.support import ROOT
from tileport.errors import InputError
from tileport.intrinsics.checks.subject import load_subject
from tileport.intrinsics.existing.comparison import compare
from tileport.intrinsics.existing.drafting import draft
from tileport.intrinsics.families.design import design
from tileport.intrinsics.families.reading import read_spec
from tileport.intrinsics.model import Profile


@functools.cache
def subject():
    return load_subject(llvm(), None, [])


def differences(spec, profile="llvm"):
    found = compare(design(read_spec(str(spec)), Profile(profile)), subject()).differences
    return {(item.aspect, item.design, item.llvm, item.guideline): len(names) for item, names in found.items()}


@pytest.mark.parametrize(
    ("prefix", "without", "count", "variants"),
    [
        ("ldmatrix", [], 18, 18),
        ("stmatrix", [], 9, 9),
        ("tcgen05.ld", [], 37, 74),
        ("tcgen05.st", [], 37, 74),
        ("tcgen05.cp", [], 36, 36),
        ("tcgen05.mma", ["ws", "block_scale", "disable_output_lane"], 12, 240),
        ("mbarrier.arrive", [], 40, 40),
        ("cp.async.bulk.tensor.g2s", ["cta"], 15, 180),
        ("cp.async.bulk.tensor.reduce", [], 64, 128),
        ("shfl", [], 32, 32),
        ("fabs", [], 2, 2),
        ("read.ptx.sreg.tid", [], 4, 4),
        ("tensormap.replace", [], 11, 11),
    ],
)
def test_import_and_design_give_back_llvms_family(prefix, without, count, variants, tmp_path):
    text, *counts = draft(prefix, without, subject())
    (tmp_path / "draft.toml").write_text(text)
    report, intrinsics = written(tmp_path / "draft.toml", tmp_path, "--profile", "llvm")
    assert (counts, len(intrinsics), report["variants"]) == ([count, count], count, variants)
    assert [item.definition for item in intrinsics] == [llvm_intrinsics()[item.name].definition for item in intrinsics]
    assemble(next(tmp_path.glob("*.ll")).read_text())


def test_a_draft_has_formulas_and_the_documented_names(tmp_path):
    options = ("import", "llvm.nvvm.tcgen05.ld.*", "--source", llvm(), "--out", tmp_path / "ld.toml")
    assert "gives back 37 of LLVM's 37 intrinsics." in run(*options).output
    text = (tmp_path / "ld.toml").read_text()
    assert '{ type = "<nx * 4 x i32>", when = { set0 = "16x256b" } }' in text and 'name = "tmem_addr"' in text
    assert "ld.toml exists" in error_of(*options)


def test_a_draft_leaves_out_what_a_spec_cannot_say_and_counts_it_as_lost(tmp_path):
    properties = "[Align<ArgIndex<0>, 16>, Range<ArgIndex<1>, 0, 100>]"
    (tmp_path / "f.td").write_text(f"def int_nvvm_f : Intrinsic<[], [llvm_ptr_ty, llvm_i32_ty], {properties}>;")
    report = run_json("import", "f", "--source", tmp_path / "f.td", "--llvm", llvm())
    assert report["reproduced"] == 0 and "immediate" not in report["spec"]


def test_a_draft_gives_a_formula_one_condition(tmp_path):
    """As in LLVM 23, where x1 is a vector too."""
    vector = 'LLVMType<!cast<ValueType>("v" # !mul(n, !if(!eq(s, "b"), 2, 1)) # "i32")>'
    loops = 'foreach s = ["a", "b"] in foreach n = [1, 2, 4, 128] in if !or(!eq(s, "a"), !ne(n, 128)) then'
    (tmp_path / "f.td").write_text(f'{loops} def int_nvvm_f_ # s # "_x" # n : Intrinsic<[{vector}]>;')
    report = run_json("import", "f", "--source", tmp_path / "f.td", "--llvm", llvm())
    assert (report["reproduced"], report["spec"].count('"<nx x i32>"')) == (7, 1)


def test_import_says_where_the_guidelines_lead_elsewhere(tmp_path):
    report = run_json("import", "flo", "--source", llvm(), "--out", tmp_path / "flo.toml")
    assert (report["intrinsics"], report["reproduced"]) == (2, 0)
    assert differences(tmp_path / "flo.toml") == {("shiftamt", "in the name", "a flag", 1): 2}


@pytest.mark.parametrize(
    ("prefix", "without", "message"),
    [
        ("ldmatrx", [], "no intrinsic's name starts with llvm.nvvm.ldmatrx; did you mean ldmatrix"),
        ("ldmatrix", ["sync"], "--without leaves no intrinsic"),
        ("wmma", [], "several families"),
    ],
)
def test_a_prefix_that_is_no_family(prefix, without, message):
    with pytest.raises(InputError, match=message):
        draft(prefix, without, subject())


def test_compare_names_the_guideline_behind_each_difference():
    assert differences("ldmatrix") == {}
    assert differences("mbarrier-arrive") == {("scope", "a flag", "in the name", 2): 32}
    assert differences("tma-g2s", "literal") == {("type of cta_group", "i8", "i32", 4): 15}
    output = run("design", "tcgen05-cp", "--compare", "--source", llvm()).output
    assert "has 36 intrinsics of it; 0 equal the design's.\n  format, in llvm.nvvm.tcgen05.cp.128x128b" in output
    assert "design  a flag\n    LLVM    in the name\n    guideline 2: it is supplementary" in output
    assert "are for --compare" in error_of("design", "tcgen05-cp", "--source", llvm())


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("tcgen05-ld", '"<num * 4 x', '"<num * 2 x', ("returns", "<2 x i32>", "<4 x i32>", None)),
        ("tcgen05-ld", "num = [64, 128]", "num = [32, 64, 128]", ("variants", "none", "this one", 11)),
        ("stmatrix", ', "IntrConvergent"', "", ("properties", "no more", "IntrConvergent", None)),
        (
            "stmatrix",
            "[1, 2, 4]",
            "[1, 2, 4, 8]",
            ("variants", "3 more, such as shape=m8n8, num=8, trans=false, type=b16", "none", 11),
        ),
        ("tcgen05-cp", "32x128b_warpx4", "32x128b::warpx4", ("spelling", "32x128b.warpx4", "32x128b_warpx4", None)),
        (
            "tma-g2s",
            'values = [0, 1, 2]\nspelling = { 0 = "",',
            "values = [1, 2]\nspelling = {",
            ("Range of cta_group", "[1, 3)", "[0, 3)", 8),
        ),
    ],
)
def test_compare_sees_a_change_to_a_spec(name, old, new, expected, tmp_path):
    text = (ROOT / "src/tileport/intrinsics/families/specs" / f"{name}.toml").read_text()
    assert old in text
    (tmp_path / "changed.toml").write_text(text.replace(old, new))
    assert expected in differences(tmp_path / "changed.toml")


def test_a_sibling_family_is_no_member():
    """With `op` left out, the spec's name would be that of mbarrier.expect.tx."""
    assert {key[:3] for key in differences(DATA / "mbarrier.toml") if key[3]} == {
        (name, "a flag", "in the name") for name in ("relaxed", "scope")
    }
    assert 11 not in {item["guideline"] for item in check(llvm(), "--spec", DATA / "mbarrier.toml")["findings"]}
