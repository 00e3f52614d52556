"""`--set NAME=VALUE`: a port of one arm."""

import ast
import json
import shutil
import textwrap

import pytest

import tileport as api
from tests.convert.support import DATA, attempt, convert, kernel_text, tileport
from tests.convert.test_hard_cases import unequal
from tileport.codegen.dead_arms import without_dead_arms

OWN_ARM = DATA / "front" / "own_arm.py"
SETTINGS = ["--set", "USE_TD=False", "--set", "ACT='relu'"]


def test_the_port_asserts_the_values_and_holds_only_their_arms():
    text = api.convert(OWN_ARM, constexprs={"USE_TD": False, "ACT": "relu"})
    assert 'tl.static_assert(USE_TD is False, "this port is only for USE_TD=False")' in text
    assert 'tl.static_assert(ACT == "relu", ' in text
    assert "    # clip\n    v = tl.maximum(v, 0.0)\n    v = v * (1 + 2)\n" in text
    for dead in ("if USE_TD", "if False", "gelu", "sigmoid", "-v", "descriptor way", "Only with", "y_desc_2"):
        assert dead not in text


def test_ports_with_compile_time_arms_equal_their_originals(tmp_path):
    others = [DATA / "front" / name for name in ("none_placeholder.py", "shapes.py")]
    for way, options in (("device", []), ("host", ["--host"])):
        (tmp_path / way).mkdir()
        convert(OWN_ARM, tmp_path / way / OWN_ARM.name, *SETTINGS, *options)
        for case in others:
            convert(case, tmp_path / way / case.name, *options)
    assert not unequal(tmp_path, [OWN_ARM, *others], {"TRITON_INTERPRET": "1"})


def test_the_other_commands_know_the_values(tmp_path):
    folder = tmp_path / "own_arm"
    folder.mkdir()
    shutil.copy(OWN_ARM, folder / "original.py")
    assert tileport("convert", folder, "--set", "USE_TD=False", "--set", "ACT='gelu'").exit_code == 0
    assert "Only for `ACT='gelu'`, `USE_TD=False`" in (folder / "conversion-notes.md").read_text()
    assert json.loads(tileport("check", folder / "tensor_descriptor.py", "--json").stdout)["diagnostics"] == []
    done = tileport("verify", folder, "--device", "cpu", "--launches", "2")
    assert done.exit_code == 0, done.output


def test_scan_applies_a_value_to_the_kernels_that_take_it():
    files = OWN_ARM, DATA / "front" / "loop_variable_reused.py"
    assert [kernel.portable for kernel in api.scan(*files)] == [False, True, True]
    assert [kernel.portable for kernel in api.scan(*files, constexprs={"USE_TD": False})] == [True] * 3
    assert tileport("scan", *files, "--set", "USE_TD=0").exit_code == 0
    assert tileport("scan", *files, "--set", "USE_TD=True").exit_code == 1


def test_an_optional_argument_can_be_fixed_to_none(tmp_path):
    body = "o = tl.arange(0, B)\ntl.store(y + o, tl.load(x + o) if desc is None else desc.load([0]))"
    (source := tmp_path / "optional.py").write_text(kernel_text(body, "x, y, desc, B: tl.constexpr"))
    assert "`--set desc=None`" in tileport("convert", source).stderr
    assert "tl.static_assert(desc is None, " in tileport("convert", source, "--set", "desc=None").stdout
    assert "can only be set to None" in tileport("convert", source, "--set", "desc=1").stderr


@pytest.mark.parametrize("command", ["convert", "scan"])
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["use_td=False"], "no kernel has such a parameter; try USE_TD"),
        (["n=4"], "not a tl.constexpr"),
        (["x=None"], "not a tl.constexpr"),
        (["USE_TD"], "NAME=VALUE"),
        (["USE_TD=false"], "is not True, False"),
        (["B=[1]"], "must be True, False"),
        (["B=1.5"], "must be True, False"),
        (["USE_TD=0", "USE_TD=1"], "two values"),
    ],
)
def test_a_bad_setting_gets_one_message(tmp_path, command, settings, words):
    out = ["--out", tmp_path / "port.py"] * (command == "convert")
    done = tileport(command, OWN_ARM, *out, *(word for setting in settings for word in ("--set", setting)))
    assert done.exit_code == 2 and words in done.stderr and done.stderr.count("\n") == 1
    assert not done.stdout and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("test", "advice"),
    [
        ("A", "`--set A=False`"),
        ("not A", "`--set A=True`"),
        ("A and C > 0", "`--set A=False` or `--set C=0`"),
        ("A or C", "`--set A=False --set C=False`"),
        ("A != 'plain'", "`--set A=\"'plain'\"`"),
        ("n > 0", None),
    ],
)
def test_a_refusal_names_the_setting_that_avoids_it(test, advice):
    text = kernel_text(f"if {test}:\n    tl.atomic_xchg(x, 1)", "x, n, A: tl.constexpr, C: tl.constexpr")
    message = attempt(text).refusals[0].message
    assert message.endswith(f"; {advice} leaves this arm out") if advice else "--set" not in message


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if False: a\nelif x: b\nelse: c", "if x: b\nelse: c"),
        ("if x: a\nelif True: b; c\nelse: d", "if x: a\nelse: b; c"),
        ("if x: a\nelif False: b\nelif y: c", "if x: a\nelif y: c"),
        ("for i in x:\n  if False:\n    a", "for i in x:\n  pass"),
        ("if False:\n  a\nelse:\n  if x:\n    b\nc", "if x:\n  b\nc"),
        ("a\nif True:\n  b\n  return\nc", "a\nb"),
        ("if True:\n  a = f(1,\n 2)  # why\n  return a\nreturn b", "a = f(1, 2)\nreturn a"),
        ("a = 2 * (b if False else c + d) + (e if True else f)[0]", "a = 2 * (c + d) + e[0]"),
        ("a = (b if x else c if False else\n d +\n e)", "a = b if x else d + e"),
    ],
)
def test_dead_arms_go_however_they_are_laid_out(before, after):
    old, new = ("def f():\n" + textwrap.indent(body, "  ") for body in (before, after))
    assert ast.dump(ast.parse(without_dead_arms(old))) == ast.dump(ast.parse(new))


def test_a_string_in_a_live_arm_keeps_its_spaces():
    assert "'''a\n      b'''" in without_dead_arms("def f():\n  if True:\n      x = '''a\n      b'''")
