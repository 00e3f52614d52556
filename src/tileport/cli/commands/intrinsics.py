import functools
from pathlib import Path

import click

from tileport.cli.options import PATH, format_option, json_option
from tileport.cli.output import annotation, finish, print_json, printable, say
from tileport.diagnostics.wording import counted
from tileport.errors import InputError
from tileport.intrinsics.checks.baseline import as_baseline, baseline_text, read_baseline, subtract
from tileport.intrinsics.checks.patch import find_patch
from tileport.intrinsics.checks.report import Report
from tileport.intrinsics.checks.run import run_checks
from tileport.intrinsics.checks.subject import load_subject
from tileport.intrinsics.existing.comparison import compare
from tileport.intrinsics.existing.drafting import draft
from tileport.intrinsics.families.design import design
from tileport.intrinsics.families.lit_text import lit_text
from tileport.intrinsics.families.page_text import MARKUPS, page_text
from tileport.intrinsics.families.reading import MOST_COMBINATIONS, read_spec, shipped_specs
from tileport.intrinsics.families.report import design_json, design_lines
from tileport.intrinsics.families.tablegen_text import tablegen_text
from tileport.intrinsics.model import Profile
from tileport.source.writing import write_files

_llvm_option = click.option("--llvm", type=PATH, help="The installation or build folder that has llvm-tblgen and llc.")
_source_option = click.option("--source", type=PATH, help="The LLVM checkout or installation. Else the installed one.")
_profile_option = click.option(
    "--profile",
    type=click.Choice([profile.value for profile in Profile]),
    default=Profile.LITERAL.value,
    show_default=True,
    callback=lambda _context, _option, value: Profile(value),
    help="The guidelines to the letter, or LLVM's practice: i32 enums, and a Range narrowed for each name.",
)


@click.group()
def command() -> None:
    """Check and design NVPTX intrinsics by LLVM's guidelines.

    \b
    Examples:
      tileport intrinsics check ~/llvm-project
      tileport intrinsics import stmatrix --out stmatrix.toml
      tileport intrinsics design tma-g2s --out build
    """


@command.command("check")
@click.argument("path", type=PATH, required=False)
@click.option("--spec", "specs", multiple=True, metavar="SPEC", help="A family's spec, for guidelines 7, 8, 9 and 11.")
@_profile_option
@click.option("--docs", multiple=True, type=PATH, help="A page in RST or Markdown, in place of NVPTXUsage.")
@_llvm_option
@click.option("--since", metavar="REV", help="Report only on what was added or changed since this git revision.")
@click.option("--baseline", type=PATH, help="Report only the findings that this file lacks.")
@click.option("--write-baseline", type=PATH, help="Write every finding to this file, and exit 0.")
@format_option(["full", "github"], "Each finding as text, or as a GitHub Actions annotation.")
@json_option
def check_command(
    path: Path | None,
    specs: tuple[str, ...],
    profile: Profile,
    docs: tuple[Path, ...],
    llvm: Path | None,
    since: str | None,
    baseline: Path | None,
    write_baseline: Path | None,
    style: str,
    as_json: bool,
) -> None:
    """Check intrinsics against the guidelines, and their documentation against TableGen.

    PATH is an LLVM checkout, an LLVM installation, a .td file or a folder of them. Without it, the installed LLVM is
    checked. It needs llvm-tblgen and llc. Findings exit 1; advice alone exits 0.

    \b
    Examples:
      tileport intrinsics check ~/llvm-project --profile llvm
      tileport intrinsics check . --since origin/main --format github
      tileport intrinsics check copy.td --spec copy.toml
    """
    if sum(option is not None for option in (since, baseline, write_baseline)) > 1:
        raise InputError("give only one of --since, --baseline and --write-baseline")
    check = functools.partial(run_checks, specs=[read_spec(spec) for spec in specs], profile=profile)
    known = read_baseline(baseline) if baseline else as_baseline([])
    subject = load_subject(path, llvm, docs)
    patch = None if since is None else find_patch(subject, since, check)
    result = check(subject)
    if write_baseline:
        write_files({write_baseline: baseline_text(result.findings).encode()})
        known = as_baseline(result.findings)
    elif patch:
        known = as_baseline(patch.old_findings)
    report = Report(subject, profile, result, *subtract(result.findings, known), patch)
    wrote = [f"Wrote {write_baseline}"] if write_baseline else []
    if as_json:
        print_json(report.as_json())
    elif style == "github":
        for first, names in report.groups():
            _say(annotation(first.place, first.rule, f"{names}: {first.message}"))
        _say(*report.summary("::notice::"), *wrote)
    else:
        _say(*report.lines(), *report.summary(), *wrote)
    finish(not report.is_clean)


@command.command("design", epilog=f"A spec may have up to {MOST_COMBINATIONS:,} combinations, valid or not.")
@click.argument("spec")
@click.option(
    "--out", type=PATH, metavar="DIR", help="Write the .td file, its page and its test here. Else only report."
)
@_profile_option
@click.option("--markup", type=click.Choice(list(MARKUPS)), default="md", show_default=True, help="Of the page.")
@click.option("--compare", "compares", is_flag=True, help="Set the design beside LLVM's intrinsics for the family.")
@_source_option
@_llvm_option
@json_option
def design_command(
    spec: str,
    out: Path | None,
    profile: Profile,
    markup: str,
    compares: bool,
    source: Path | None,
    llvm: Path | None,
    as_json: bool,
) -> None:
    """Choose the names and flags of an instruction family, and write its TableGen, documentation and test.

    SPEC is a TOML file, or the name of a shipped spec:

    {shipped}

    \b
    Examples:
      tileport intrinsics design copy.toml --out build
      tileport intrinsics design tcgen05-cp --profile llvm --compare --source ~/llvm-project
    """
    if (source or llvm) and not compares:
        raise InputError("--source and --llvm are for --compare")
    chosen = design(read_spec(spec), profile)
    comparison = compare(chosen, load_subject(source, llvm, [])) if compares else None
    files = {}
    if out is not None:
        stem = chosen.spec.stem.replace(".", "_")
        texts = {"td": tablegen_text(chosen), markup: page_text(chosen, markup), "ll": lit_text(chosen)}
        files = {out / f"{stem}.{suffix}": text for suffix, text in texts.items()}
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {out}: {error.strerror}") from error
        write_files({file: text.encode() for file, text in files.items()})
    if as_json:
        print_json(
            {**design_json(chosen), "comparison": comparison and comparison.as_json(), "files": list(map(str, files))}
        )
    else:
        _say(*design_lines(chosen), *(comparison.lines() if comparison else ()), *(f"Wrote {file}" for file in files))


@command.command("import")
@click.argument("prefix")
@click.option("--without", multiple=True, metavar="WORD", help="Leave out the names that have this word.")
@click.option("--out", type=PATH, metavar="FILE", help="Write the spec to this new file. Else print it.")
@_source_option
@_llvm_option
@json_option
def import_command(
    prefix: str, without: tuple[str, ...], out: Path | None, source: Path | None, llvm: Path | None, as_json: bool
) -> None:
    """Draft a spec from the intrinsics whose names start with PREFIX.

    \b
    Examples:
      tileport intrinsics import tcgen05.st --source ~/llvm-project --out st.toml
      tileport intrinsics import cp.async.bulk.tensor.g2s --without cta
    """
    if out and out.exists():
        raise InputError(f"{out} exists, and may hold your edits; name another file")
    text, count, equal = draft(prefix, without, load_subject(source, llvm, []))
    if out:
        write_files({out: text.encode()})
    if as_json:
        print_json({"spec": text, "intrinsics": count, "reproduced": equal, "files": [str(out)] * bool(out)})
        return
    click.echo(printable(f"Wrote {out}\n" if out else text), nl=False)
    hint = "; --compare says why" * (equal < count)
    click.echo(f"`design --profile llvm` gives back {equal} of LLVM's {counted(count, 'intrinsic')}{hint}.", err=True)


def _say(*lines: str) -> None:
    """A name that held a line break could start a command of GitHub Actions."""
    say(*(line.replace("\n", " ") for line in lines))


design_command.help = (design_command.help or "").format(shipped=", ".join(shipped_specs()))
