"""A violation of each guideline, in intrinsics that llc has never heard of."""

import itertools

import pytest

from tests.intrinsics.support import DATA, check, found, llvm, run, run_json
from tests.support import run_tileport
from tileport.diagnostics.rules import catalogue

HINT = "i1 immarg %flag_hint"
SCOPE = "i8 immarg %flag_scope 0 3"


def plant(folder, intrinsics, *, prose=None, page=True):
    """Write new.td and its page from parameters such as "i8 immarg %flag_scope 0 3", whose numbers are its Range."""
    definitions, declarations, names = [], [], set()
    for name, parameters in intrinsics.items():
        types, properties, documented = [], [], []
        for index, parameter in enumerate(parameters):
            words = parameter.split()
            types.append(f"llvm_{words[0]}_ty")
            properties += [f"ImmArg<ArgIndex<{index}>>"] * ("immarg" in words)
            if words[-1].isdigit():
                properties.append(f"Range<ArgIndex<{index}>, {words.pop(-2)}, {words.pop()}>")
            documented.append(" ".join(words))
            names.add(words[-1])
        record = "int_nvvm_" + name.replace(".", "_")
        definitions.append(f"def {record} : Intrinsic<[], [{', '.join(types)}], [{', '.join(properties)}]>;\n")
        declarations.append(f"declare void @llvm.nvvm.{name}({', '.join(documented)})\n")
    header = '#define TEST_INTRINSICS_SUPPRESS_DEFS\ninclude "llvm/IR/Intrinsics.td"\n'
    (folder / "new.td").write_text(header + "".join(definitions))
    if page:
        prose = "".join(f"`{name}` does a job.\n" for name in sorted(names)) if prose is None else prose
        (folder / "new.md").write_text(f"# New\n\n```llvm\n{''.join(declarations)}```\n\n{prose}")
    return folder / "new.td"


def test_guideline_1_advises_a_small_family_to_stay_flat(tmp_path):
    report = check(plant(tmp_path, {"new": ["ptr %p", HINT, SCOPE]}))
    assert (found(report), found(report, "advice")) == ([], [(1, "new")])


def test_guideline_2_advises_a_large_family_to_use_flags(tmp_path):
    names = [f"new.{rank}d{hint}" for rank in range(1, 8) for hint in ("", ".hint")]
    report = check(plant(tmp_path, {name: ["i32 %d"] * int(name[4]) for name in names}))
    assert (found(report), found(report, "advice")) == ([], [(2, "new.*")])
    assert "14 intrinsics would be 7 with a flag for {.hint, none}" in report["advice"][0]["message"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"page": False}, [(3, "new")]),
        ({"prose": "`%hint` is the policy, and `%flag_scope` the scope."}, [(3, "new")]),
        ({"prose": "The last argument is a flag."}, [(3, "new")]),
        ({"prose": "The last two arguments are flags."}, []),
    ],
)
def test_guideline_3(options, expected, tmp_path):
    assert found(check(plant(tmp_path, {"new": ["i64 %hint", HINT, SCOPE]}, **options))) == expected


@pytest.mark.parametrize(
    ("parameters", "literal", "practice"),
    [
        (["ptr %p", "i32 immarg %kind 0 3"], [4], []),
        (["ptr %p", "i32 immarg %flag_kind"], [4], []),
        (["ptr %p", "i16 immarg %kind 0 3"], [4], [4]),
        (["ptr %p", "i8 %kind 0 3"], [5], [5]),
        (["ptr %p", "i1 %flag_hint"], [5], [5]),
        (["ptr %p", "i1 immarg %high", "i32 %n"], [6], [6]),
        (["ptr %p", SCOPE, "i64 immarg %offset"], [6], [6]),
        (["i1 %predicate", "i32 immarg %count", "i64 immarg %shift 0 16", "ptr %p"], [], []),
    ],
)
def test_guidelines_4_5_and_6(parameters, literal, practice, tmp_path):
    file = plant(tmp_path, {"new": parameters})
    assert found(check(file)) == [(guideline, "new") for guideline in literal]
    assert found(check(file, "--profile", "llvm")) == [(guideline, "new") for guideline in practice]


def test_the_page_can_say_that_a_small_constant_is_an_operand(tmp_path):
    file = plant(tmp_path, {"new": ["i32 immarg %lane 0 4", "ptr %p"]}, prose="`%lane` is an immediate operand.")
    assert found(check(file)) == []


def test_an_immarg_past_the_last_argument_in_a_file_that_uses_nvvms_classes(tmp_path):
    (tmp_path / "new.td").write_text(
        "\ndef int_nvvm_new : DefaultAttrsIntrinsicFlags<[], [llvm_shared_ptr_ty], [], [ImmArg<ArgIndex<1>>]>;"
    )
    result = run_tileport("intrinsics", "check", "new.td", "--llvm", llvm(), cwd=tmp_path)
    assert result.returncode == 1
    assert result.stdout.startswith(
        "new.td:2:1: TP705 a flag is not an ImmArg\n  llvm.nvvm.new\n  ImmArg names ArgIndex<1>, but"
    )


@pytest.mark.parametrize(
    "odd",
    [
        ["i32 %n", "ptr %p", HINT, SCOPE, "i8 immarg %flag_kind 0 4"],
        ["ptr %p", "i32 %n", SCOPE, HINT, "i8 immarg %flag_kind 0 4"],
        ["ptr %p", "i32 %n", HINT, "i8 immarg %flag_kind 0 4", SCOPE],
        ["ptr %p", "i32 %n", HINT, SCOPE],
    ],
    ids=["operands swapped", "flags swapped", "flags of one type swapped", "flag missing"],
)
def test_guideline_10_blames_the_odd_one_out(odd, tmp_path):
    usual = ["ptr %p", "i32 %n", HINT, SCOPE, "i8 immarg %flag_kind 0 4"]
    assert found(check(plant(tmp_path, {"new.a": odd, "new.b": usual, "new.c": usual}))) == [(10, "new.a")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ptr %p", "ptr addrspace(3) %p", "argument 0 is documented as ptr addrspace(3), but TableGen has ptr"),
        ("ptr %p, ", "", "documented with 1 argument, but TableGen has 2"),
        ("ptr %p", "..., i16 %m", "do not fit"),
        ("void", "i32", "documented to return i32, but returns void"),
        ("new.copy", "new.cpy", "the nearest is llvm.nvvm.new.copy"),
    ],
)
def test_a_wrong_declaration(old, new, message, tmp_path):
    file = plant(tmp_path, {"new.copy": ["ptr %p", "i32 %n"]})
    page = tmp_path / "elsewhere.md"
    page.write_text((tmp_path / "new.md").read_text().replace(old, new))
    (finding,) = check(file, "--docs", page)["findings"]
    assert (finding["code"], finding["file"], finding["line"]) == ("TP712", str(page), 4)
    assert message in finding["message"]


SETS = {
    "mode": (["tile", "im2col"], "i8 immarg %flag_mode 0 2"),
    "dim": (["1d", "2d"], "i8 immarg %flag_dim 0 2"),
    "rounding": (["rn", "rz"], "i8 immarg %flag_rounding 0 3"),
    "hint": (["", "hint"], HINT),
    "scope": (["cta", "gpu", "sys"], SCOPE),
}


def family(*flags):
    """The intrinsics of move.toml, with these sets as flags."""
    words = itertools.product(*(values for name, (values, _) in SETS.items() if name not in flags))
    names = [".".join(filter(None, ["move", *name])) for name in words]
    return {name: ["ptr %p", "i32 %n", *(SETS[flag][1] for flag in flags)] for name in names if "im2col.1d" not in name}


def against_spec(folder, intrinsics, *options):
    report = check(plant(folder, intrinsics), "--spec", DATA / "move.toml", *options)
    return {(item["guideline"], item["message"]) for item in report["findings"]}


def test_a_family_that_follows_its_spec_in_either_order_of_flags(tmp_path):
    assert against_spec(tmp_path, family("hint", "scope")) == set()
    assert against_spec(tmp_path, family("scope", "hint")) == set()


def test_guideline_7(tmp_path):
    first_order = (7, "mode is first-order, but is a flag; put it in the name")
    assert first_order in against_spec(tmp_path, family("mode", "hint", "scope"))
    assert against_spec(tmp_path, family("scope")) == {
        (7, "hint is supplementary and valid everywhere, but is in the name, not a flag")
    }


@pytest.mark.parametrize("profile", ["literal", "llvm"])
def test_guideline_8(profile, tmp_path):
    assert against_spec(tmp_path, family("rounding", "hint", "scope"), "--profile", profile) == {
        (8, "rounding is a flag, but has invalid members: rp")
    }


def test_guideline_8_sees_a_range_wider_than_the_set(tmp_path):
    wide = {name: [*parameters, "i8 immarg %flag_scope 0 4"] for name, parameters in family("hint", "scope").items()}
    assert against_spec(tmp_path, {name: [*items[:3], items[4]] for name, items in wide.items()}) == {
        (8, "the Range of scope admits values besides its members, 0 to 2")
    }


def test_guideline_9_accepts_a_narrowed_range_only_in_llvms_profile(tmp_path):
    intrinsics = family("dim", "hint", "scope")
    admits = (9, "dim is a flag, and admits the invalid combination mode=im2col, dim=1d")
    assert against_spec(tmp_path, intrinsics, "--profile", "llvm") == {admits}
    for name in ("move.im2col.rn", "move.im2col.rz"):
        intrinsics[name][2] = "i8 immarg %flag_dim 1 2"
    assert against_spec(tmp_path, intrinsics, "--profile", "llvm") == set()
    assert against_spec(tmp_path, intrinsics) == {
        (9, "dim is a flag, but has invalid combinations, such as mode=im2col, dim=1d")
    }


def test_guideline_11(tmp_path):
    whole = family("hint", "scope")
    ((guideline, message),) = against_spec(tmp_path, {name: whole[name] for name in whole if "im2col" not in name})
    assert guideline == 11 and "no intrinsic gives 12 of the 36 variants" in message and "mode=im2col" in message
    ((guideline, message),) = against_spec(tmp_path, {**whole, "move.im2col.1d.rn": whole["move.tile.1d.rn"]})
    assert guideline == 11 and "it gives no variant" in message
    ((guideline, message),) = against_spec(tmp_path, {name: parameters[:3] for name, parameters in whole.items()})
    assert guideline == 11 and "one flag for each set that its name leaves open (hint, scope)" in message


def test_a_spec_reveals_a_flag_that_nothing_else_marks_and_operands_out_of_order(tmp_path):
    unmarked = {name: ["ptr %p", "i32 %n", "i1 %h", SCOPE] for name in family("hint", "scope")}
    assert found(check(plant(tmp_path, unmarked))) == []
    assert {guideline for guideline, _ in against_spec(tmp_path, unmarked)} == {5}
    swapped = {name: ["i32 %n", "ptr %p", HINT, SCOPE] for name in unmarked}
    assert {guideline for guideline, _ in against_spec(tmp_path, swapped)} == {10}


def test_a_baseline_hides_what_was_there_and_counts_what_is_gone(tmp_path):
    baseline = tmp_path / "baseline.json"
    file = plant(tmp_path, {"old": [HINT, "ptr %p"], "gone": [HINT, "ptr %p"]})
    run_json("check", file, "--llvm", llvm(), "--write-baseline", baseline)
    assert found(check(file, "--baseline", baseline)) == []
    plant(tmp_path, {"new": [HINT, "ptr %p"], "old": [HINT, "ptr %p"]})
    assert found(check(file, "--baseline", baseline)) == [(6, "new")]
    text = run("check", file, "--llvm", llvm(), "--baseline", baseline).output
    assert "The baseline hides 2. 2 of its entries no longer apply." in text


def test_rule_explains_every_code():
    assert {f"TP{number}" for number in range(701, 713)} <= set(catalogue())
