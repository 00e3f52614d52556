"""Every check, on one subject."""

from collections.abc import Sequence
from dataclasses import dataclass

from tileport.intrinsics.checks.against_spec import check_family
from tileport.intrinsics.checks.consistency import check_consistency
from tileport.intrinsics.checks.documentation import check_declaration, check_documented
from tileport.intrinsics.checks.finding import Finding
from tileport.intrinsics.checks.flags import check_flags
from tileport.intrinsics.checks.membership import find_encodings
from tileport.intrinsics.checks.roles import Roles, find_roles, flags_of, undecided
from tileport.intrinsics.checks.size import advise_flags, advise_flat
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.families.spec import Spec
from tileport.intrinsics.model import Profile


@dataclass(frozen=True)
class Result:
    findings: list[Finding]
    roles: Roles
    declarations: int
    unchecked: list[str]


def run_checks(subject: Subject, specs: Sequence[Spec], profile: Profile) -> Result:
    own, others = subject.own, subject.others
    usage = subject.usage()
    roles = find_roles(own, subject, usage)
    own_names = {intrinsic.name for intrinsic in own}
    findings: list[Finding] = []
    unchecked = [] if specs else ["guidelines 7, 8, 9 and 11 need a family's spec: give --spec"]

    specified = set()
    for spec in specs:
        # A file may add to one of LLVM's families, so the members are sought among both.
        encodings = find_encodings(spec, [item for item in (*own, *others) if item.name in roles], roles)
        specified |= {encoding.intrinsic.name for encoding in encodings}
        findings += [
            finding
            for finding in check_family(spec, encodings, profile)
            if finding.subject in own_names or finding.subject not in specified
        ]

    # An installation may lack its documentation; a new file has no such excuse.
    has_docs = bool(usage.pages or subject.path)
    if not has_docs:
        unchecked.append(
            "guideline 3 and the declarations need NVPTXUsage: give --docs, or install Debian's llvm-N-doc"
        )
    for intrinsic in own:
        findings += check_flags(intrinsic, roles, profile)
        findings += check_documented(intrinsic, flags_of(roles, intrinsic), usage) if has_docs else ()
    entries = [
        entry
        for entry in usage.entries
        if any(intrinsic.name in own_names for intrinsic in entry.intrinsics)
        or (not entry.intrinsics and not subject.other_pages)
    ]
    names = sorted(own_names)
    findings += [finding for entry in entries for finding in check_declaration(entry, names)]
    findings += check_consistency([item for item in own if not undecided(roles, item)], others, roles, usage)
    findings += advise_flat(own, others, roles)
    findings += advise_flags([intrinsic for intrinsic in own if intrinsic.name not in specified])
    return Result(sorted(set(findings)), {item.name: roles[item.name] for item in own}, len(entries), unchecked)
