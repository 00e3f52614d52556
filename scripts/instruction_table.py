"""Print src/tileport/backends/instructions.tsv: what llc makes of every variant of the shipped TMA specs,
and of the intrinsics that fill in a descriptor.

python scripts/instruction_table.py .envs/llvm > src/tileport/backends/instructions.tsv
"""

import sys
from dataclasses import replace
from pathlib import Path

from tileport.intrinsics.families.design import design
from tileport.intrinsics.families.reading import read_spec, shipped_specs
from tileport.intrinsics.llvm.lowering import Call, Lowerer
from tileport.intrinsics.llvm.tablegen import NVVM_FILE, read_file
from tileport.intrinsics.llvm.toolchain import find_program
from tileport.intrinsics.model import Argument, Profile
from tileport.intrinsics.types import pointer


def main(llvm: Path) -> None:
    llc = find_program("llc", [llvm], search_path=False)
    calls, labels = [], []
    for name in shipped_specs():
        if not name.startswith("tma-"):
            continue
        family = design(read_spec(name), Profile.LLVM)
        modifiers = family.spec.modifiers
        for member in family.members:
            first = len(member.intrinsic.arguments) - len(family.flags)
            for variant in member.variants:
                flags = {modifiers[at].name: modifiers[at].numbers[variant[at]] for at in family.flags}
                calls.append(Call(member.intrinsic, dict(enumerate(flags.values(), first))))
                labels.append(" ".join(f"{flag}={value}" for flag, value in flags.items()))
    # Triton builds a descriptor in shared memory, and then copies it out.
    tblgen, headers = find_program("llvm-tblgen", [llvm], search_path=False), llvm / "include"
    for intrinsic in read_file(tblgen, headers, headers / "llvm/IR" / NVVM_FILE)[0]:
        if intrinsic.words[:2] == ("tensormap", "replace"):
            arguments = (Argument(pointer(3)), *intrinsic.arguments[1:])
            constants = {index: 0 for index, argument in enumerate(arguments) if argument.immediate}
            calls.append(Call(replace(intrinsic, name=f"{intrinsic.name}.p3", arguments=arguments), constants))
            labels.append("")
    print(f"# Written by scripts/instruction_table.py with LLVM {llc.major}: instruction, intrinsic, flags.")
    for call, label, mnemonics in zip(calls, labels, Lowerer(llc).lower(calls), strict=True):
        if mnemonics is None:
            sys.exit(f"llc cannot lower {call.intrinsic.name} with {label}")
        print(mnemonics[-1], call.intrinsic.name, *label.split(), sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
