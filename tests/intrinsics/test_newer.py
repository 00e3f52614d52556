"""`check` on sources that are newer than the tools, and on a patch to them."""

import json
import os
import shutil
import subprocess

import pytest

from tests.intrinsics.support import DATA, check, error_of, found, llvm, run

NVVM = "llvm/include/llvm/IR/IntrinsicsNVVM.td"
PAGE = "llvm/docs/NVPTXUsage.md"
BASE = """\
def int_nvvm_fabs : DefaultAttrsIntrinsic<[llvm_anyfloat_ty], [LLVMMatchType<0>]>;
def int_nvvm_idp2a_s_s : Intrinsic<[llvm_i32_ty], [llvm_i32_ty, llvm_i32_ty, llvm_i1_ty, llvm_i32_ty],
  [ImmArg<ArgIndex<2>>]>;
def int_nvvm_old : Intrinsic<[], [llvm_i1_ty, llvm_ptr_ty], [ImmArg<ArgIndex<0>>]>;
"""
LANE = (
    "def int_nvvm_pick : Intrinsic<[], [llvm_i32_ty, llvm_ptr_ty], [ImmArg<ArgIndex<0>>, Range<ArgIndex<0>, 0, 4>]>;\n"
)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def checkout(tmp_path):
    """A small LLVM 99 that was never built. As in LLVM 23, a matched type keeps its index in OverloadIndex."""
    shutil.copytree(llvm() / "include/llvm/CodeGen", tmp_path / "llvm/include/llvm/CodeGen")
    base = (
        (llvm() / "include/llvm/IR/Intrinsics.td").read_text().replace("let Number = num;", "int OverloadIndex = num;")
    )
    classes = base.partition("#ifndef TEST_INTRINSICS_SUPPRESS_DEFS")[0]
    assert "int OverloadIndex" in classes
    files = {
        "llvm/include/llvm/IR/Intrinsics.td": classes,
        "llvm/CMakeLists.txt": "",
        "cmake/Modules/LLVMVersion.cmake": "  set(LLVM_VERSION_MAJOR 99)\n  set(LLVM_VERSION_SUFFIX git)\n",
        NVVM: BASE,
        PAGE: "# Usage\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    git(tmp_path, "init", "-b", "main")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "Start")
    return tmp_path


def test_it_names_both_versions_and_measures_what_llc_has(checkout):
    append(checkout / NVVM, "def int_nvvm_odd : Intrinsic<[], [llvm_x86mmx_ty]>;\n")  # llc cannot parse this type
    report = check(checkout)
    assert (report["llvm"], report["tools"]["llc"][:3]) == ("99.0.0git", "22.")
    assert [item["intrinsic"] for item in report["arguments"] if item["measured"]] == ["llvm.nvvm.idp2a.s.s"]
    assert "LLVM 99.0.0git, read with llvm-tblgen 22." in run("check", checkout, "--llvm", llvm()).output


def test_what_an_older_llc_cannot_lower_is_not_checked_until_the_page_decides(checkout):
    before = found(check(checkout))
    append(checkout / NVVM, LANE)
    report = check(checkout)
    assert found(report) == before
    assert "which arguments are flags in 1 intrinsic (pick): llc 22." in report["unchecked"][-1]
    assert [item["role"] for item in report["arguments"] if "pick" in item["intrinsic"]] == ["unchecked"]

    append(checkout / PAGE, "declare void @llvm.nvvm.pick(i32 %lane, ptr %p)\n\n`%lane` is a flag.\n")
    report = check(checkout)
    assert (set(found(report)) - set(before), len(report["unchecked"])) == ({(4, "pick"), (6, "pick")}, 1)


def test_syntax_that_an_older_tblgen_lacks_names_the_cause(checkout):
    append(checkout / NVVM, "defvar x = !future(1);\n")
    assert "The sources are LLVM 99.0.0git, and may need their own" in error_of("check", checkout, "--llvm", llvm())


def test_todays_patterns_name_their_intrinsics():
    report = check(DATA / "patterns.td", "--profile", "llvm")
    assert (found(report), report["declarations"]) == ([], 7)


def test_a_wrong_declaration_is_seen_through_a_pattern(tmp_path):
    page = tmp_path / "page.md"
    page.write_text((DATA / "patterns.md").read_text().replace("(float %a, i1 %flag_sat)", "(half %a, i1 %flag_sat)"))
    report = check(DATA / "patterns.td", "--docs", page, "--profile", "llvm")
    assert [item["intrinsic"] for item in report["findings"]] == ["llvm.nvvm{.low, .high}.to.half"]


def test_since_reports_only_what_the_branch_adds_or_changes(checkout):
    assert check(checkout, "--since", "HEAD")["findings"] == []
    git(checkout, "branch", "patch")
    (checkout / NVVM).write_text(BASE.partition("def int_nvvm_old")[0])
    git(checkout, "commit", "-am", "Main moves on")
    git(checkout, "checkout", "patch")
    changed = BASE.replace("[llvm_i32_ty], [llvm_i32_ty,", "[llvm_i64_ty], [llvm_i32_ty,")
    (checkout / NVVM).write_text("// Every line moves.\n" + changed + LANE)
    git(checkout, "commit", "-am", "Add a family")
    append(checkout / PAGE, "declare i32 @llvm.nvvm.fabs.f32(float %a)\n")  # not committed

    report = check(checkout, "--since", "main")
    assert found(report) == [("TP712", "fabs.f32"), (3, "idp2a.s.s"), (6, "idp2a.s.s")]
    assert [report["since"][key] for key in ("added", "changed", "removed")] == [
        ["llvm.nvvm.pick"],
        ["llvm.nvvm.idp2a.s.s"],
        [],
    ]
    assert "(pick)" in report["unchecked"][-1]


def test_github_gets_an_annotation_on_the_line_of_the_patch(checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    append(checkout / NVVM, 'foreach n = ["a", "b"] in\n  ' + BASE.splitlines()[-1].replace("old", "new_ # n"))
    result = run("check", ".", "--llvm", llvm(), "--since", "main", "--format", "github")
    errors = [line for line in result.output.splitlines() if line.startswith("::error")]
    assert (result.exit_code, len(errors)) == (1, 2)
    assert errors[1].startswith(
        f"::error file={NVVM},line=6,col=1,title=TP706 an operand follows a flag::llvm.nvvm.new.a and 1 more: "
    )


def test_github_is_told_what_was_not_checked_and_takes_no_command_from_a_name(checkout):
    append(checkout / NVVM, LANE.replace("]>;", '], "llvm.nvvm.pick\\n::error::planted">;'))
    result = run("check", checkout, "--llvm", llvm(), "--since", "main", "--format", "github")
    commands = [line for line in result.output.splitlines() if line.startswith("::")]
    assert [line.partition(": ")[0] for line in commands] == ["::notice::Not checked"] * 2
    assert "which arguments are flags in 1 intrinsic" in commands[1]


def test_no_program_of_the_sources_runs_where_others_are_named(checkout):
    (checkout / "cmake/Modules/LLVMVersion.cmake").unlink()
    (checkout / "new.td").write_text(LANE)
    (checkout / "build/bin").mkdir(parents=True)
    for folder in ("build/bin", "llvm/docs"):
        (checkout / folder / "llvm-tblgen").write_text(f"#!/bin/sh\n: > '{checkout}/ran'\necho LLVM version 21.0.0\n")
        (checkout / folder / "llvm-tblgen").chmod(0o755)
    assert check(checkout)["llvm"] == "unknown"
    (checkout / "new.td").rename(checkout / "llvm/docs/new.td")
    path = {"PATH": f"{llvm() / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    assert "1 intrinsic" in run("check", checkout / "llvm/docs", env=path).output
    assert not (checkout / "ran").exists()


def test_since_follows_a_folder_through_includes_renames_and_untracked_files(checkout):
    folder, old = checkout / "my files", BASE.splitlines()[-1]
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/classes.td").write_text("class Helper;\n")
    (folder / "a.td").write_text(f'include "parts/classes.td"\n{old}')
    (folder / "gone.td").write_text(old.replace("old", "gone"))
    git(checkout, "add", ".")
    git(checkout, "commit", "-m", "Add a folder")
    (folder / "a.td").rename(folder / "b.td")
    (folder / "gone.td").unlink()
    (folder / "new.td").write_text(old.replace("old", "new"))
    report = check(folder, "--since", "HEAD")
    assert found(report) == [(3, "new"), (6, "new")]
    assert (report["since"]["added"], report["since"]["removed"]) == (["llvm.nvvm.new"], ["llvm.nvvm.gone"])


def test_since_follows_a_lone_file_and_a_page_that_changed_its_markup(checkout):
    (checkout / "new.td").write_text(BASE.splitlines()[-1])
    assert found(check(checkout / "new.td", "--since", "HEAD")) == [(3, "old"), (6, "old")]
    (checkout / "new.rst").write_text("declare i8 @llvm.nvvm.old()\n")
    git(checkout, "add", ".")
    git(checkout, "commit", "-m", "Add a file")
    git(checkout, "mv", "new.rst", "new.md")
    assert check(checkout / "new.td", "--since", "HEAD")["findings"] == []


def test_since_needs_a_checkout_and_a_revision(checkout):
    options = ("--llvm", llvm(), "--since")
    for revision in ("nowhere", "", "--all"):
        assert f"git knows no revision {revision} in" in error_of("check", checkout, *options, revision)
    assert "only one of" in json.loads(run("check", *options, "main", "--baseline", "b", "--json").stdout)["error"]
    git(checkout, "checkout", "--orphan", "other")
    git(checkout, "commit", "-m", "Start again")
    assert "main and HEAD share no commit" in error_of("check", checkout, *options, "main")
    shutil.rmtree(checkout / ".git")
    assert "--since needs a git checkout" in error_of("check", checkout, *options, "main")
