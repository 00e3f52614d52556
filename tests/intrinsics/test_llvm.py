"""`check` on LLVM 22 itself, and on patches to it."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.intrinsics.support import check, found, llvm, llvm_intrinsics, program, run, run_json
from tileport.intrinsics.families.reading import shipped_specs
from tileport.intrinsics.llvm.declarations import find_declarations
from tileport.intrinsics.llvm.toolchain import find_headers, find_usage
from tileport.intrinsics.llvm.usage import Usage
from tileport.intrinsics.model import PREFIX


def usage_page():
    return find_usage(llvm() / "include")


@pytest.fixture(scope="module")
def report():
    return run_json("check", llvm())


def names(report, guideline):
    return [name for number, name in found(report) if number == guideline]


def test_it_tells_flags_from_immediate_operands(report):
    assert report["intrinsics"] == 2569
    assert Counter(item["role"] for item in report["arguments"]) == {"flag": 390, "immediate": 252}
    flags = {(item["intrinsic"], item["index"]) for item in report["arguments"] if item["role"] == "flag"}
    assert all(item["measured"] for item in report["arguments"] if item["role"] == "flag")
    not_flags = {
        r"^mma\.sp\.": lambda argument: argument.immediate,
        r"wait.group": lambda argument: argument.immediate,
        r"^setmaxnreg": lambda argument: argument.immediate,
        r"\.scale_d": lambda argument: argument.immediate and argument.type == "i64",
        r"16x32bx2": lambda argument: argument.immediate and argument.type == "i64",
        r".": lambda argument: not argument.immediate and argument.type == "i1",
    }
    for pattern, selects in not_flags.items():
        arguments = {
            (name, index)
            for name, intrinsic in llvm_intrinsics().items()
            for index, argument in enumerate(intrinsic.arguments)
            if re.search(pattern, name.removeprefix(PREFIX)) and selects(argument)
        }
        assert arguments and not arguments & flags, pattern


def test_it_finds_llvms_deviations(report):
    assert Counter(item["code"] for item in report["findings"]) == {"TP704": 83, "TP706": 5, "TP712": 30}
    assert all(name.startswith(("cp.async.bulk.tensor.g2s.", "tcgen05.mma.")) for name in names(report, 4))
    idp2a = [f"idp2a.{a}.{b}" for a in "su" for b in "su"]
    assert names(report, 6) == ["cp.async.bulk.shared.cta.to.global.bytemask", *idp2a]
    advice = found(report, "advice")
    assert [name for guideline, name in advice if guideline == 1] == ["flo.*", "idp2a.*"]
    assert (2, "suld.*") in advice and not any("sreg" in name for _, name in advice)


def test_it_finds_18_wrong_declarations_with_flags_and_12_without(report):
    wrong = Counter(".".join(name.split(".")[:3]) for name in names(report, "TP712"))
    assert wrong == {
        "tcgen05.mma.sp": 16,
        "tcgen05.st.16x32bx2": 1,
        "tcgen05.mma.ws": 1,
        "barrier.cta.red": 8,
        "fence.proxy.async": 2,
        "griddepcontrol.launch_dependents": 1,
        "st.bulk": 1,
    }


def llvm_rejects(declarations):
    """Whether llvm-as refuses a call to one of them, or llc does not know its name."""
    module = ""
    for number, (name, returns, types, constants) in enumerate(declarations):
        arguments = ", ".join(f"{type_} {constants.get(at, 'poison')}" for at, type_ in enumerate(types))
        module += f"declare {returns} @{name}({', '.join(types)})\n"
        module += f"define void @f{number}() {{\ncall {returns} @{name}({arguments})\nret void\n}}\n"
    if subprocess.run(
        [llvm() / "bin" / "llvm-as", "-disable-output"], input=module.encode(), capture_output=True
    ).returncode:
        return True
    only_declared = "".join(line + "\n" for line in module.splitlines() if line.startswith("declare"))
    return (
        "Unknown intrinsic"
        in program("llc").run("-mtriple=nvptx64", "-stop-before=finalize-isel", text=only_declared).stdout
    )


def test_llvm_agrees_about_each_declaration(report):
    reported = {item["line"] for item in report["findings"] if item["code"] == "TP712"}
    right, wrong = {}, []
    for entry in Usage([usage_page()], list(llvm_intrinsics().values())).entries:
        types = [parameter.type for parameter in entry.declaration.parameters]
        if "..." in types:
            continue
        name, returns, constants = entry.declaration.name, entry.declaration.returns, {}
        if entry.intrinsics:
            intrinsic = entry.intrinsics[0]
            name = intrinsic.name if re.search("[<{]", name) else name
            vector = next((type_ for type_ in (*intrinsic.returns, *intrinsic.types) if " x " in type_), "i32")
            returns, *types = (type_.replace("<n x i32>", vector) for type_ in (returns, *types))
            constants = {
                at: item.values[0] if item.values else 0
                for at, item in enumerate(intrinsic.arguments)
                if item.immediate and types[at : at + 1] == [item.type]
            }
        if entry.place.line in reported:
            wrong.append((name, returns, types, constants))
        else:
            right[name] = (name, returns, types, constants)
    assert len(right) > 290 and not llvm_rejects(right.values())
    assert len(wrong) == 30 and all(llvm_rejects([declaration]) for declaration in wrong)


def as_markdown(rst):
    text = re.sub(r'(?m)^(\S.*)\n([-=^"])\2{2,}$', lambda m: "#" * ('=-^"'.index(m[2]) + 1) + f" {m[1]}\n", rst)
    text = re.sub(r"\.\. code-block:: llvm\n((?:\n|  .*\n)+)\n", lambda m: f"```llvm\n{m[1]}```\n", text)
    return re.sub(r"(?m)^ +(?=declare)", "", re.sub(r"(?<!`)``(?!`)", "`", text))


@pytest.fixture
def checkout(tmp_path):
    """The parts of llvm-project that `check` reads, with Markdown documentation and a build folder."""
    shutil.copytree(llvm() / "include", tmp_path / "llvm" / "include")
    (tmp_path / "llvm" / "CMakeLists.txt").touch()
    (tmp_path / "cmake" / "Modules").mkdir(parents=True)
    (tmp_path / "cmake" / "Modules" / "LLVMVersion.cmake").write_text("set(LLVM_VERSION_MAJOR 22)\n")
    (tmp_path / "llvm" / "docs").mkdir()
    (tmp_path / "llvm" / "docs" / "NVPTXUsage.md").write_text(as_markdown(usage_page().read_text()))
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "bin").symlink_to(llvm() / "bin")
    return tmp_path


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def test_a_patch_to_a_checkout_sees_only_its_own_findings(checkout, report):
    baseline = checkout / "baseline.json"
    result = run("check", checkout, "--write-baseline", baseline)
    assert result.exit_code == 0
    assert f"The baseline hides {len(report['findings']) + len(report['advice'])}." in result.output

    definitions = checkout / "llvm" / "include" / "llvm" / "IR" / "IntrinsicsNVVM.td"
    page = checkout / "llvm" / "docs" / "NVPTXUsage.md"
    edit(definitions, "", "// Every line moves.\n\n")
    edit(page, "", "Every line moves.\n\n")
    # llc still shows that this is a flag.
    edit(definitions, "[ImmArg<ArgIndex<2>>]>;", "[]>;")
    # llc does not know this one, but it knows its relatives.
    edit(
        definitions,
        "// TMA S2G tile::scatter4\n",
        "def int_nvvm_cp_async_bulk_tensor_s2g_tile_6d : Intrinsic<[],\n"
        "  [llvm_shared_ptr_ty, llvm_ptr_ty] # !listsplat(llvm_i32_ty, 6) # [llvm_i64_ty, llvm_i1_ty]>;\n",
    )
    edit(page, "@llvm.nvvm.st.bulk(ptr addrspace(1) %dst", "@llvm.nvvm.st.bulk(ptr %dst")
    edit(page, "tensor.s2g.tile.3d(..., i32 %d0, i32 %d1, i32 %d2,", "tensor.s2g.tile.3d(..., i32 %d0, i16 %d1,")

    patched = run_json("check", definitions, "--baseline", baseline)
    idp2a = [f"idp2a.{a}.{b}" for a in "su" for b in "su"]
    assert found(patched) == [
        *(("TP712", name) for name in ["cp.async.bulk.tensor.s2g.tile.3d", *idp2a]),
        (3, "cp.async.bulk.tensor.s2g.tile.6d"),
        *((5, name) for name in ["cp.async.bulk.tensor.s2g.tile.6d", *idp2a]),
    ]
    assert (patched["advice"], patched["baseline"]["fixed"]) == ([], 1)
    for item in patched["findings"]:
        line = Path(item["file"]).read_text().splitlines()[item["line"] - 1]
        assert re.search("idp2a|s2g.tile", line), item


def test_llvm_follows_the_shipped_specs_in_its_own_profile_even_without_documentation(checkout):
    shutil.rmtree(checkout / "llvm" / "docs")
    specs = [option for name in shipped_specs() for option in ("--spec", name)]
    report = check(checkout, "--profile", "llvm", *specs)
    assert Counter(item["code"] for item in report["findings"]) == {"TP706": 5, "TP707": 2 * 36 + 32}
    assert all(name.startswith(("tcgen05.cp.", "mbarrier.arrive.")) for name in names(report, 7))
    assert report["unchecked"] == [
        "guideline 3 and the declarations need NVPTXUsage: give --docs, or install Debian's llvm-N-doc"
    ]


def test_a_build_folder_leads_to_its_checkout_and_debians_layout_to_its_documentation(checkout, tmp_path):
    (checkout / "build" / "CMakeCache.txt").write_text(f"LLVM_SOURCE_DIR:STATIC={checkout / 'llvm'}\n")
    assert find_headers(checkout / "build") == checkout / "llvm" / "include"
    page = tmp_path / "usr/share/doc/llvm-22-doc/html/_sources/NVPTXUsage.rst.txt"
    page.parent.mkdir(parents=True)
    page.touch()
    assert find_usage(tmp_path / "usr/lib/llvm-22/include") == find_usage(tmp_path / "usr/include/llvm-22") == page


def test_a_new_shape_of_mma_sp_has_no_flag_though_its_selector_looks_like_one(tmp_path):
    (tmp_path / "new.td").write_text(
        "def int_nvvm_mma_sp_m16n8k256_row_col_bf16 : Intrinsic<[llvm_float_ty], !listsplat(llvm_i32_ty, 3),\n"
        "  [ImmArg<ArgIndex<2>>, Range<ArgIndex<2>, 0, 4>]>;"
    )
    report = check(tmp_path / "new.td")
    assert (report["findings"], [item["role"] for item in report["arguments"]]) == ([], ["immediate"])


def test_a_declaration_may_span_lines_and_carry_attributes():
    (declaration,) = find_declarations(
        "declare noundef {i32,i1} @llvm.nvvm.f(ptr  addrspace( 3 ) captures(none) %p,\n"
        "    <2 x half> %v, i32 immarg range(i32 0, 3) %flag_kind, ...) nounwind"
    )
    assert str(declaration) == "{i32, i1} @llvm.nvvm.f(ptr addrspace(3), <2 x half>, i32, ...)"
    assert [(item.name, item.immediate) for item in declaration.parameters[::2]] == [("p", False), ("flag_kind", True)]
