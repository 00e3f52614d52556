"""The Python interface gives what the commands give, and changes nothing."""

import gc
import inspect
import pickle

import pytest

import tileport
from tests.convert.support import tileport as command
from tests.product.support import kernel, report, write
from tests.support import CASES, run_python


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "k.py", kernel("first"), kernel("second"))


def test_the_interface_is_what_was_released():
    """It may grow. Nothing here may change."""
    parameters = {
        name: " ".join(inspect.signature(getattr(tileport, name)).parameters)
        for name in tileport.__all__
        if name != "InputError"
    }
    assert parameters == {
        "scan": "paths arch host assume_aligned constexprs contiguous unaligned",
        "convert": "source kernel arch host assume_aligned constexprs contiguous bare unaligned",
        "migrate": "paths to host kernels tensors on",
        "check": "paths arch",
        "Diagnostic": "code kind file line column message help",
        "Kernel": "name file line requires diagnostics",
        "Migration": "files diagnostics",
        "Refused": "diagnostics",
    }


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"kernel": "second", "host": True}, "--kernel second --host"),
        ({"arch": "sm_90", "assume_aligned": True}, "--arch sm_90 --assume-aligned"),
    ],
)
def test_convert_gives_the_commands_port(source, options, flags):
    assert tileport.convert(source, **options) == command("convert", source, *flags.split()).stdout


def test_a_kernel_folder_is_not_written_to(tmp_path):
    source = write(tmp_path / "copy" / "original.py", kernel())
    assert "def _copy_kernel_td(" in tileport.convert(source.parent)
    assert list(source.parent.iterdir()) == [source]


def test_a_refusal_carries_the_commands_diagnostics():
    wall = CASES / "wall_hash_index.py"
    with pytest.raises(tileport.Refused, match=r"wall_hash_index\.py:\d+:\d+: TP102") as caught:
        tileport.convert(wall)
    assert list(map(vars, caught.value.diagnostics)) == report("convert", wall)["diagnostics"]
    assert pickle.loads(pickle.dumps(caught.value)).diagnostics == caught.value.diagnostics
    assert [(found.portable, found.diagnostics) for found in tileport.scan(wall)] == [(False, caught.value.diagnostics)]


def test_scan_and_check_agree_with_the_commands(source):
    kernels = [(one.name, one.line, one.portable, list(one.requires)) for one in tileport.scan(source, host=True)]
    expected = report("scan", source, "--host")["kernels"]
    assert kernels == [(one["name"], one["line"], True, one["requires"]) for one in expected] != []
    assert list(map(vars, tileport.check(source))) == report("check", source)["diagnostics"] != []


@pytest.mark.parametrize("flags", ["pointers", "descriptors", "descriptors --host"])
def test_migrate_returns_what_the_command_writes(source, flags):
    before = source.read_bytes()
    migration = tileport.migrate(source.parent, to=flags.split()[0], host="--host" in flags)
    assert source.read_bytes() == before
    command("migrate", source, "--to", *flags.split())
    written = {path: path.read_bytes() for path in source.parent.glob("*.py")}
    assert migration == tileport.Migration(files=written, diagnostics=())


def test_a_helper_that_changes_between_calls_is_read_again(tmp_path):
    source = write(tmp_path / "k.py", "from helpers import fetch\n", kernel(middle="v += fetch(x)"))
    for body, is_portable in (("tl.load(p)", True), ("tl.atomic_cas(p, 0, 1)", False)):
        write(tmp_path / "helpers.py", f"@triton.jit\ndef fetch(p):\n    return {body}\n")
        assert tileport.scan(source)[0].portable == is_portable


def test_the_collector_is_left_as_it_was(source):
    before = gc.get_threshold(), gc.isenabled()
    assert tileport.scan(source) and tileport.migrate(source).files
    assert (gc.get_threshold(), gc.isenabled()) == before


@pytest.mark.parametrize("function", [tileport.scan, tileport.convert, tileport.migrate, tileport.check])
def test_bad_input_raises(function, source):
    wrong = {"to": "tiles"} if function is tileport.migrate else {"arch": "sm_1"}
    with pytest.raises(tileport.InputError, match="choose from"):
        function(source, **wrong)
    with pytest.raises(tileport.InputError, match="syntax error"):
        function(write(source, "@triton.jit\ndef broken(:"))


def test_importing_it_needs_only_the_standard_library():
    assert run_python("-S", "-c", "import tileport; print(tileport.convert.__name__)").stdout == "convert\n"
