"""TP701 to TP711 are the guidelines for NVPTX intrinsics, by number."""

from tileport.diagnostics.rules import Rule

STAY_FLAT = Rule(
    "TP701",
    "a small family has flags",
    "advice",
    "Guideline 1. While there are few variants, a name for each is the easiest to read, and an intrinsic takes only "
    "the arguments of its instruction.",
    "declare i32 @llvm.nvvm.dot(i32 %a, i32 %b, i1 immarg %flag_high)  ; two variants in all",
    "Put the modifiers in the name, unless the family is going to grow.",
)
CONSOLIDATE = Rule(
    "TP702",
    "a large family spells out a set that could be a flag",
    "advice",
    "Guideline 2. Each modifier set in the name multiplies the intrinsics that every pass must know. A set that all "
    "members have, and that leaves the signature alone, can be one compile-time flag.",
    "llvm.nvvm.copy.{1d,2d,3d,4d,5d}{.multicast}{.cache_hint}  ; 20 intrinsics for 5",
    "Make the set a flag if it is supplementary; `tileport intrinsics design` decides from a spec.",
)
UNDOCUMENTED_FLAG = Rule(
    "TP703",
    "a flag is not documented",
    "finding",
    "Guideline 3. A flag is a bare number in the IR, so only NVPTXUsage can say what each value means.",
    "def int_nvvm_copy : Intrinsic<[], [llvm_ptr_ty, llvm_i1_ty], [ImmArg<ArgIndex<1>>]>;  // in no page",
    "Declare the intrinsic in NVPTXUsage, and describe each flag by name in that section.",
)
FLAG_TYPE = Rule(
    "TP704",
    "a flag has the wrong type",
    "finding",
    "Guideline 4. A boolean flag is i1, and any other is i8. LLVM's own enum flags are i32, which `--profile llvm` "
    "accepts.",
    "declare void @llvm.nvvm.copy(ptr %p, i64 immarg %flag_kind)",
    "Change the type, or accept i32 enums with --profile llvm.",
)
VARIABLE_FLAG = Rule(
    "TP705",
    "a flag is not an ImmArg",
    "finding",
    "Guideline 5. A flag picks the instruction, so it must be a constant, and only ImmArg keeps the optimiser from "
    "making it a variable. llvm-tblgen accepts an index that is past the last argument.",
    "def int_nvvm_copy : Intrinsic<[], [llvm_ptr_ty, llvm_i8_ty], [Range<ArgIndex<1>, 0, 3>]>;",
    "Give each flag ImmArg<ArgIndex<N>>, where N counts from 0.",
)
FLAG_POSITION = Rule(
    "TP706",
    "an operand follows a flag",
    "finding",
    "Guideline 6. With the flags last, the arguments before them are those of the instruction, in its order.",
    "declare void @llvm.nvvm.copy(ptr %p, i1 immarg %flag_hint, i16 %mask)",
    "Move the flags to the end.",
)
FEATURE_ORDER = Rule(
    "TP707",
    "a set is on the wrong side of the name",
    "finding",
    "Guideline 7. What an instruction does (dense or sparse, tile or im2col) should show in the name. Supplementary "
    "features, such as a cache hint, belong in flags.",
    "declare void @llvm.nvvm.copy(ptr %p, i8 immarg %flag_mode)  ; the spec has mode as first_order",
    "Put first-order sets in the name and supplementary ones in flags, or correct first_order in the spec.",
)
INVALID_MEMBER = Rule(
    "TP708",
    "a flag stands for a set with invalid members",
    "finding",
    "Guideline 8. The back end would have to reject the values that the instruction lacks. A name that does not exist "
    "needs no such error.",
    "declare i32 @llvm.nvvm.convert(float %a, i8 immarg %flag_rounding)  ; there is no .rm",
    "Put the set in the name, and define only the valid members.",
)
INVALID_COMBINATION = Rule(
    "TP709",
    "a flag takes part in an invalid combination",
    "finding",
    "Guideline 9. The back end would have to reject the combinations that the instruction lacks. `--profile llvm` "
    "accepts such a flag where the Range of each intrinsic rules them out.",
    "declare void @llvm.nvvm.mma.scale_d(i64 %a, i8 immarg %flag_kind)  ; .scale_d has no kind::i8",
    "Put the set in the name.",
)
INCONSISTENT_FAMILY = Rule(
    "TP710",
    "a family is inconsistent",
    "finding",
    "Guideline 10. Code that builds or matches a family treats its members alike, so they should agree in the order "
    "of their operands and in the use and order of their flags.",
    "declare void @llvm.nvvm.copy.1d(ptr, i1 immarg, i8 immarg)\n"
    "declare void @llvm.nvvm.copy.2d(ptr, i8 immarg, i1 immarg)",
    "Follow the other members.",
)
PARTIAL_FAMILY = Rule(
    "TP711",
    "the intrinsics do not match the whole family",
    "finding",
    "Guideline 11. A design for part of a family has to change when the rest arrives, and a change to a released "
    "intrinsic needs an upgrade path.",
    "llvm.nvvm.copy.tile.{1d,2d,3d}  ; the spec also has im2col",
    "Cover every valid variant of the spec, and no other; `tileport intrinsics design` writes them.",
)
WRONG_DECLARATION = Rule(
    "TP712",
    "a documented declaration contradicts TableGen",
    "finding",
    "People copy declarations from NVPTXUsage. LLVM rejects a call whose name or types are not the ones in TableGen.",
    "declare i32 @llvm.nvvm.barrier.cta.red.and.all(i32 %id, i1 %pred)  ; it returns i1",
    "Correct the page, or the definition.",
)
