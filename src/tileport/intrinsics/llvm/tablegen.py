"""NVVM intrinsics, as llvm-tblgen evaluates them."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from tileport.errors import InputError
from tileport.intrinsics.llvm.toolchain import Program
from tileport.intrinsics.model import DEFAULT_PROPERTIES, PREFIX, Argument, Intrinsic
from tileport.intrinsics.types import from_value_type, pointer
from tileport.source.documents import read_text
from tileport.source.files import Location

NVVM_FILE = "IntrinsicsNVVM.td"
_BASE = "llvm/IR/Intrinsics.td"
_TARGET_INCLUDE = re.compile(r'^[ \t]*include\s+"llvm/IR/Intrinsics\w+\.td"', re.MULTILINE)
_OVERLOADED = {"Any": "any", "iAny": "anyint", "fAny": "anyfloat", "pAny": "anyptr", "vAny": "anyvector"}
_OWN_FILE = "tileport-input.td"

Records = dict[str, Any]


class _Rejected(Exception):
    """llvm-tblgen's first error."""


def read_file(tblgen: Program, headers: Path, file: Path) -> tuple[list[Intrinsic], list[Intrinsic]]:
    """The intrinsics that a file defines, and those of LLVM's that it was read beside.

    A file may add to IntrinsicsNVVM.td and use its classes, or redefine what is there and so stand in its place.
    """
    text = read_text(file)
    errors = []
    for beside_nvvm in (False,) if file.name == NVVM_FILE else (True, False):
        try:
            records = _evaluate(tblgen, headers, file, text, beside_nvvm)
        except _Rejected as error:
            errors.append(str(error))
            continue
        return _intrinsics(records, headers, file, beside_nvvm)
    # The attempt that got further into the file is the one that its author meant.
    furthest = max(errors, key=lambda error: int(line[1]) if (line := re.search(r":(\d+):\d+: ", error)) else 0)
    raise InputError(f"llvm-tblgen {tblgen.version} rejects {file}: {furthest}")


def _evaluate(tblgen: Program, headers: Path, file: Path, text: str, beside_nvvm: bool) -> Records:
    with tempfile.TemporaryDirectory(prefix="tileport-") as name:
        folder = Path(name)
        # Without the other targets, llvm-tblgen is ten times as fast.
        base = _TARGET_INCLUDE.sub(
            lambda line: line[0] if beside_nvvm and NVVM_FILE in line[0] else "", read_text(headers / _BASE)
        )
        (folder / _BASE).parent.mkdir(parents=True)
        (folder / _BASE).write_text(base, encoding="utf-8")
        opening = "" if re.search(rf'^\s*include\s+"{_BASE}"', text, re.MULTILINE) else f'include "{_BASE}"\n'
        (folder / "top.td").write_text(f'{opening}include "{folder / _OWN_FILE}"\n', encoding="utf-8")
        (folder / _OWN_FILE).write_text(text, encoding="utf-8")
        includes = [f"-I{path.absolute()}" for path in (folder, headers, file.parent)]
        result = tblgen.run(folder / "top.td", *includes, "--dump-json")
    if result.returncode:
        lines = result.stderr.replace(str(folder / _OWN_FILE), str(file)).replace(name, str(headers)).splitlines()
        raise _Rejected(next((line for line in lines if "error:" in line), f"it exited with {result.returncode}"))
    records: Records = json.loads(result.stdout)
    return records


def _intrinsics(
    records: Records, headers: Path, file: Path, beside_nvvm: bool
) -> tuple[list[Intrinsic], list[Intrinsic]]:
    own, others = [], []
    for key in records["!instanceof"].get("Intrinsic", []):
        record = records[key]
        name = record["LLVMName"] or "llvm." + key.removeprefix("int_").replace("_", ".")
        if not name.startswith(PREFIX):
            continue
        # A defm has the place of each def within, then its own.
        source, _, line = record["!locs"][-1].rpartition(":")
        if beside_nvvm and source == NVVM_FILE:
            others.append(_intrinsic(records, record, name, Location(str(headers / "llvm/IR" / source), int(line))))
        else:
            path = file if source == _OWN_FILE else file.parent / source
            own.append(_intrinsic(records, record, name, Location(str(path), int(line))))
    return own, others


def _intrinsic(records: Records, record: Records, name: str, place: Location) -> Intrinsic:
    types = [_type(records[reference["def"]]) for reference in (*record["RetTypes"], *record["ParamTypes"])]
    return_count = len(record["RetTypes"])
    arguments = [Argument(type_) for type_ in types[return_count:]]
    properties, strays = set(() if record["DisableDefaultAttributes"] else DEFAULT_PROPERTIES), []
    for reference in record["IntrProperties"]:
        item = records[reference["def"]]
        if "ArgNo" not in item:
            properties.add(reference["def"])
            continue
        kind, index = item["!superclasses"][-1], item["ArgNo"] - 1  # 0 is the return value
        kind = next((base for base in ("ImmArg", "Range", "ArgInfo") if base in item["!superclasses"]), kind)
        if index >= len(arguments):
            strays.append((kind, index))
        elif index >= 0:
            arguments[index] = _with_property(records, arguments[index], kind, item)
        else:
            properties.add(f"{kind}<RetIndex" + (f", {item['Lower']}, {item['Upper']}>" if kind == "Range" else ">"))
    return Intrinsic(name, tuple(types[:return_count]), tuple(arguments), frozenset(properties), place, tuple(strays))


def _with_property(records: Records, argument: Argument, kind: str, item: Records) -> Argument:
    if kind == "ImmArg":
        return replace(argument, immediate=True)
    if kind == "Range":
        return replace(argument, values=range(item["Lower"], item["Upper"]))
    if kind == "RangeSet":
        argument = replace(argument, values=range(item["Ranges"][0][0], item["Ranges"][-1][1] + 1))
    if kind == "ArgInfo":
        names = [records[part["def"]].get("Name") for part in item["Properties"]]
        return replace(argument, name=next(filter(None, names), None))
    return replace(argument, attributes=argument.attributes | {kind})


def _type(item: Records) -> str:
    classes, value_type = item["!superclasses"], item["VT"]["def"]
    if value_type in _OVERLOADED:
        return "anyfloat" if "float" in item["!name"] else _OVERLOADED[value_type]  # LLVM 23 bases some on iAny
    if (overload := item.get("OverloadIndex", item.get("Number"))) is not None:  # renamed in LLVM 23
        return f"{classes[-1]}<{overload}>"
    if "LLVMQualPointerType" in classes:
        return pointer(item["Sig"][1] if len(item["Sig"]) > 1 else 0)
    return "metadata" if value_type == "MetadataVT" else from_value_type(value_type)
