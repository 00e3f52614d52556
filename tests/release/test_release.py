"""What a release wrote still opens, with the same findings, and nothing that it offered has gone."""

import ast
import json
import shutil

import pytest

from tests.release.scenarios import DATA, PORT, SCENARIOS, play, tileport
from tests.release.surface import surface
from tileport.lint import support
from tileport.source.modules import Function, Project

RELEASE = "89871d9"
WRITTEN = DATA / RELEASE / "written"
SAID = json.loads((DATA / RELEASE / "said.json").read_text())
RELEASED_SUPPORT = json.loads(support.RELEASED.read_text())["releases"][RELEASE]


@pytest.fixture
def project(tmp_path):
    shutil.copytree(DATA / "project", tmp_path / "project")
    return shutil.copytree(WRITTEN, tmp_path / "project", dirs_exist_ok=True)


def fields(value, path=""):
    """Each value in some JSON, with the keys that lead to it, as in `kernels.port.name`."""
    if isinstance(value, list):
        yield from (field for item in value for field in fields(item, path))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}{key}", item
            yield from fields(item, f"{path}{key}.")


@pytest.mark.parametrize("name", SAID)
def test_a_command_says_what_the_release_said(project, name):
    then, now = SAID[name], play(SCENARIOS[name], project)
    if "files" in (now["json"] or {}):  # the release pasted support, which is now a file of its own
        now["json"]["files"] = [one for one in now["json"]["files"] if not one["file"].endswith("/_descriptors.py")]
    for wanted in ["schema", *SCENARIOS[name].same.split()]:
        old, new = ([value for path, value in fields(said["json"]) if path == wanted] for said in (then, now))
        assert new == old, (wanted, now)
    assert now["status"] == then["status"], now
    assert dict(fields(then["json"])).keys() - dict(fields(now["json"])).keys() == set()


def test_every_scenario_and_field_is_pinned():
    assert SAID.keys() == SCENARIOS.keys()
    stored = {path for said in SAID.values() for path, _ in fields(said["json"])}
    assert {path for scenario in SCENARIOS.values() for path in scenario.same.split()} <= stored


def test_nothing_public_has_gone():
    assert set((DATA / RELEASE / "surface.txt").read_text().splitlines()) - set(surface()) == set()


def test_pasted_support_is_recognised_whatever_the_current_support_is(monkeypatch):
    monkeypatch.setattr(support, "_versions", lambda: [RELEASED_SUPPORT])
    pasted = set()
    for path in WRITTEN.rglob("*.py"):
        module = Project().open(str(path))
        pasted |= module.bindings.keys()
        for node in module.source.tree.body:
            if isinstance(node, ast.FunctionDef):
                expected = node.name if node.name in RELEASED_SUPPORT else None
                assert support.support_name(Function(module, node)) == expected, path
    assert RELEASED_SUPPORT.keys() - pasted == set()


@pytest.mark.parametrize(
    ("old", "new", "is_recognised"),
    [
        ("_Launcher", "_Launcher_2", True),
        ("_before_launch", "my_hook", True),
        ("import triton\n", "import triton as tr\n\ntriton = tr\n", True),
        ("Check each launch of a kernel", "Test each launch", True),
        ("import triton\n", "import other as triton\n", False),
        ("kernel.run = kernel.port_launcher.run", "pass", False),
        ("self.check(**self.defaults | given)", "pass", False),  # in a class that it uses
        ("dtype=torch.int8", "dtype=torch.int16", False),  # three uses away
        ("< 4096", "< 4096.0", False),
        ("def _supply_allocator", "def _other", False),
        ("def _supply_allocator", "_Launcher = None\n\n\ndef _supply_allocator", False),
    ],
)
def test_only_a_faithful_copy_is_recognised(project, old, new, is_recognised):
    text = (project / PORT).read_text()
    assert old in text
    (project / PORT).write_text(text.replace(old, new))
    module = Project().open(str(project / PORT))
    first = next(node for node in module.source.tree.body if isinstance(node, ast.FunctionDef))
    assert support.support_name(Function(module, first)) == ("_before_launch" if is_recognised else None)


def test_converting_again_gives_a_clean_port_and_keeps_the_rest_of_the_notes(project):
    notes, mine = project / "rms_norm" / "conversion-notes.md", "\n## Mine\n\n- Keep this.\n"
    notes.write_text(notes.read_text() + mine)
    original = project / "rms_norm" / "original.py"
    original.write_text(original.read_text().replace("+ eps", "+ 2 * eps"))
    assert tileport(project, "convert rms_norm")["status"] == 0
    assert "2 * eps" in (project / PORT).read_text()
    assert notes.read_text().endswith(mine) and notes.read_text().count("## Tensor-descriptor conversion") == 1
    assert tileport(project, "check rms_norm")["json"]["diagnostics"] == []


@pytest.mark.parametrize(("file", "options"), [("device.py", "--host"), ("host.py", "")])
def test_a_kernel_added_to_a_migrated_file_migrates_beside_the_old_support(project, file, options):
    def definitions():
        return {ast.dump(node) for node in ast.parse(path.read_text()).body}

    path = project / "new" / "tiles" / file
    before = definitions()
    added = (project / "old" / "tiles" / "pointers.py").read_text().partition("\n\n\n")[2]
    path.write_text(f"{path.read_text()}\n\n{added}")
    said = tileport(project, f"migrate new --to descriptors {options}")
    kernels = [kernel for migrated in said["json"]["files"] for kernel in migrated["kernels"]]
    assert [(kernel["name"], kernel["descriptor_accesses"]) for kernel in kernels] == [("negate", 2)]
    assert before < definitions()
    assert all(len(bound) == 1 for bound in Project().open(str(path)).bindings.values())
    assert tileport(project, "check new")["json"]["diagnostics"] == []
