"""The findings that were there before a patch, so that the patch sees only its own."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tileport.errors import InputError
from tileport.intrinsics.checks.finding import Finding
from tileport.source.documents import read_text
from tileport.source.fields import Field

VERSION = 1
_KEYS = ("code", "subject", "key")

Baseline = Counter[tuple[str, ...]]


def baseline_text(findings: Sequence[Finding]) -> str:
    """One finding a line, in a fixed order, so that a change to it reads well in a diff."""
    rows = [json.dumps(dict(zip(_KEYS, identity, strict=True))) for identity in sorted(map(_identity, findings))]
    return f'{{"version": {VERSION}, "findings": [\n' + ",\n".join(rows) + "\n]}\n"


def as_baseline(findings: Sequence[Finding]) -> Baseline:
    return Counter(map(_identity, findings))


def read_baseline(path: Path) -> Baseline:
    try:
        root = Field(str(path), "", json.loads(read_text(path)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a baseline that --write-baseline wrote: {error}") from error
    version = root.get("version")
    if version.expect(int) != VERSION:
        version.fail(f"this tileport reads version {VERSION}, not {version}; write it again with --write-baseline")
    return Counter(tuple(row.get(key).expect(str) for key in _KEYS) for row in root.get("findings").items())


def subtract(findings: Sequence[Finding], baseline: Baseline) -> tuple[list[Finding], int]:
    """The findings that the baseline lacks, and how many of its own are gone."""
    left = baseline.copy()
    new = []
    for finding in findings:
        if left[_identity(finding)] > 0:
            left[_identity(finding)] -= 1
        else:
            new.append(finding)
    return new, left.total()


def _identity(finding: Finding) -> tuple[str, ...]:
    return finding.code, finding.subject, finding.key
