import re
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.intrinsics.support import (
    DATA,
    assemble,
    check,
    found,
    llvm,
    llvm_intrinsics,
    program,
    run,
    run_json,
    written,
)
from tests.support import ROOT, run_python
from tileport.backends import instructions
from tileport.errors import InputError
from tileport.intrinsics.families.design import design
from tileport.intrinsics.families.reading import read_spec, shipped_specs
from tileport.intrinsics.llvm.lowering import Call, Lowerer
from tileport.intrinsics.model import Profile
from tileport.intrinsics.types import parse_type

# Valid variants, and the intrinsics that LLVM has for them.
FAMILIES = {
    "tma-g2s": (180, 15),
    "tma-g2s-cta": (30, 15),
    "tma-s2g": (18, 9),
    "tma-reduce": (128, 64),
    "tma-prefetch": (30, 15),
    "tcgen05-mma": (240, 12),
    "cvt-f2tf32": (10, 10),
    "ldmatrix": (18, 18),
    "stmatrix": (9, 9),
    "tcgen05-ld": (74, 37),
    "tcgen05-st": (74, 37),
}
UNLIKE_LLVMS = ["mbarrier-arrive", "tcgen05-cp"]


def test_the_families_are_the_shipped_specs():
    assert sorted([*FAMILIES, *UNLIKE_LLVMS]) == shipped_specs()


@pytest.mark.parametrize("name", FAMILIES)
def test_llvms_profile_reproduces_llvms_definitions(name, tmp_path):
    report, intrinsics = written(name, tmp_path, "--profile", "llvm")
    assert (report["variants"], len(intrinsics)) == FAMILIES[name]
    for intrinsic in intrinsics:
        assert intrinsic.definition == llvm_intrinsics()[intrinsic.name].definition
    # The test gives one instruction for each variant, and they all differ.
    (test,) = tmp_path.glob("*.ll")
    assemble(test.read_text())
    ptx = program("llc").run(test, "-o", "-", "-mtriple=nvptx64", "-mcpu=sm_100a", "-mattr=+ptx86").stdout
    mnemonics = re.findall(r"(?m)^\s*((?:cp|tcgen05|ldmatrix|stmatrix|cvt\.r)\S*)", ptx)
    assert len(mnemonics) == report["variants"] == len(set(re.findall("call .*", test.read_text())))


def test_the_specs_leave_out_no_tma_intrinsic():
    designed = {m.intrinsic.name for name in FAMILIES for m in design(read_spec(name), Profile.LLVM).members}
    assert {name for name in llvm_intrinsics() if "bulk.tensor" in name or "f2tf32" in name} <= designed


def test_the_documented_values_of_the_mma_flags_are_the_ones_that_llc_lowers():
    family = design(read_spec("tcgen05-mma"), Profile.LLVM)
    modifiers = family.spec.modifiers
    calls, expected = [], []
    for member in family.members:
        for variant in member.variants:
            numbers = [modifiers[at].numbers[variant[at]] for at in family.flags]
            constants = {at: 0 for at, argument in enumerate(member.intrinsic.arguments) if argument.immediate}
            calls.append(Call(member.intrinsic, constants | dict(enumerate(numbers, len(member.intrinsic.types) - 3))))
            kind, group, collector = (modifiers[at].values[variant[at]] for at in family.flags)
            expected.append({f"kind::{kind}", f"cta_group::{group}", f"collector::a::{collector}"})
    for words, mnemonics in zip(expected, Lowerer(program("llc")).lower(calls), strict=True):
        assert words <= set(mnemonics[-1].split("."))


@pytest.mark.parametrize(
    ("spec", "markup"),
    [
        *((name, "md") for name in shipped_specs()),
        ("ldmatrix", "rst"),
        ("tcgen05-mma", "rst"),
        (DATA / "move.toml", "rst"),
    ],
    ids=lambda value: str(value)[-11:],
)
def test_the_literal_profile_passes_check(spec, markup, tmp_path):
    count = len(run_json("design", spec, "--out", tmp_path, "--markup", markup)["intrinsics"])
    report = check(tmp_path, *(["--spec", spec] if markup == "md" else []))
    assert (report["findings"], report["intrinsics"], report["declarations"]) == ([], count, count)


def test_llvms_profile_passes_check_only_in_that_profile(tmp_path):
    run_json("design", "tcgen05-mma", "--out", tmp_path, "--profile", "llvm")
    assert check(tmp_path, "--spec", "tcgen05-mma", "--profile", "llvm")["findings"] == []
    assert {guideline for guideline, _ in found(check(tmp_path, "--spec", "tcgen05-mma"))} == {4, 9}


def generate(file, backend="-gen-intrinsic-impl"):
    command = [program("llvm-tblgen").path, file, "-I", llvm() / "include", backend]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_llvm_generates_code_from_the_file_alone_and_from_inside_its_own(tmp_path):
    spec = (DATA / "move.toml").read_text().replace('"ptr"', '"ptr addrspace(3)"').replace('"rn"', '"r_n"')
    (tmp_path / "move.toml").write_text(spec)
    run_json("design", tmp_path / "move.toml", "--out", tmp_path)
    assert "llvm.nvvm.move.im2col.2d.rz" in generate(tmp_path / "move.td")
    text = (tmp_path / "move.td").read_text().replace("#define TEST_INTRINSICS_SUPPRESS_DEFS", "")
    (tmp_path / "whole.td").write_text(text)
    code = generate(tmp_path / "whole.td")
    assert "llvm.nvvm.move.im2col.2d.r_n" in code and "llvm.nvvm.exit" in code
    assert (text.count("foreach "), text.count("DefaultAttrsIntrinsic<")) == (3, 1)


def test_llvm_has_every_type_that_a_spec_may_use(tmp_path):
    scalars = ["i1", "i8", "i16", "i32", "i64", "i128", "half", "bfloat", "float", "double"]
    vectors = [f"<{length} x {scalar}>" for length in range(1, 600) for scalar in scalars]
    types = [type_ for type_ in [*scalars, *vectors, "ptr", "ptr addrspace(7)"] if parse_type(type_)]
    (tmp_path / "types.toml").write_text(f'name = "types"\noperands = {types}\nreturns = ["v2bf16", "f32"]')
    _, (intrinsic,) = written(tmp_path / "types.toml", tmp_path)
    assert (list(intrinsic.types), intrinsic.returns) == (types, ("<2 x bfloat>", "float"))
    assert "llvm.nvvm.types" in generate(tmp_path / "types.td")


def test_it_says_which_guideline_decided_each_set_and_what_that_saves():
    report = run_json("design", DATA / "move.toml")
    assert [(item["name"], item["encoding"], item["guideline"], item["saves"]) for item in report["modifiers"]] == [
        ("mode", "name", 7, 0),
        ("dim", "name", 9, 0),
        ("rounding", "name", 8, 0),
        ("hint", "flag", 2, 6),
        ("scope", "flag", 2, 12),
    ]
    assert (report["variants"], len(report["intrinsics"]), report["saves"], report["files"]) == (36, 6, 30, [])
    assert [argument["type"] for argument in report["intrinsics"][0]["arguments"]] == ["ptr", "i32", "i1", "i8"]
    text = run("design", DATA / "move.toml").output
    assert "36 valid variants in 6 intrinsics, which saves 30" in text
    assert "rounding  name  guideline 8: it has invalid members: rp" in text


@pytest.mark.parametrize(("values", "intrinsics"), [(12, 12), (13, 1)])
def test_twelve_variants_are_few(values, intrinsics, tmp_path):
    (tmp_path / "f.toml").write_text(f'name = "f"\nmodifiers = [{{name = "k", values = {list(range(values))}}}]')
    assert len(run_json("design", tmp_path / "f.toml")["intrinsics"]) == intrinsics


def test_a_flat_intrinsic_takes_only_its_instructions_arguments(tmp_path):
    (tmp_path / "f.toml").write_text(
        'name = "f"\noperands = ["ptr", {type = "i64", when = {hint = true}}]\n'
        'modifiers = [{name = "hint", values = [true, false]}]'
    )
    _, intrinsics = written(tmp_path / "f.toml", tmp_path)
    assert {item.name: item.types for item in intrinsics} == {
        "llvm.nvvm.f": ("ptr",),
        "llvm.nvvm.f.hint": ("ptr", "i64"),
    }


def test_the_page_gives_every_value_of_every_flag(tmp_path):
    run_json("design", "tcgen05-mma", "--out", tmp_path, "--profile", "llvm")
    page = " ".join((tmp_path / "tcgen05_mma.md").read_text().split())
    assert "| 0 | `f16` | | 1 | `tf32` | | 2 | `f8f6f4` | | 3 | `i8` |" in page
    assert "| Value | `cta_group` | | --- | --- | | 1 | `1` | | 2 | `2` |" in page
    assert "Only 0 to 1 are valid for `llvm.nvvm.tcgen05.mma.tensor.ashift`" in page
    assert "`%scale_d` is an immediate operand, from 0 to 15." in page


@st.composite
def specs(draw):
    sizes = draw(st.lists(st.integers(1, 4), min_size=2, max_size=4))
    sets = {
        f"m{at}": [f"v{at}_{n}" for n in range(size)] if size > 1 else [False, True] for at, size in enumerate(sizes)
    }

    sets["in"] = draw(st.sampled_from([[1, 2], [4, 2, 8]]))  # a keyword of TableGen

    def condition(least):
        names = draw(st.lists(st.sampled_from(list(sets)), min_size=least, max_size=2, unique=True))
        return "{" + ", ".join(f"{name} = {draw(st.sampled_from(sets[name]))!r}" for name in names) + "}"

    kinds = [
        '"ptr"',
        '"i1"',
        '"i32"',
        '"i8", immediate = true',
        '"i32", immediate = [0, 3]',
        '"<in * 2 x half>"',
        '"anyint"',
    ]
    kinds += ['"ptr addrspace(3)", count = "in - 1", attributes = ["ReadOnly"]', '"<in x i32>", count = 2']
    operands = [
        f"{{type = {kind}, when = {condition(0)}}}" for kind in draw(st.lists(st.sampled_from(kinds), max_size=4))
    ]
    modifiers = [
        f"{{name = {name!r}, values = {values}, first_order = {draw(st.integers(0, 4)) == 4}}}"
        for name, values in sets.items()
    ]
    invalid = [condition(1) for _ in range(draw(st.integers(0, 2)))]
    properties = [f"{{name = 'COLD', when = {condition(0)}}}"]
    lists = {"properties": properties, "operands": operands, "modifiers": modifiers, "invalid": invalid}
    text = 'name = "any"\n' + "".join(f"{key} = [{', '.join(items)}]\n" for key, items in lists.items())
    return text.replace("True", "true").replace("False", "false").replace("COLD", "IntrCold")


@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(text=specs(), profile=st.sampled_from(["literal", "llvm"]))
def test_llvm_reads_back_any_design_and_check_passes_it(text, profile, tmp_path_factory):
    folder = tmp_path_factory.mktemp("design")
    spec = folder / "any.toml"
    spec.write_text(text)
    try:
        read_spec(str(spec))
    except InputError as error:
        assert "rules out every combination" in str(error)
        return
    _, intrinsics = written(spec, folder, "--profile", profile)
    members = design(read_spec(str(spec)), Profile(profile)).members
    assert {item.definition for item in intrinsics} == {member.intrinsic.definition for member in members}
    assemble((folder / "any.ll").read_text())
    assert check(folder, "--spec", spec, "--profile", profile)["findings"] == []


def test_the_instruction_table_is_current_and_unambiguous():
    result = run_python(ROOT / "scripts" / "instruction_table.py", llvm())
    assert result.stdout == instructions.TABLE.read_text(), "run scripts/instruction_table.py"
    mnemonics = [row.split("\t")[0] for row in result.stdout.splitlines()[1:]]
    assert len(mnemonics) == len(set(map(instructions.canonical, mnemonics)))
    assert sum(mnemonic.startswith("cp.") for mnemonic in mnemonics) == 386


def test_an_instruction_matches_whatever_the_order_of_its_modifiers():
    copy = "cp.async.bulk.tensor.2d"
    assert (
        str(instructions.equivalent_of(f"{copy}.cta_group::2.shared::cluster.global.mbarrier::complete_tx::bytes"))
        == "llvm.nvvm.cp.async.bulk.tensor.g2s.tile.2d(multicast=0, cache_hint=0, cta_group=2)"
    )
    assert instructions.equivalent_of(f"{copy}.global.shared::cta.bulk_group").intrinsic.endswith("s2g.tile.2d")
    assert instructions.equivalent_of(f"{copy}.shared::cta.global.bulk_group") is None


def test_a_run_time_predicate_is_not_taken_for_a_set_that_is_always_off(tmp_path):
    spec = tmp_path / "f.toml"
    spec.write_text(
        'name = "f"\noperands = [{type = "i1", when = {on = false}}]\ninvalid = [{on = true}]\n'
        'modifiers = [{name = "on", values = [false, true]}]'
    )
    run_json("design", spec, "--out", tmp_path)
    assert check(tmp_path, "--spec", spec)["findings"] == []
