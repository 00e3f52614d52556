"""From verify's JSON to a verdict for each port, and the shares of each library."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tileport.harness.recording import Recording

# A port gets the first of these that any of its launches has.
FAILURES = ("different", "does not compile", "rejected", "inconclusive")


@dataclass
class Port:
    library: str
    form: str
    name: str
    verdict: str  # a failure; or else "equal", or in a dry run "accepted"
    launches: int
    failures: list[dict[str, Any]]
    rejected: list[str]  # the origin of each shape that it rejects


def show(result: dict[str, Any], recording: Recording, refusals: dict[tuple[str, str], str]) -> int:
    """Returns the exit status."""
    libraries: dict[tuple[str, str], str] = {}
    origins: dict[str, str] = {}
    for name, launch in recording.launches().items():
        workload, origin, _ = name.split("+")
        libraries[launch.file, launch.kernel] = workload.partition("-")[0]
        origins.setdefault(launch.describe(), origin)
    ports = [_port(kernel, libraries[kernel["file"], kernel["name"]], origins) for kernel in result["kernels"]]
    ports.sort(key=lambda port: (port.library, port.name, port.form))
    for port in ports:
        print(f"{port.verdict:<16} {port.form:<5} {port.launches:>2} launches  {port.name}")
        for failure in port.failures:
            print(f"    {failure['reason']}\n        {origins[failure['launch']]} shape: {failure['launch']}")
    for kernel, why in refusals.items():
        print(f"{'refused':<35} {_name(*kernel)}: {why}")
    print(*result["problems"], sep="\n")
    for library, form in sorted({(port.library, port.form) for port in ports}):
        own = [port for port in ports if (port.library, port.form) == (library, form)]
        refused = sum(libraries[kernel] == library for kernel in refusals)
        print(f"{library}, {form}: {len(own)} ports, {refused} kernels refused; {_shares(own)}")
    print(f"On {result['gpu'] or 'the CPU'}; the ports under Triton {result['triton']['port']}")
    return int(bool(result["problems"]) or any(port.verdict in FAILURES[:2] for port in ports))


def _port(kernel: dict[str, Any], library: str, origins: dict[str, str]) -> Port:
    failures = kernel["failures"]
    verdict = min(map(_kind, failures), key=FAILURES.index, default=kernel["verdict"])
    rejected = [origins[failure["launch"]] for failure in failures if _kind(failure) == "rejected"]
    form, name = Path(kernel["port"]["file"]).parent.name, _name(kernel["file"], kernel["name"])
    return Port(library, form, name, verdict, kernel["launches"], failures, rejected)


def _kind(failure: dict[str, Any]) -> str:
    if failure["reason"].startswith("the original"):
        return "inconclusive"
    kinds = {"compile-error": "does not compile", "resources": "does not compile", "rejected": "rejected"}
    return kinds.get(failure["fault"], failure["verdict"])


def _name(file: str, kernel: str) -> str:
    return f"{'/'.join(Path(file).parts[-3:])}:{kernel}"


def _shares(ports: list[Port]) -> str:
    everything = sum(not port.rejected for port in ports)
    models = sum("model" not in port.rejected for port in ports)
    launches, rejected = sum(port.launches for port in ports), sum(len(port.rejected) for port in ports)
    verdicts = Counter(port.verdict for port in ports).most_common()
    return (
        f"{everything} ({everything / len(ports):.0%}) accept every launch, "
        f"{models} ({models / len(ports):.0%}) those at models' shapes; {launches - rejected} of {launches} launches "
        f"accepted; {', '.join(f'{count} {verdict}' for verdict, count in verdicts)}"
    )
