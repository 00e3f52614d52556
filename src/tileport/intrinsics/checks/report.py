"""The result of `intrinsics check`, for people and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tileport.diagnostics.wording import counted, some_of
from tileport.intrinsics.checks.finding import Finding
from tileport.intrinsics.checks.patch import Patch
from tileport.intrinsics.checks.roles import UNDECIDED, undecided
from tileport.intrinsics.checks.run import Result
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.model import Intrinsic, Profile


@dataclass(frozen=True)
class Report:
    subject: Subject
    profile: Profile
    result: Result
    findings: Sequence[Finding]  # those that are not in the baseline
    fixed: int = 0  # entries of the baseline that are gone
    patch: Patch | None = None

    @property
    def is_clean(self) -> bool:
        return all(finding.is_advice for finding in self.findings)

    @property
    def _hidden(self) -> int:
        return len(self.result.findings) - len(self.findings)

    @property
    def _intrinsics(self) -> list[Intrinsic]:
        touched = {*self.patch.added, *self.patch.changed} if self.patch else None
        return [item for item in self.subject.own if touched is None or item.name in touched]

    def as_json(self) -> dict[str, object]:
        return {
            "llvm": self.subject.version or "unknown",
            "tools": {"llvm-tblgen": self.subject.tblgen.version, "llc": self.subject.llc.version},
            "since": self.patch and {key: getattr(self.patch, key) for key in ("base", "added", "changed", "removed")},
            "profile": self.profile.value,
            "intrinsics": len(self._intrinsics),
            "declarations": self.result.declarations,
            "findings": [_finding_json(finding) for finding in self.findings if not finding.is_advice],
            "advice": [_finding_json(finding) for finding in self.findings if finding.is_advice],
            "baseline": {"hidden": self._hidden, "fixed": self.fixed},
            "unchecked": self._unchecked(),
            "arguments": self._constants(),
        }

    def groups(self) -> Iterator[tuple[Finding, str]]:
        """Each finding with the intrinsics that share it: one `foreach` defines many, and one edit mends them all."""
        groups = defaultdict(list)
        for finding in sorted(self.findings, key=lambda finding: not finding.is_advice):
            groups[finding.place, finding.code, finding.message].append(finding)
        return ((group[0], some_of([finding.subject for finding in group])) for group in groups.values())

    def lines(self) -> Iterator[str]:
        for first, subjects in self.groups():
            yield f"{first.place}: {first.code} {'advice: ' * first.is_advice}{first.rule.title}"
            yield from (f"  {subjects}", f"  {first.message}", "")

    def summary(self, notice: str = "") -> Iterator[str]:
        """`notice` goes before each line that says what was not checked."""
        subject, patch, constants = self.subject, self.patch, self._constants()
        roles = Counter(item["role"] for item in constants)
        inferred = sum(not item["measured"] for item in constants) - roles["unchecked"]
        yield (
            f"LLVM {subject.version or 'of unknown version'}, read with llvm-tblgen {subject.tblgen.version} and "
            f"llc {subject.llc.version}, profile {self.profile.value}."
        )
        arguments = f"{counted(roles['flag'], 'flag')}, {counted(roles['immediate'], 'immediate operand')}"
        if patch:
            yield (
                f"Since {patch.base[:12]}: {counted(len(patch.added), 'intrinsic')} added, "
                f"{len(patch.changed)} changed and {len(patch.removed)} removed; {arguments}."
            )
        else:
            declarations = counted(self.result.declarations, "documented declaration")
            yield f"{counted(len(subject.own), 'intrinsic')}, {arguments}, {declarations}."
        if inferred:
            yield f"llc could not vary {inferred} of those arguments, so their roles are inferred; --json says how."
        yield from (f"{notice}Not checked: {reason}." for reason in self._unchecked())
        if (self._hidden or self.fixed) and not patch:
            gone = f" {self.fixed} of its entries no longer apply." if self.fixed else ""
            yield f"The baseline hides {self._hidden}.{gone}"
        codes = Counter(finding.code for finding in self.findings if not finding.is_advice)
        advice = len(self.findings) - codes.total()
        by_code = ", ".join(f"{count} {code}" for code, count in sorted(codes.items()))
        total = f"{counted(codes.total(), 'finding')} ({by_code})" if codes else "No findings"
        total += f", and advice on {counted(advice, 'family', 'families')}" * (advice > 0)
        yield total + "." + " `tileport rule CODE` gives the reason and the remedy." * bool(self.findings)

    def _unchecked(self) -> list[str]:
        open_ = [item for item in self._intrinsics if undecided(self.result.roles, item)]
        families = ", ".join(dict.fromkeys(".".join(item.words[:2]) for item in open_))
        reason = (
            f"which arguments are flags in {counted(len(open_), 'intrinsic')} ({families}): llc "
            f"{self.subject.llc.version} cannot lower them, and was not built from these sources"
        )
        return self.result.unchecked + [reason] * bool(open_)

    def _constants(self) -> list[dict[str, object]]:
        return [
            {
                "intrinsic": intrinsic.name,
                "index": index,
                "role": "flag" if role.is_flag else "unchecked" if role is UNDECIDED else "immediate",
                "measured": role.measured,
                "evidence": role.evidence,
            }
            for intrinsic in self._intrinsics
            for index, role in sorted(self.result.roles[intrinsic.name].items())
            if role.is_flag or intrinsic.arguments[index].immediate
        ]


def _finding_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "guideline": finding.guideline,
        "intrinsic": finding.subject,
        **finding.place.as_json(),
        "message": finding.message,
        "help": finding.rule.remedy,
    }
