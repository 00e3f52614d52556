"""TP501 to TP512: what `check --target ascend` finds. TP52x: why `fuse` refuses."""

from tileport.diagnostics.rules import Rule

NEGATIVE_OFFSET = Rule(
    "TP501",
    "an access starts at a negative offset",
    "finding",
    "triton-ascend 3.2.0 drops a mask that subtracts from its index or uses `>`, and never checks the near boundary "
    "of a block pointer, so the access starts before its tensor. Joining state and tokens this way also takes more "
    "copies and more UB than slices do.",
    "new = tl.load(x_ptr + t - kept, mask=t - kept >= 0, other=0.0)\njoined = tl.where(t < kept, old, new)",
    "Load from offset 0 and place the tile with extension.insert_slice. `tileport fuse` does that for two loads.",
)
SCALAR_ACCESS = Rule(
    "TP502",
    "the offsets lower to scalar access",
    "finding",
    "Ascend moves a tile in one transfer only if its offsets are a start and a stride. Offsets from tl.where, "
    "tl.maximum, % or loaded indices are accessed one element at a time, so clamping an offset is no cure.",
    "tl.load(x_ptr + tl.maximum(t - kept, 0), mask=t >= kept)",
    "Load a contiguous range, and shift or rotate it in UB with extension.insert_slice and extract_slice.",
)
DEPRECATED_SLICE = Rule(
    "TP503",
    "the slice operations have moved",
    "finding",
    "tl.insert_slice, tl.extract_slice and tl.get_element are deprecated since triton-ascend 3.2.1.",
    "joined = tl.insert_slice(joined, state, (0,), (3 * BLOCK,), (1,))",
    "Import `extension` from triton.language.extra.cann, and call it with the same arguments.",
)
SHORT_LAST_AXIS = Rule(
    "TP504",
    "a short last axis is padded",
    "finding",
    "UB pads the last axis of a tile to 32 bytes. Three fp16 columns take the room of sixteen, in this tile and in "
    "everything computed from it.",
    "state = tl.load(state_ptr + channels[:, None] * 3 + tl.arange(0, 3)[None, :])\nacc = state * weight",
    "Transpose the tile as soon as it is loaded, so that the long axis is last, and compute on that.",
)
UB_OVERFLOW = Rule(
    "TP505",
    "the tiles do not fit in UB",
    "finding",
    "A vector core computes in UB, which holds 192 KiB on the 910 family and 248 KiB on the 950. The compiler "
    "rejects a kernel that needs more.",
    "x = tl.load(x_ptr + tl.arange(0, 65536)).to(tl.float32)",
    "Use a smaller block and loop over the blocks, or put the long axis last.",
)
FIXED_CORE_COUNT = Rule(
    "TP506",
    "the core count is hard-coded",
    "finding",
    "Ascend chips have 40, 48, 56, 64 or 72 vector cores. A fixed count idles some cores on one chip, and runs a "
    "second round on another.",
    "kernel[(48,)](x, y, n)",
    'Ask the device: driver.active.utils.get_device_properties(device)["num_vectorcore"].',
)
LARGE_GRID = Rule(
    "TP507",
    "the grid is far above the core count",
    "finding",
    "Programs beyond the number of vector cores run in rounds, each with its own start-up, and a grid holds at most "
    "65,535 of them.",
    "kernel[(1024, 32)](x, y)",
    "Launch one program for each vector core, and loop over the tiles inside it.",
)
UNORDERED_WRITES = Rule(
    "TP508",
    "indexed writes have no ordering policy",
    "finding",
    "Programs run in any order. If two of them load the same index, they race on that row.",
    "slot = tl.load(slots_ptr + tl.program_id(0))\ntl.store(state_ptr + slot * stride + channels, new)",
    "State the policy in a comment in the kernel: `# tileport: repeats=unique`, or serial, last or error.",
)
UB_PLAN = Rule(
    "TP509",
    "the compiler's UB plan",
    "advice",
    "With triton-ascend and bishengir-compile at hand, check compiles each kernel and reports what the planner did. "
    "The planner reuses memory only when it must, so a plan that nearly fills UB may still have room.",
    "# tileport: compile x_ptr=*bf16 BLOCK=512",
    "To plan another launch, use --set or --replay, or a comment in the kernel: `# tileport: compile NAME=VALUE`.",
)
GROWING_GRID = Rule(
    "TP510",
    "the grid grows with the input",
    "advice",
    "Nothing ties this grid to the number of vector cores. For a large input it will be far above that number, and "
    "past 65,535 programs the launch fails.",
    "kernel[(batch, triton.cdiv(dim, 256))](x, y, batch, dim)",
    "Launch one program for each vector core, and loop over the tiles inside it.",
)
NOT_CHECKED = Rule(
    "TP511",
    "a part of the check did not run",
    "advice",
    "The analysis could not follow the kernel, or the compiler could not be given a launch of it.",
    "kernel[grid](x, BLOCK=choose_block(x))",
    "Give what is missing with `--set BLOCK=512` or --replay, or in the kernel: `# tileport: compile BLOCK=512`.",
)
ROW_ACCESS = Rule(
    "TP512",
    "the tile is moved row by row",
    "advice",
    "Where only the rows come from tl.where, % or loaded indices, Ascend makes one transfer for each row. A row "
    "that is not a multiple of 32 bytes is moved one element at a time.",
    "tl.load(x_ptr + (rows % M)[:, None] * stride + columns[None, :])",
    "Mask the rows in place of wrapping them. A true gather of rows can stay as it is.",
)

NO_CONCATENATION = Rule(
    "TP521",
    "there is no concatenation to fuse",
    "unsupported",
    "fuse rewrites two masked loads that tl.where, a sum or `other=` joins along one axis.",
    "y = tl.load(x_ptr + offs, mask=offs < n) + tl.load(residual_ptr + offs, mask=offs < n)",
    "Name another kernel, or use tileport.ops.causal_conv1d_update.",
)
UNPROVED_CONCATENATION = Rule(
    "TP522",
    "the loads are not proved to be a concatenation",
    "unsupported",
    "The first load must end exactly where the second begins, each must step by one stride along that axis, and "
    "masked lanes must be zero. Otherwise slices would give other values.",
    "old = tl.load(state_ptr + t, mask=t < 3, other=0.0)\nnew = tl.load(x_ptr + t - 2, mask=t >= 2, other=0.0)\n"
    "joined = old + new",
    "Mask one load with `position < 0` and the other with `position >= 0`, both with other=0.",
)
NO_PLACE_TO_ASSEMBLE = Rule(
    "TP523",
    "the loads cannot be brought together",
    "unsupported",
    "The buffer is loaded at one place in the kernel's own body. Moving a load there must not cross a store to the "
    "same tensor, or leave the branch that protects it.",
    "old = tl.load(state_ptr + t + 1, mask=t < 2)\ntl.store(state_ptr + t, zeros)\n"
    "new = tl.load(x_ptr + tl.load(start_ptr) + t - 2, mask=t >= 2)",
    "Put both loads and their join next to each other in the kernel, before any store to those tensors.",
)
NO_TILE_LOOP = Rule(
    "TP524",
    "the kernel cannot become a loop over tiles",
    "unsupported",
    "Each program will run the body once for each of its tiles. The body must then learn its place in the grid only "
    "from the loop, leave no loop early, and wait for no other program.",
    "while tl.load(flag_ptr, volatile=True) == 0:\n    pass",
    "Call tl.program_id in the kernel itself, return only from plain `if` statements, and launch through Triton.",
)
OFFSET_REMAINS = Rule(
    "TP525",
    "a negative offset would remain",
    "unsupported",
    "triton-ascend 3.2.0 drops a mask that has a lower bound. fuse writes no kernel that still depends on one.",
    "tl.atomic_add(y_ptr + t - 3, value, mask=t >= 3)",
    "Make it a plain load or store of columns by channels in the kernel's own body, with other=0.",
)
