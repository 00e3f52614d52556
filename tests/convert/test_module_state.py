"""A constant has the same value in a port as in its original, however the module arrives at it."""

import ast

import pytest

from tests.convert.support import attempt, kernel_text

WAYS = {
    "optional import": "N = 3\ntry:\n    import not_installed\n    N = 1\nexcept ImportError:\n    pass",
    "assertion": "N = 3\ntry:\n    assert False\n    N = 1\nexcept AssertionError:\n    pass",
    "probe": "try:\n    def probe():\n        raise OSError\n    probe()\n    N = 1\nexcept OSError:\n    N = 3",
    "global": "N = 1\ndef init():\n    global N\n    N = 3\ndef start():\n    init()\nstart()",
    "call": "L = [0, 0]\ndef register(v):\n    L.append(v)\nregister(1)\nN = len(L)",
    "decorator": "L = [0, 0]\ndef register(f):\n    L.append(f)\n@register\ndef a():\n    pass\nN = len(L)",
    "walrus": "if (M := 2) > 1:\n    pass\nN = M + 1",
    "alias": "D = {'a': {'b': 1}}\nE = D\nE['a']['b'] = 3\nN = D['a']['b']",
}


@pytest.mark.parametrize("way", WAYS)
def test_the_constant_is_copied_with_whatever_sets_it(way):
    text = kernel_text("tl.store(y_ptr + tl.arange(0, B), C)", before=f"{WAYS[way]}\nC = tl.constexpr(N)")
    body = ast.parse(attempt(text).text).body
    plain = [node for node in body if "triton" not in ast.unparse(node) and "tl." not in ast.unparse(node)]
    exec(ast.unparse(ast.Module(plain[:-1], [])), scope := {})  # the last one wraps the kernel
    assert scope["N"] == 3
