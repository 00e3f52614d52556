"""TP2xx: patterns that descriptors might express, but that tileport does not port."""

from tileport.diagnostics.rules import Rule

UNKNOWN_ADDRESS = Rule(
    "TP201",
    "the address cannot be followed",
    "unsupported",
    "The pointer passes through something that the analysis does not model, so its tile is unknown.",
    "ptrs = tl.join(a_ptr + offs, b_ptr + offs)\ntl.load(ptrs)",
    "Write the address as one pointer argument plus indices times strides.",
)
UNKNOWN_CODE = Rule(
    "TP202",
    "code that may touch memory cannot be read",
    "unsupported",
    "Every access must be seen before any is rewritten. Inline assembly, a helper whose source is not found, a "
    "function or keyword that Triton 3.6 to 3.9 lack, and unusual statements can hide one.",
    "from elsewhere import load_row\nx = load_row(x_ptr, row)",
    "Convert the file inside its package, so that imports resolve, or move the access into the kernel.",
)
LAYOUT = Rule(
    "TP203",
    "the tile's layout is not ported",
    "unsupported",
    "The tile was understood, but no rewrite covers it: more than five axes, a store that broadcasts, or a mask "
    "whose box may reach outside the tensor.",
    "tl.store(out_ptr + cols[None, :] + tl.zeros([BM, 1], tl.int32), y)",
    "Give each axis of the tile its own stride and its own bound, as in `(rows < M) & (cols < N)`.",
)
OUT_OF_REACH = Rule(
    "TP204",
    "a value that the port needs is out of reach",
    "unsupported",
    "The port needs a part of the address at a place where Triton's scoping has already dropped it.",
    "if pid == 0:\n    ptrs = x_ptr + tl.load(ids_ptr + offs)\nelse:\n    ptrs = x_ptr + offs\ntl.load(ptrs)",
    "Compute the indices before the branch or outside the helper, or move the access next to them.",
)
NOT_STANDALONE = Rule(
    "TP205",
    "the kernel cannot be moved to a file of its own",
    "unsupported",
    "It uses local variables of the function around it, or names that mean different things in its helpers' modules.",
    "def build(scale):\n    @triton.jit\n    def kernel(x_ptr):\n        tl.store(x_ptr, scale)",
    "Move the kernel to module level, and pass what it captured as `tl.constexpr` arguments.",
)
HAS_DESCRIPTORS = Rule(
    "TP206",
    "the kernel already uses descriptors",
    "unsupported",
    "The order between its own descriptor accesses and converted ones is not analysed.",
    "x = x_desc.load([row, 0])\ntl.store(out_ptr + cols, x)",
    "Convert the pointer version of the kernel instead.",
)
TOO_COMPLEX = Rule(
    "TP207",
    "the kernel is past a limit of the analysis",
    "unsupported",
    "Loops, helpers and expressions may nest only so deeply, so that no file can stall a scan.",
    "@triton.jit\ndef walk(ptr, n):\n    walk(ptr + 1, n - 1)",
    "Flatten the nesting, or split the kernel.",
)
NOT_SHOWN_SAFE = Rule(
    "TP208",
    "the port cannot be shown to be safe",
    "unsupported",
    "Each port is validated before it is written: no integer that it adds may overflow, and no effect of the "
    "original's may be skipped or repeated.",
    "x = tl.load(x_ptr + offs) if first else tl.load(count_and_return(y_ptr) + offs)",
    "Assign the value that the message names to a variable of its own, before the access.",
)
INTERNAL = Rule(
    "TP299",
    "internal error",
    "unsupported",
    "tileport failed on this kernel. The kernel is left alone, and the others go on.",
    "",
    "Please report it, with the kernel and this message.",
)
