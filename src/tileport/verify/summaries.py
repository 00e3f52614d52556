"""The result of `verify` for a CI service: as JUnit XML, and as the Markdown of a GitHub job summary."""

import html
import re
from xml.etree import ElementTree

from tileport.verify.report import closing_lines, kernel_lines, rewritten_without_verdict
from tileport.verify.verdicts import Verification

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {"different": "failure", "inconclusive": "error", "equal": "system-out"}


def as_junit(report: Verification) -> str:
    """A test case for each kernel, and one for each problem."""
    suite = ElementTree.Element("testsuite", name="tileport verify", time=f"{report.seconds:.1f}")
    judged = [(kernel, _TAGS[kernel.verdict]) for kernel in report.kernels]
    for kernel, tag in [*judged, *((kernel, "skipped") for kernel in rewritten_without_verdict(report))]:
        place = kernel.pair.port or kernel.pair.original
        fields = {"classname": str(place.file), "name": place.name, "file": str(place.file), "line": str(place.line)}
        detail = ElementTree.SubElement(ElementTree.SubElement(suite, "testcase", fields), tag)
        detail.text = "\n".join(kernel_lines(kernel))
        detail.attrib |= {"message": kernel.reason} if kernel.reason else {}
    for number, problem in enumerate(report.problems, start=1):
        case = ElementTree.SubElement(suite, "testcase", classname="tileport", name=f"problem {number}")
        ElementTree.SubElement(case, "error", message=problem)
    for name, path in {"tests": "*", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}.items():
        suite.set(name, str(len(suite.findall(path))))
    (root := ElementTree.Element("testsuites")).append(suite)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, "unicode")
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("\ufffd", text) + "\n"


def as_markdown(report: Verification) -> str:
    """What needs attention is open, and the rest is folded away."""
    parts = [f"### tileport verify: {report.verdict}", *map(_escaped, closing_lines(report))]
    parts += [f"**Problem:** {_escaped(problem)}" for problem in report.problems]
    parts += [f"**Hint:** {_escaped(report.hint)}"] if report.hint else []
    groups = {verdict: [kernel for kernel in report.kernels if kernel.verdict == verdict] for verdict in _TAGS}
    for title, kernels in {**groups, "rewritten and not reached": rewritten_without_verdict(report)}.items():
        if kernels:
            lines = html.escape("\n".join(line for kernel in kernels for line in kernel_lines(kernel)), quote=False)
            tag = "details open" if title in ("different", "inconclusive") else "details"
            parts.append(f"<{tag}><summary>{len(kernels)} {title}</summary>\n\n<pre>{lines}</pre>\n</details>")
    return _NOT_XML.sub("\ufffd", "\n\n".join(parts)) + "\n\n"


def _escaped(text: str) -> str:
    return re.sub(r"([\\*_\[\]<>&])", r"\\\1", text)
