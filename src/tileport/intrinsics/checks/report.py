"""The result of `intrinsics check`, for people and as JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tileport.intrinsics.checks.finding import Finding
from tileport.intrinsics.checks.run import Result
from tileport.intrinsics.checks.subject import Subject
from tileport.intrinsics.model import Profile
from tileport.intrinsics.wording import counted


@dataclass(frozen=True)
class Report:
    subject: Subject
    profile: Profile
    result: Result
    findings: Sequence[Finding]  # those that are not in the baseline
    fixed: int = 0  # entries of the baseline that are gone

    @property
    def is_clean(self) -> bool:
        return all(finding.is_advice for finding in self.findings)

    @property
    def _hidden(self) -> int:
        return len(self.result.findings) - len(self.findings)

    def as_json(self) -> dict[str, object]:
        return {
            "llvm": self.subject.tblgen.version,
            "profile": self.profile.value,
            "intrinsics": len(self.subject.own),
            "declarations": self.result.declarations,
            "findings": [_finding_json(finding) for finding in self.findings if not finding.is_advice],
            "advice": [_finding_json(finding) for finding in self.findings if finding.is_advice],
            "baseline": {"hidden": self._hidden, "fixed": self.fixed},
            "unchecked": self.result.unchecked,
            "arguments": self._constants(),
        }

    def lines(self) -> Iterator[str]:
        # One `foreach` defines many intrinsics, and one edit mends them all.
        groups = defaultdict(list)
        for finding in sorted(self.findings, key=lambda finding: not finding.is_advice):
            groups[finding.place, finding.code, finding.message].append(finding)
        for first, *rest in groups.values():
            yield f"{first.place}: {first.code} {'advice: ' * first.is_advice}{first.rule.title}"
            yield f"  {first.subject}" + f" and {len(rest)} more" * bool(rest)
            yield f"  {first.message}"
            yield ""
        yield from self._summary()

    def _summary(self) -> Iterator[str]:
        constants = self._constants()
        roles = Counter(item["role"] for item in constants)
        inferred = sum(not item["measured"] for item in constants)
        yield (
            f"LLVM {self.subject.tblgen.version}, profile {self.profile.value}: "
            f"{counted(len(self.subject.own), 'intrinsic')}, {counted(roles['flag'], 'flag')}, "
            f"{counted(roles['immediate'], 'immediate operand')}, "
            f"{counted(self.result.declarations, 'documented declaration')}."
        )
        if inferred:
            yield f"llc could not vary {inferred} of those arguments, so their roles are inferred; --json says how."
        for reason in self.result.unchecked:
            yield f"Not checked: {reason}."
        if self._hidden or self.fixed:
            yield f"The baseline hides {self._hidden}." + f" {self.fixed} of its entries no longer apply." * (
                self.fixed > 0
            )
        codes = Counter(finding.code for finding in self.findings if not finding.is_advice)
        advice = len(self.findings) - codes.total()
        by_code = ", ".join(f"{count} {code}" for code, count in sorted(codes.items()))
        total = f"{counted(codes.total(), 'finding')} ({by_code})" if codes else "No findings"
        total += f", and advice on {counted(advice, 'family', 'families')}" * (advice > 0)
        yield total + "." + " `tileport rule CODE` gives the reason and the remedy." * bool(self.findings)

    def _constants(self) -> list[dict[str, object]]:
        return [
            {
                "intrinsic": intrinsic.name,
                "index": index,
                "role": "flag" if role.is_flag else "immediate",
                "measured": role.measured,
                "evidence": role.evidence,
            }
            for intrinsic in self.subject.own
            for index, role in sorted(self.result.roles[intrinsic.name].items())
            if role.is_flag or intrinsic.arguments[index].immediate
        ]


def _finding_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "guideline": finding.guideline,
        "intrinsic": finding.subject,
        "file": finding.place.file,
        "line": finding.place.line,
        "column": finding.place.column,
        "message": finding.message,
        "help": finding.rule.remedy,
    }
