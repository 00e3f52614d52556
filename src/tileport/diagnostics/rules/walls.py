"""TP1xx: accesses that descriptors cannot express."""

from tileport.diagnostics.rules import Rule

NARROW_ROWS = Rule(
    "TP101",
    "the last dimension cannot reach 16 bytes",
    "wall",
    "A descriptor steps from row to row by a multiple of 16 bytes. The card rounds any other stride and silently "
    "reads or writes the wrong elements.",
    "tl.load(xyz_ptr + points[:, None] * 3 + tl.arange(0, 4)[None, :], mask=live)",
    "Pad each row to a multiple of 16 bytes, or store each column as a tensor of its own.",
)
NOT_SEPARABLE = Rule(
    "TP102",
    "the index does not separate into axes",
    "wall",
    "A descriptor addresses a box, or rows picked by indices. A hashed or multiplicative index is neither.",
    "tl.load(table_ptr + ((key * 40503) ^ (key >> 3)) % size)",
    "Keep this kernel on pointers, or compute the indices in an earlier kernel and load them here.",
)
NO_SINGLE_BASE = Rule(
    "TP103",
    "the lanes have no single base",
    "wall",
    "A descriptor has one base address. Here each lane may point into another tensor.",
    "rows = tl.load(table_ptr + i).to(tl.pointer_type(tl.float32))\ntl.load(rows[:, None] + cols[None, :])",
    "Put the rows in one tensor and load indices instead of addresses, or handle one address in each program.",
)
ATOMIC_RESULT = Rule(
    "TP104",
    "the result of an atomic is used",
    "wall",
    "Descriptor atomics return nothing.",
    "ticket = tl.atomic_add(counter_ptr + offs, 1)",
    "Keep this kernel on pointers, or compute the old values with a prefix sum.",
)
ATOMIC_MISSING = Rule(
    "TP105",
    "descriptors lack this atomic",
    "wall",
    "Descriptors have no compare-and-swap or exchange, no fp32 or fp64 min and max, and no int64 or fp64 add.",
    "tl.atomic_max(top_ptr + offs, x.to(tl.float32))",
    "Store one partial result for each program and reduce them in a second step, or keep this kernel on pointers.",
)
LOADED_ALIGNMENT = Rule(
    "TP106",
    "a stride depends on run-time data",
    "wall",
    "Strides must be multiples of 16 bytes. This one is only known inside the kernel, so no launch check can "
    "test it, and the card does not complain when it is wrong.",
    "length = tl.load(lengths_ptr + seq)\ntl.load(x_ptr + rows[:, None] * length + cols[None, :])",
    "Pass the stride as an argument. If you can promise its alignment, convert with --assume-aligned.",
)
SYNCHRONISING = Rule(
    "TP107",
    "the access synchronises with other programs",
    "wall",
    "Descriptor accesses are asynchronous and relaxed. They cannot be volatile, acquire or release, and "
    "there is none for `atomic_load`, `atomic_store` or `atomic_poll`.",
    "while tl.load(flag_ptr, volatile=True) == 0:\n    pass",
    "Keep this kernel on pointers, or split it into two launches at the point where it waits.",
)
