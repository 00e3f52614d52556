"""A design as a test for llvm/test/CodeGen/NVPTX, which calls every valid variant."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tileport.intrinsics.families.design import Design, Member
from tileport.intrinsics.llvm.lowering import Call, declare
from tileport.intrinsics.model import return_type

_HEADER = """\
; Set the oldest chip and PTX version that have the instruction, and then let
; llvm/utils/update_llc_test_checks.py write the CHECK lines.
; RUN: llc < %s -mtriple=nvptx64 -mcpu=sm_100a -mattr=+ptx86 | FileCheck %s
"""


def lit_text(design: Design) -> str:
    declarations = "".join(declare(member.intrinsic.as_called()) for member in design.members)
    return "\n".join([_HEADER, declarations, *("".join(_function(design, member)) for member in design.members)])


def _function(design: Design, member: Member) -> Iterator[str]:
    intrinsic, modifiers = member.intrinsic.as_called(), design.spec.modifiers
    # In IR, only a number may start with a digit.
    arguments = tuple(replace(item, name=re.sub(r"^\d", r".\g<0>", str(item.name))) for item in intrinsic.arguments)
    intrinsic, result = replace(intrinsic, arguments=arguments), return_type(intrinsic.returns)
    constants = {at: item.values[0] if item.values else 0 for at, item in enumerate(arguments) if item.immediate}
    # A name with a dot cannot be an operand's. Each result is stored, so that no call is dead.
    parameters = [f"{item.type} %{item.name}" for item in arguments if not item.immediate]
    parameters += ["ptr %out.addr"] * (result != "void")
    yield f"define void @test_{'_'.join(member.intrinsic.words)}({', '.join(parameters)}) {{\n"
    for number, variant in enumerate(member.variants):
        flags = (modifiers[at].numbers[variant[at]] for at in design.flags)
        call = Call(intrinsic, constants | dict(enumerate(flags, len(arguments) - len(design.flags))))
        if result == "void":
            yield f"  {call}\n"
        else:
            yield f"  %r.{number} = {call}\n  store volatile {result} %r.{number}, ptr %out.addr\n"
    yield "  ret void\n}\n"
