"""TP4xx: what `check` holds against a kernel. TP40x are removed APIs, TP41x the contract, and the rest hazards."""

from tileport.diagnostics.rules import Rule

BLOCK_POINTER = Rule(
    "TP401",
    "block pointers were removed in Triton 3.9",
    "finding",
    "In Triton 3.9 `tl.make_block_ptr` is a stub that raises when the kernel is compiled.",
    "p = tl.make_block_ptr(x_ptr, (M, N), (N, 1), (row, 0), (BM, BN), (1, 0))",
    "Run `tileport migrate` on the file. Code that is built from strings has to be changed by hand.",
)
AUTOTUNE_NAME = Rule(
    "TP402",
    "the autotuner names an argument that the kernel lacks",
    "finding",
    "Triton 3.6 ignores such a key, so the kernel is never tuned again for it. Triton 3.9 fails at import.",
    '@triton.autotune(configs, key=["N", "BT"])\n@triton.jit\ndef kernel(x_ptr, N): ...',
    "Remove the name, or correct it. `tileport migrate` removes such keys.",
)
EXPERIMENTAL_DESCRIPTOR = Rule(
    "TP403",
    "the experimental descriptor functions were removed",
    "finding",
    "Neither Triton 3.6 nor 3.9 has `tl._experimental_descriptor_load` and its relatives.",
    "x = tl._experimental_descriptor_load(desc_ptr, [row, 0], [BM, BN], tl.float16)",
    "Use `tl.make_tensor_descriptor`, `desc.load` and `desc.store`.",
)

POINTER_LEFT = Rule(
    "TP410",
    "a conversion still uses pointers",
    "finding",
    "A conversion makes every access through a descriptor, in its helpers too. A kernel claims to be one by a name "
    "that ends in `_td`, by its file's header, or by standing in tensor_descriptor.py.",
    "@triton.jit\ndef _norm_kernel_td(x_ptr, w_ptr):\n    w = tl.load(w_ptr)",
    "Use a descriptor here, as `tileport convert` does, or do not call the kernel a conversion.",
)
HEADER = Rule(
    "TP411",
    "the conversion's header is missing or wrong",
    "finding",
    "The file starts with the original's SPDX lines, then names the original function, its file and the notes.",
    "# Tensor-descriptor conversion of norm_kernel.\n# Original: kernels/norm/original.py\n"
    "# Changes summarized in kernels/norm/conversion-notes.md.",
    "Add the line, or correct it.",
)
PORT_NAME = Rule(
    "TP412",
    "the conversion has the wrong name",
    "finding",
    "Tools find a port by its name, `_<name>_kernel_td`. `<name>` is its folder's name, or the original function's "
    "less leading underscores and a trailing `_kernel`.",
    "def norm_descriptors(x_ptr): ...  # in kernels/norm/tensor_descriptor.py",
    "Rename the kernel.",
)
DOCSTRING = Rule(
    "TP413",
    "the conversion needs a one-line docstring",
    "finding",
    "The kernel says in one line what it is. The details belong in conversion-notes.md.",
    "@triton.jit\ndef _norm_kernel_td(x_ptr):\n    pid = tl.program_id(0)",
    "Give the kernel a docstring of one line.",
)
STALE_NOTES = Rule(
    "TP414",
    "the conversion notes are missing or stale",
    "finding",
    "conversion-notes.md has a section `## Tensor-descriptor conversion` that describes the port as it is now.",
    "- Signature and grid: unchanged.  # but the port has a new argument",
    "Update the section. For an unedited port, `tileport convert` writes it again.",
)
STALE_PORT = Rule(
    "TP415",
    "the port is stale against its original",
    "finding",
    "The original kernel, or a helper of it, has changed since it was ported, so the two may compute different things.",
    "",
    "Convert again. If the port was edited, carry the change over and update its `# tileport: source=` line.",
)
NOT_STANDALONE = Rule(
    "TP416",
    "the conversion imports tileport",
    "finding",
    "A port stands alone, so that its users do not need this tool.",
    "from tileport.runtime.allocator import ensure_allocator",
    "Copy what it needs into the file.",
)

SPILLED_TAIL = Rule(
    "TP420",
    "a store may spill past the end of its row",
    "finding",
    "If the last extent is not a multiple of 16 bytes, the card silently writes the block's next lanes too, up to the "
    "16-byte boundary. The interpreter clips exactly.",
    "tl.make_tensor_descriptor(out_ptr, [n], [1], [BLOCK]).store([start], y)  # n = 1001",
    "Assert before the launch that the extent is a multiple of 16 bytes, or blend the tail as `tileport convert` does.",
)
UNALIGNED_STRIDE = Rule(
    "TP421",
    "a stride may not be a multiple of 16 bytes",
    "finding",
    "The card rounds such a stride, and silently reads or writes the wrong elements.",
    "tl.make_tensor_descriptor(x_ptr, [M, N], [N, 1], [BM, BN])  # N = 100, fp16",
    "Assert it before the launch, as in `assert x.stride(0) * x.element_size() % 16 == 0`, or with tl.static_assert.",
)
UNALIGNED_START = Rule(
    "TP422",
    "a base or an inner offset may not be a multiple of 16 bytes",
    "finding",
    "The card crashes, and the CUDA context is lost, even if the block is wholly out of range.",
    "x = x_desc.load([row, start + 1])",
    "Assert the alignment, or load the aligned window around the elements and select them.",
)
EMPTY_EXTENT = Rule(
    "TP423",
    "an extent may be empty",
    "finding",
    "An access through a descriptor with an extent of 0 or less crashes the card. The interpreter passes it.",
    "desc = tl.make_tensor_descriptor(x_ptr + bos * D, [eos - bos, D], [D, 1], [BT, D])\nx = desc.load([t, 0])",
    "Return early or skip the access when the extent is not positive, or use `tl.maximum(n, 1)` and a far offset.",
)
NEGATIVE_STORE = Rule(
    "TP424",
    "a store may start at a negative offset",
    "finding",
    "A load at a negative offset is padded, but a store or an atomic crashes the card. The interpreter passes it.",
    "out_desc.store([row - 1, 0], y)",
    "Skip the store when the offset is negative, or move the base and the block so that it never is.",
)
NEGATIVE_STRIDE = Rule(
    "TP425",
    "a stride is negative",
    "finding",
    "A negative stride crashes the card. The interpreter passes it.",
    "tl.make_tensor_descriptor(last_row_ptr, [M, N], [-stride, 1], [BM, BN])",
    "Address the rows in their own order, and reverse the block with `tl.flip`.",
)
SHORT_BLOCK = Rule(
    "TP426",
    "the block's last dimension is under 16 bytes",
    "finding",
    "Triton refuses such a descriptor, and the autotuner does not skip a config that fails this way.",
    "tl.make_tensor_descriptor(scale_ptr, [M], [1], [1])",
    "Widen the block to 16 bytes, and select the lanes that you need.",
)
WIDE_COORDINATE = Rule(
    "TP427",
    "an offset or an extent is not int32",
    "finding",
    "Triton refuses an int64 offset. It cuts an extent to int32 without a word, and the card then clips wrongly.",
    "row = tl.program_id(0).to(tl.int64)\nx = x_desc.load([row, 0])",
    "Write `tl.cast(offset, tl.int32)`. If the value may not fit, move that part into the base.",
)
INNER_STRIDE = Rule(
    "TP428",
    "the last stride is not a compile-time 1",
    "finding",
    "Triton refuses any other. An argument passes only because Triton turns the value 1 into a constant.",
    "tl.make_tensor_descriptor(x_ptr, [M, N], [1, stride_n], [BM, BN])",
    "Put the contiguous axis last and transpose the block. Write its stride as 1, and assert that before the launch.",
)
UNFINISHED_STORE = Rule(
    "TP429",
    "memory is read back after a descriptor store",
    "finding",
    "Descriptor stores are asynchronous, and `tl.debug_barrier` does not wait for them. A `tl.load` of that memory "
    "silently gets the old values. A descriptor load needs a barrier at least.",
    "tmp_desc.store([row, 0], x)\ntl.debug_barrier()\ny = tl.load(tmp_ptr + offsets)",
    "Keep the value in registers, or use pointers for the store too, or split the kernel in two.",
)
SHARED_WINDOW = Rule(
    "TP430",
    "programs may race on a window that they share",
    "finding",
    "A program that loads a block, changes some lanes and stores it back undoes what another program wrote to the "
    "other lanes in between. The interpreter runs programs one after another, and hides that.",
    "old = desc.load([pid // 4 * 4])\ndesc.store([pid // 4 * 4], tl.where(lanes == pid % 4, y, old))",
    "Change only your own bits, with `atomic_and` and `atomic_or`, as `tileport convert` does, or use `tl.store`.",
)
CHIP_LACKS_ROWS = Rule(
    "TP431",
    "the chip has no descriptor gather or scatter",
    "finding",
    "sm_90 has neither, and sm_120 has no scatter. The assembler rejects the kernel; the interpreter passes it.",
    "rows = table.gather(indices, 0)  # with --arch sm_90",
    "Load or store one row at a time, as `tileport convert --arch` does, or use pointers on this chip.",
)
SOME_CHIPS_LACK_ROWS = Rule(
    "TP432",
    "some chips have no descriptor gather or scatter",
    "advice",
    "sm_90 has neither, and sm_120 has no scatter. Without --arch, `check` cannot tell whether that matters to you.",
    "rows = table.gather(indices, 0)",
    "Name your chip with --arch.",
)
NO_ALLOCATOR = Rule(
    "TP433",
    "the launching thread may have no allocator",
    "finding",
    "A descriptor that is made in a kernel needs scratch memory, and the launch fails without an allocator. It is "
    "set for each thread, so autograd's backward thread does not see one that was set on import.",
    "triton.set_allocator(allocate)  # at module level\n...\ndef backward(ctx, dy):\n    kernel[grid](dy)",
    "Call `triton.set_allocator` in the function that launches the kernel.",
)
SPECIALISED_ARGUMENT = Rule(
    "TP434",
    "`.to` is called on an argument that Triton may make a constant",
    "finding",
    "Triton turns an integer argument whose value is 1 into a constant, which has no `.to`. The kernel then fails to "
    "compile for that one size.",
    "desc = tl.make_tensor_descriptor(x_ptr, [n.to(tl.int32)], [1], [BLOCK])",
    "Write `tl.cast(n, tl.int32)`.",
)
MALFORMED = Rule(
    "TP435",
    "Triton refuses this use of a descriptor",
    "finding",
    "Descriptors have 1 to 5 axes, blocks that are powers of two, and zero or NaN padding. An access takes one offset "
    "for each axis and no mask or cache hint. Stores do not broadcast. Atomics return nothing, and lack some types. "
    "Gather and scatter need two axes, a one-row block of 32 bytes or more, and at least 8 indices.",
    "out_desc.store([row, 0], y[None, :])  # the block has BM rows",
    "Change the call as the message says, or use pointers for this access.",
)
LARGE_BLOCK = Rule(
    "TP436",
    "the block does not fit in shared memory",
    "finding",
    "A descriptor moves its whole block through shared memory, of which an H100 gives a program 227 KiB.",
    "tl.make_tensor_descriptor(x_ptr, [M, N], [N, 1], [256, 256])  # fp32",
    "Use a smaller block, and loop.",
)
UNPROMISED_ORDER = Rule(
    "TP437",
    "only a barrier orders a descriptor load after a store",
    "advice",
    "This was right in every element on an H100, but the generated code does not wait for the write to reach memory, "
    "and Triton does not promise it.",
    "tmp_desc.store([row, 0], x)\ntl.debug_barrier()\ny = tmp_desc.load([row, 0])",
    "Run `cp.async.bulk.wait_group 0` before the barrier, as `tileport convert` does, or keep the value in registers.",
)
SMALL_PIPELINED_LOAD = Rule(
    "TP438",
    "a pipelined loop loads a block of under 128 bytes",
    "finding",
    "Triton gives each stage a buffer of the block's size, so the second one is misaligned and the card crashes. It "
    "pipelines a loop that holds a `tl.dot` or asks for `num_stages`. The interpreter passes it.",
    "for i in tl.range(0, n, 8, num_stages=3):\n    x = desc.load([i])  # 8 elements of fp32",
    "Use a block of 128 bytes or more, or stop the pipelining with a `tl.debug_barrier()` in the loop.",
)
IGNORED_STRIDE = Rule(
    "TP439",
    "a stride that is passed in is taken to be 1",
    "finding",
    "The descriptor's last stride is written as 1, so a transposed or a strided tensor is silently misread.",
    "def kernel(x_ptr, M, N, stride_m, stride_n):\n"
    "    desc = tl.make_tensor_descriptor(x_ptr, [M, N], [stride_m, 1], [8, 64])",
    "Assert that it is 1 before the launch, or make the tensor contiguous.",
)
ROUNDED_LOAD = Rule(
    "TP440",
    "a descriptor rounds to tf32 for a kernel that has no dot",
    "finding",
    "With `round_f32_to_tf32`, each load silently keeps 10 bits of a float's 23. Only a tf32 `tl.dot` can afford that.",
    "TensorDescriptor(x, [M, N], [N, 1], [8, 64], round_f32_to_tf32=True)",
    "Leave the option out.",
)
NOT_CHECKED = Rule(
    "TP490",
    "a descriptor kernel could not be checked",
    "finding",
    "The analysis could not follow the kernel, so its hazards are unknown.",
    "from elsewhere import load_row\nx = load_row(x_desc, row)",
    "Check the file inside its package, so that imports resolve. `tileport verify` tests a kernel by running it.",
)
