import json

import pytest

from tests.intrinsics.support import DATA, assemble, check, error_of, found, llvm, run, run_json, written
from tests.support import run_python

GOOD = (DATA / "copy.toml").read_text()
OPERANDS = 'operands = ["ptr", "i32"]'
DIMS = 'values = ["1d", "2d", "3d"]'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "copy"', "", "name: this key is missing"),
        ('name = "copy"', "name = 3", "name: expected a string, found 3"),
        ('name = "copy"', 'name = "../copy"', "name: expected words and {slots} joined by dots"),
        ('name = "copy"', 'name = "copy.{mod}"', "name: {mod} is not the slot of a modifier set; did you mean {mode}?"),
        ('name = "copy"', 'name = "copy.{dim}.{dim}"', "name: {dim} appears twice"),
        ('name = "copy"', 'name = "{dim}"', "name: it needs a word besides the slots"),
        ('name = "copy"', 'name = "copy', "not valid TOML"),
        ("returns = []", "version = 3\nfuture = 1", "version: this tileport reads versions 1 to 2, not 3"),
        ("returns = []", 'version = 1\nreturns = ["anyptr"]', 'returns[0]: "anyptr" needs `version = 2`'),
        ("returns = []", "version = 1\ndefault_attributes = false", "default_attributes: false needs `version = 2`"),
        ("returns = []", 'version = 1\nproperties = ["Commutative"]', 'properties[0]: "Commutative" needs `version'),
        ("returns = []", 'properties = [{name = "IntrCold", if = {}}]', "properties[0].if: unknown key"),
        ("returns = []", 'returns = ["LLVMMatchType<0>"]', "returns: llvm.nvvm.copy.tile.1d has no overloaded type"),
        ("returns = []", 'returns = ["<dim x i32>"]', "returns[0]: expected a number, or a set of integers"),
        ("returns = []", 'returns = ["<2 * 3 x i32>"]', "returns[0]: LLVM's intrinsics have no <6 x i32>, which mode="),
        ("returns = []", 'returns = ["<2 * 2 x ptr>"]', 'returns[0]: "<2 * 2 x ptr>" is not a type'),
        ("returns = []", 'returns = [{type = "i8", count = "4 / 0"}]', "returns[0].count: expected a number, or"),
        ("returns = []", 'returns = [{type = "i8", count = "1 + 2 * 3"}]', "returns[0].count: expected a number, or"),
        ("returns = []", 'returns = [{type = "i8", count = "99 * 2"}]', "returns[0].count: an operand is repeated at"),
        ("returns = []", f'returns = ["<2{" * 9999" * 1200} x i8>"]', "returns[0]: expected a number, or a set of"),
        (
            "returns = []",
            "returns = [" + '{type = "i8", count = 128},' * 3 + "]",
            "returns: an intrinsic has at most 257",
        ),
        ("returns = []", 'returns = ["ptr addrspace(256)"]', 'returns[0]: "ptr addrspace(256)" is not a type'),
        ("returns = []", 'properties = ["IntrNoMem", "IntrReadMem"]', "cannot be both IntrNoMem and IntrReadMem"),
        ("returns = []", 'properties = ["NoUndef<RetIndex>"]', "properties: llvm.nvvm.copy.tile.1d returns nothing"),
        ("returns = []", "retruns = []", "retruns: unknown key; did you mean returns?"),
        ("returns = []", 'returns = "i32"', "returns: expected an array"),
        ("returns = []", 'properties = ["NoMem"]', 'properties[0]: "NoMem" is not known; did you mean IntrNoMem?'),
        (OPERANDS, 'operands = ["ptr", "i33"]', 'operands[1]: "i33" is not a type'),
        (OPERANDS, 'operands = [{name = "p"}]', "operands[0].type: this key is missing"),
        (OPERANDS, 'operands = [{type = "ptr", immediate = true}]', "operands[0].immediate: an immediate operand is"),
        (OPERANDS, 'operands = [{type = "i8", immediate = [0, 300]}]', "operands[0].immediate: expected true, or"),
        (OPERANDS, 'operands = [{type = "i8", attributes = ["ReadOnly"]}]', "operands[0].attributes: only NoUndef"),
        (OPERANDS, 'operands = [{type = "i8", count = "mode"}]', "operands[0].count: expected a number, or a set"),
        (OPERANDS, 'operands = [{type = "i8", count = 0}]', "operands[0].count: expected 1 to 128"),
        (OPERANDS, 'operands = [{type = "i8", name = "flag_x"}]', 'operands[0].name: the word "flag"'),
        (OPERANDS, 'operands = [{type = "i8", when = {dim = []}}]', "operands[0].when.dim: expected at least one"),
        (OPERANDS, 'operands = [{type = "i8", name = "a"}, {type = "i8", name = "a"}]', "operands: two are named a"),
        ('dim = "1d" }', 'dim = "9d" }', 'invalid[0].dim: "9d" is not a value of dim; expected one of 1d, 2d, 3d'),
        ('dim = "1d" }', 'dims = "1d" }', "invalid[0].dims: unknown modifier set; did you mean dim?"),
        ('{ mode = "im2col", dim = "1d" }', "{}", "invalid[0]: expected at least one modifier set"),
        ('"im2col", dim = "1d"', '["im2col", "tile"]', "invalid: it rules out every combination"),
        ('name = "dim"', 'name = "mode"', 'modifiers[1]: "mode" appears twice'),
        ("first_order = true", 'first_order = "yes"', "modifiers[0].first_order: expected true or false"),
        (DIMS, f"values = [1, {2**63}]", "modifiers[1].values: TableGen's integers have 64 bits"),
        (DIMS, "values = []", "modifiers[1].values: a set has 1 to 127 values"),
        (DIMS, 'values = ["1d", "1d"]', 'modifiers[1].values[1]: "1d" appears twice'),
        (DIMS, 'values = ["1d", 2]', "modifiers[1].values[1]: expected a string, found 2"),
        (DIMS, 'values = ["1d", "2 d"]', 'modifiers[1].values: "2 d" cannot be part of a name'),
        (DIMS, DIMS + '\nspelling = "d"', 'modifiers[1].spelling: two values are both spelled "d"'),
        (DIMS, 'values = ["1d", "1d.cache.hint"]', "would both be llvm.nvvm.copy.tile.1d.cache.hint"),
    ],
)
def test_a_bad_spec_gets_its_key_and_the_reason(old, new, message, tmp_path):
    assert old in GOOD
    (tmp_path / "bad.toml").write_text(GOOD.replace(old, new))
    error = error_of("design", tmp_path / "bad.toml", "--out", tmp_path / "out")
    assert error.startswith(f"error: {tmp_path / 'bad.toml'}: ") and message in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("word", ["f16", "v2i32_sat", "_x"])
def test_a_name_may_not_look_like_an_instance_of_an_overloaded_one(word, tmp_path):
    spec = tmp_path / "f.toml"
    spec.write_text(f'name = "f"\noperands = ["anyptr"]\nmodifiers = [{{name = "{word}", values = [false, true]}}]')
    assert f"modifiers: llvm.nvvm.f.{word} would read as an instance of the overloaded" in error_of("design", spec)


def test_names_that_tablegen_or_ir_cannot_take_as_they_are(tmp_path):
    sets = ", ".join(f'{{name = "{name}", values = ["a", "b"]}}' for name in ("in", "mod_in"))
    spec = tmp_path / "f.toml"
    spec.write_text(f'name = "f"\noperands = [{{name = "2d", type = "i32"}}]\nmodifiers = [{sets}]')
    assert len(written(spec, tmp_path)[1]) == 4
    assemble((tmp_path / "f.ll").read_text())


@pytest.mark.parametrize("start", ["#", "-", ">", "```", "2.", "%", "declare"])
def test_no_line_of_a_doc_starts_a_block_of_the_page(start, tmp_path):
    doc = f"{start if not start[0].isalnum() else 'A'} " + f"words {start} " * 60
    (tmp_path / "f.toml").write_text(f'name = "f"\ndoc = "{doc}"')
    run_json("design", tmp_path / "f.toml", "--out", tmp_path)
    lines = (tmp_path / "f.md").read_text().partition("Overview:\n\n")[2].splitlines()
    assert len(lines) > 3 and not any(line.startswith(start) for line in lines)
    assert " ".join(lines).lstrip("\\") == f"{doc}The family has 1 intrinsic for 1 variant of the instruction."


def test_a_row_of_stars_in_a_page_is_one_wildcard(tmp_path):
    (tmp_path / "page.md").write_text(f"declare void @llvm.nvvm.{'*' * 60}z()")
    assert ("TP712", "*" * 60 + "z") in found(check(DATA / "patterns.td", "--docs", tmp_path / "page.md"))


def test_too_many_combinations_are_refused_without_counting_them_out(tmp_path):
    sets = "".join(f'[[modifiers]]\nname = "m{number}"\nvalues = [false, true]\n' for number in range(60))
    (tmp_path / "huge.toml").write_text('name = "huge"\n' + sets)
    assert f"modifiers: {2**60:,} combinations are past the limit of 20,000" in error_of(
        "design", tmp_path / "huge.toml"
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(encoding, tmp_path):
    (tmp_path / "copy.toml").write_bytes(GOOD.replace("\n", "\r\n").encode(encoding))
    assert run_json("design", tmp_path / "copy.toml") == run_json("design", DATA / "copy.toml")


def test_files_that_cannot_be_read_or_written(tmp_path):
    (tmp_path / "latin.toml").write_bytes(b'name = "copy"\n# caf\xe9\n')
    assert "latin.toml:2: this is not UTF-8" in error_of("design", tmp_path / "latin.toml")
    assert "cannot read" in error_of("design", tmp_path / "missing.toml")
    assert "did you mean tma-g2s?" in error_of("design", "tma_g2s")
    assert "cannot make the folder" in error_of("design", "tma-g2s", "--out", tmp_path / "latin.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[", "is not a baseline"),
        ("[]", "expected a table"),
        ('{"schema": 1, "findings": []}', "version: this key is missing"),
        ('{"version": 2, "findings": []}', "version: this tileport reads version 1, not 2"),
        ('{"version": 1, "findings": [{"code": "TP704"}]}', "findings[0].subject: this key is missing"),
    ],
)
def test_a_bad_baseline(text, message, tmp_path):
    (tmp_path / "baseline.json").write_text(text)
    assert message in error_of("check", llvm(), "--baseline", tmp_path / "baseline.json")


def test_a_path_that_is_not_llvm(tmp_path):
    assert "does not exist" in error_of("check", tmp_path / "missing.td")
    assert "is not a .td file" in error_of("check", DATA / "copy.toml")
    assert "has neither .td files nor" in error_of("check", tmp_path, "--llvm", llvm())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def Nothing;", "defines no llvm.nvvm.* intrinsic"),
        (
            "def int_nvvm_a : Intrinsic<[], [llvm_shared_ptr_ty]>;\n"
            "def int_nvvm_b : Intrinsic<[], [], [ImmArg<ArgIdx<0>>]>;",
            "new.td:2:44: error: Expected a class name, got 'ArgIdx'",
        ),
    ],
)
def test_a_file_that_gives_no_intrinsics(text, message, tmp_path):
    (tmp_path / "new.td").write_text(text)
    assert message in error_of("check", tmp_path / "new.td", "--llvm", llvm())


def test_a_missing_tool_gets_a_message_that_says_what_to_install(tmp_path):
    bare = {"PATH": str(tmp_path)}
    error = error_of("check", env=bare)
    assert "found no llvm-tblgen" in error and "apt install llvm-22 llvm-22-dev llvm-22-doc" in error
    assert "found no llvm-tblgen" in json.loads(run("check", "--json", env=bare).stdout)["error"]

    old = tmp_path / "llvm-tblgen"
    old.write_text("#!/bin/sh\necho LLVM version 14.0.6\n")
    old.chmod(0o755)
    assert "llvm-tblgen is LLVM 14.0.6" in error_of("check", env=bare)
    old.write_text("#!/bin/sh\necho LLVM version 22.1.0\n")
    assert "found no llc" in error_of("check", env=bare)
    (tmp_path / "llc").symlink_to(llvm() / "bin" / "llc")
    assert "came without include/llvm/IR/Intrinsics.td" in error_of("check", env=bare)


def test_design_needs_neither_llvm_nor_triton(tmp_path):
    code = (
        "import sys; from tileport.cli import main\n"
        "main(['intrinsics', 'design', 'tma-s2g'], standalone_mode=False)\n"
        "assert not {'torch', 'triton'} & set(sys.modules)"
    )
    result = run_python("-c", code, env={"PATH": str(tmp_path)})
    assert (result.returncode, result.stderr) == (0, "") and "9 intrinsics" in result.stdout
