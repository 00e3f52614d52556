"""One kernel in each place where a library may define it."""
import os

try:
    import triton
    import triton.language as tl
    from triton.runtime import driver

    HAS_TRITON = True
except ImportError as error:  # a machine without it
    triton = tl = None
    HAS_TRITON, PROBLEM = False, error

SIZE = 16
import json  # noqa: E402

if os.environ.get("UNUSED"):
    print("not this")
elif HAS_TRITON:
    UNUSED = driver
    # The one block.
    SIZES = json.loads(f"""[
        {SIZE}]""")

    @triton.jit
    def twice(v):
        return 2 * v

    def _read(x, at):
        return tl.load(x + at)

    read = triton.jit(_read)

    def renamed(x, y, B: tl.constexpr):
        at = tl.arange(0, B)
        tl.store(y + at, twice(read(x, at)))

    _jitted = triton.jit(renamed, do_not_specialize=[])
    renamed_kernel = triton.heuristics({"B": lambda _: SIZES[0]})(_jitted)

    class First:
        BLOCK = SIZE
        CONFIGS = [triton.Config({"B": BLOCK})]

        def forward(self, at):
            raise NotImplementedError

        @staticmethod
        @triton.autotune(CONFIGS, key=[])
        @triton.jit
        def kernel(x, y, B: tl.constexpr):
            at = tl.arange(0, B)
            tl.store(y + at, twice(tl.load(x + at)))

    class Second:
        @staticmethod
        @triton.jit
        def kernel(x, y, B: tl.constexpr = SIZE):
            at = tl.arange(0, B)
            tl.store(y + at, tl.load(x + at) * 2)
else:
    SIZES = None
