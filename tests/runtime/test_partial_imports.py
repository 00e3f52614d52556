"""A kernel loads from a package whose other files need modules that are not installed."""

import json

from tests.support import run_python

FILES = {
    "big/__init__.py": "import absent_server\nfrom .scale import scale\n",
    "big/scale.py": "def scale():\n    return 'the function'\n",
    "big/gpu.py": "import absent\nif absent.found():\n    import triton\n    import triton.language as tl\n",
    "big/utils/__init__.py": "from .common import *\n",
    "big/utils/common.py": """
import absent_logger
SIZES, step, limit = [1], 2, None
early = step * 10
step = 3
SIZES.append(early + step)
def settle():
    global limit
    limit = 7
settle()
absent_logger.start()
""",
    "big/helpers.py": """
from big.gpu import tl, triton
from absent_ops import register
FACTOR = tl.constexpr(5)
@triton.jit
def times(x):
    return x * FACTOR
register(print)
""",
    "big/ops.py": """
import big.scale
from big import scale
from big.gpu import tl, triton
from big.utils import SIZES, limit
from .helpers import times
from absent_ops import fallback
@triton.heuristics({"seen": lambda _: [SIZES, limit, scale()]})
@triton.jit
def kernel(x):
    tl.store(x, times(tl.load(x)))
kernel.fn.add_pre_run_hook(print)
def launch(x):
    fallback(x)
""",
    "small/__init__.py": "",
    "small/ops.py": "import absent_module, triton\n@triton.jit\ndef kernel(x):\n    pass\n",
    "load.py": """
import json, pathlib, torch
from tileport.harness import jobs, loading
from tileport.runtime.model import hardware_model
big, small = (str(pathlib.Path(name, "ops.py").resolve()) for name in ("big", "small"))
loading.prepare_imports(jobs.Job("", related_files=[big, small]))
loaded, x = loading.load_kernel(big, "kernel"), torch.ones(1)
assert loaded.function.pre_run_hooks.pop() is print
with hardware_model():
    loaded.function[(1,)](x)
try:
    loading.load_kernel(small, "kernel")
except ModuleNotFoundError as error:
    print(json.dumps([x.item(), loaded.heuristics["seen"]({}), list(loading.PARTIAL), error.name]))
""",
}


def test_only_what_the_kernel_needs_is_run_and_a_file_that_is_itself_broken_still_fails(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = run_python("load.py", cwd=tmp_path, env={"TRITON_INTERPRET": "1", "TILEPORT_MODULES": "{}"})
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [5, [[1, 23], 7, "the function"], ["big"], "absent_module"]
