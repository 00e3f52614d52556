"""TP3xx: what `migrate` leaves for a person to do, and why it keeps pointers in place of a descriptor."""

from tileport.diagnostics.rules import Rule

ESCAPES = Rule(
    "TP301",
    "a block pointer goes where it cannot be followed",
    "unsupported",
    "A block pointer becomes several variables, so every use of it must be seen. The kernel is left as it is.",
    "pointers = (p_q, p_k)\ntl.load(pointers[i], boundary_check=(0,))",
    "Keep each block pointer in a variable of its own, and migrate a helper's file together with its callers.",
)
UNKNOWN_POINTER = Rule(
    "TP302",
    "a block pointer comes from where it cannot be followed",
    "unsupported",
    "Its mask needs the shape and offsets of a `tl.make_block_ptr` that was not found. The kernel is left as it is.",
    "@triton.jit\ndef load_tile(p):  # no caller in the migrated files\n    return tl.load(p, boundary_check=(0,))",
    "Migrate a helper's file together with its callers.",
)
UNREADABLE_ARGUMENT = Rule(
    "TP303",
    "an argument of a block pointer cannot be read",
    "unsupported",
    "The rank, the checked axes and the padding decide what code is written. The kernel is left as it is.",
    "tl.load(p, boundary_check=axes_of(x))",
    "Write the argument out, as in `boundary_check=(0, 1)`, or assign it to a `tl.constexpr` first.",
)
OUTSIDE_A_KERNEL = Rule(
    "TP304",
    "a block pointer is out of reach",
    "finding",
    "It stands in a string or outside any function, so it is not rewritten. It will fail on Triton 3.9.",
    'code.writeline(f"p = tl.make_block_ptr(x_ptr, {shape}, ...)")',
    "Change the generator by hand. Migrating one kernel that it generates shows what to emit.",
)
UNKNOWN_KEY = Rule(
    "TP305",
    "the autotuner names something that is no argument",
    "finding",
    "Triton 3.9 rejects it on import. Only a literal `key` of `triton.autotune` is mended, since a shared list or "
    "another decorator may depend on the name.",
    "@triton.autotune(configs, key=SHARED_KEYS)",
    "Remove the name, or correct its spelling.",
)
NOT_A_PLAIN_TILE = Rule(
    "TP310",
    "the access is no plain aligned tile",
    "advice",
    "A descriptor needs a contiguous last axis that starts on a 16-byte boundary. Emulating one is slow.",
    "p_g = tl.make_block_ptr(g + i_h, (T,), (H,), (i_t * BT,), (BT,), (0,))",
    "Nothing: the access uses pointers.",
)
MIXED_ACCESS = Rule(
    "TP311",
    "the tensor is written, and pointers reach it too",
    "advice",
    "The card does not order descriptor accesses with pointer accesses, even across a barrier.",
    "tl.store(p_a, a)\ntl.debug_barrier()\nrow = tl.load(a_ptr + cols)",
    "Nothing: the access uses pointers.",
)
IN_A_HELPER = Rule(
    "TP312",
    "the access is in a helper",
    "advice",
    "A descriptor's requirements are checked at the launch of one kernel, and a helper may serve many.",
    "@triton.jit\ndef load_tile(p):\n    return tl.load(p, boundary_check=(0, 1))",
    "Move the access into the kernel, or use `tileport convert`, which copies helpers.",
)
NEEDS_A_GATE = Rule(
    "TP313",
    "a descriptor would need a test inside a hot loop",
    "advice",
    "A load through an empty descriptor crashes the card, and Triton does not pipeline a load under a condition.",
    "for i in range(n):\n    k = tl.load(p_k, boundary_check=(0, 1))  # of eos - bos rows\n    acc += tl.dot(q, k)",
    "Nothing: the access uses pointers. Returning early where the extent is 0 lets it use a descriptor.",
)
BUILT_IN_A_LOOP = Rule(
    "TP314",
    "a descriptor would be built inside a hot loop",
    "advice",
    "Building one takes longer than the load, and Triton does not pipeline such a loop.",
    "for i in range(n):\n    page = tl.load(table_ptr + i)\n    k = tl.load(k_ptr + page * stride + offsets)",
    "Nothing: the access uses pointers.",
)
TOO_MANY_LINES = Rule(
    "TP315",
    "the kernel has too many accesses for all to get a second arm",
    "advice",
    "`--to both` adds at most 45 lines to a kernel. The accesses that run least often keep only their pointers.",
    "# a kernel with a dozen tiles",
    "Choose the tensors that matter with `--tensors`.",
)
NOTHING_TO_GAIN = Rule(
    "TP316",
    "no tile of the kernel feeds a dot",
    "advice",
    "Descriptors gain on the operands of `tl.dot` and on its result. Kernels that only stream memory gain nothing.",
    "tl.store(y_ptr + offsets, tl.exp(tl.load(x_ptr + offsets)))",
    "Name its tensors with `--tensors` to give them descriptors all the same.",
)
