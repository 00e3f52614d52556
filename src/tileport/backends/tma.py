"""What a descriptor can be and do, on every chip. docs/hardware.md has the measurements."""

ALIGNMENT = 16  # bytes, of a base and of each stride; as a count of elements it is aligned for every type
PIPELINED_BYTES = 128  # a block that a pipelined loop loads must be a multiple of this, before Triton 3.9
MAX_RANK = 5
MIN_GATHERED_ROWS = 8

_WORDS = ("int32", "uint32", "int64", "uint64")
_HALVES = ("float16", "bfloat16")
ATOMIC_DTYPES = {
    "atomic_add": ("int32", "uint32", "uint64", "float32", *_HALVES),
    **dict.fromkeys(("atomic_min", "atomic_max"), (*_WORDS, *_HALVES)),
    **dict.fromkeys(("atomic_and", "atomic_or", "atomic_xor"), ("int32", "uint32", "uint64")),  # int64 crashes
}


def short_pipelined_load(size: int) -> str:
    return f"a pipelined loop loads a block of {size} bytes, under {PIPELINED_BYTES}, which crashes the card"
