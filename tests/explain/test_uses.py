"""What explain takes each parameter to be, when no launch says."""

import pytest

import tileport
from tileport.explain.results import Use
from tileport.explain.uses import uses_of
from tileport.source.kernels import find_kernels, jit_functions
from tileport.source.modules import Project

HEAD = "import triton\nimport triton.language as tl\nfrom elsewhere import unread\n\n\n@triton.jit\n"


def uses(tmp_path, text):
    (tmp_path / "kernel.py").write_text(text)
    module = Project().open(str(tmp_path / "kernel.py"))
    return uses_of((find_kernels(module) or jit_functions(module))[-1])


@pytest.mark.parametrize("host", [False, True])
def test_pointers_are_followed_through_the_support_code_of_a_port(tmp_path, host):
    (tmp_path / "pick.py").write_text(
        HEAD + "def pick(x, ids, out):\n    tl.store(out + tl.program_id(0), tl.load(x + tl.load(ids + 1)))\n"
    )
    found = uses(tmp_path, tileport.convert(tmp_path / "pick.py", host=host))
    kinds = {name: (use.pointer, use.points_to_indices) for name, use in found.items() if "_" not in name}
    assert kinds == {"x": (True, False), "ids": (True, True), "out": (True, False)}


def test_a_tensor_that_only_the_launcher_names_is_what_its_descriptor_is(tmp_path):
    body = "    at = tl.arange(0, 16)\n    tl.store(out + at, tl.load(x + tl.load(ids + at)))\n"
    (tmp_path / "pick.py").write_text(HEAD + "def pick(x, ids, out):\n" + body)
    found = uses(tmp_path, tileport.convert(tmp_path / "pick.py", host=True))
    assert found["out"].pointer and found["ids"].pointer and found["ids"].points_to_indices


def test_data_that_is_only_ranked_or_compared_is_no_index(tmp_path):
    body = "    s = tl.load(scores + tl.arange(0, 8))\n    tl.store(out + tl.argmax(s, 0) + (tl.max(s) > 0), 1)\n"
    assert not uses(tmp_path, HEAD + "def best(scores, out):\n" + body)["scores"].points_to_indices


def test_a_parameter_that_is_a_descriptor_or_a_pointer_is_a_pointer(tmp_path):
    body = "    if TMA:\n        x.store([0], y.load([0]))\n    else:\n        tl.store(x, 0)\n"
    found = uses(tmp_path, HEAD + "def either(x, y, TMA: tl.constexpr):\n" + body)
    assert (found["x"].pointer, found["y"].pointer, found["y"].descriptor_rank) == (True, False, 1)
    assert found["TMA"] == Use(condition=True)


def test_a_function_without_source_does_not_hide_what_follows_it(tmp_path):
    found = uses(tmp_path, HEAD + "def opaque(x, out):\n    unread(x)\n    tl.store(out, 1)\n")
    assert found["out"].pointer
