"""The help and the manual keep in step with the program."""

import re
import shlex

import click
import pytest

from scripts.reference import PAGES, commands
from tests.convert.support import tileport
from tests.support import ROOT
from tileport.cli import main

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = dict(commands())


def assert_is_understood(example):
    """Its command exists, and takes its options."""
    words, command = shlex.split(example, comments=True)[1:], main
    while isinstance(command, click.Group) and not words[0].startswith("-"):
        command = command.get_command(click.Context(command), words.pop(0))
        assert command is not None, example
    known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    own = words[: words.index("--")] if "--" in words else words
    assert {word for word in own if word.startswith("--")} <= {*known, "--help"}, example


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(name):
    done = tileport(*name.split(), "--help")
    examples = re.findall(r"^\s*(tileport .*)", done.output.partition("Example")[2], re.MULTILINE)
    assert done.exit_code == 0 and any(example.startswith(f"tileport {name}") for example in examples)
    for example in examples:
        assert_is_understood(example)
    options = [option for option in COMMANDS[name].params if isinstance(option, click.Option)]
    assert "--json" in done.output and [option.name for option in options if not option.help] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_pages_are_current(page):
    assert (ROOT / page).read_text(encoding="utf-8").split() == PAGES[page]().split(), "run python -m scripts.reference"


def test_the_manuals_commands_are_understood():
    text = "\n".join(page.read_text(encoding="utf-8") for page in MANUAL)
    blocks = "\n".join(re.findall(r"^```\w*\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    examples = re.findall(r"^(?:\$ )?(tileport [^\n|&>]*)", blocks.replace("\\\n", " "), re.MULTILINE)
    assert len(examples) > 20
    for example in examples:
        assert_is_understood(example)


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken, listed = [], set()
    for page in MANUAL:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / path).resolve() if path else page
            listed |= {target} if page == MANUAL[0] else set()
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == [] and set(MANUAL[1:]) <= listed


def test_a_slip_gets_a_hint(tmp_path):
    assert "Did you mean 'scan'?" in tileport("scna").output
    assert "no Python file in" in tileport("migrate", tmp_path).output
    (tmp_path / "plain.py").write_text("x = 1\n")
    assert tileport("migrate", tmp_path).output.startswith("0 of 1 file changed: no block pointers")
