"""The kernels that are to be timed, and their launches: recorded, read back or generated, as for verify."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tileport.bench.lab import Site
from tileport.bench.pool import Pool, require_driver
from tileport.bench.runs import Form
from tileport.errors import InputError
from tileport.harness import command
from tileport.harness.kernels import Kernel, jitted_functions
from tileport.harness.recording import Recording
from tileport.harness.replay import Crew, Task
from tileport.harness.settings import Settings
from tileport.port.conversion import chosen_kernels, kernels_of
from tileport.source.modules import Function, Project
from tileport.verify import pairing
from tileport.verify.pairing import Pair, Subject
from tileport.verify.session import generate_launches, tasks_of

_ORIGINAL_FILES = ("original.py", "block_ptr.py")


@dataclass
class Original:
    """A kernel, as the converter and as the recorder know it."""

    function: Function
    kernel: Kernel
    ports: list[Kernel] = field(default_factory=list)  # the user's
    launches: list[Task] = field(default_factory=list)
    setback: str = ""  # why it has no launch

    @property
    def form(self) -> Form:
        return form_of(self.kernel)


@dataclass
class Plan:
    originals: list[Original]
    subject: Subject
    commands: Sequence[Sequence[str]] = ()
    folder: Path | None = None  # for the recording. With nothing to record or generate, it holds one


def form_of(kernel: Kernel) -> Form:
    return Form(str(kernel.file.resolve()), kernel.name)


def plan_for(source: Path, names: Sequence[str], ports: Sequence[Path] = ()) -> Plan:
    """`source` is a file or a kernel folder."""
    if missing := [path for path in (source, *ports) if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist" + "; put the command after `--`" * (missing[0] != source))
    wrappers = [source / "wrapper.py"] if (source / "wrapper.py").is_file() else []
    file = next((source / name for name in _ORIGINAL_FILES if (source / name).is_file()), source)
    if file.is_dir():
        raise InputError(f"{source}: a kernel folder holds {' or '.join(_ORIGINAL_FILES)}; name a file instead")
    project = Project()
    module = project.open(str(file))
    by_line = {kernel.line: kernel for kernel in jitted_functions(file, project)}
    functions = chosen_kernels(module, kernels_of(module), names)
    originals = [Original(function, by_line[function.node.lineno]) for function in functions]
    # Paired with itself, a kernel is watched by the recorder and can have launches generated.
    pairs = [Pair(original.kernel, original.kernel) for original in originals]
    for port in ports:
        found = {pair.original: pair.port for pair in pairing.pair_files(file, port)}
        if not any(original.kernel in found for original in originals):
            raise InputError(f"{port} has no port of {', '.join(original.kernel.name for original in originals)}")
        for original in originals:
            if kernel := found.get(original.kernel):
                original.ports.append(kernel)
                pairs.append(Pair(original.kernel, kernel))
    return Plan(originals, Subject(pairs, wrappers))


@contextmanager
def open_site(plan: Plan, settings: Settings) -> Iterator[tuple[Site, list[str]]]:
    """Starts the workers and fills in the launches of the plan's kernels. Also gives what went wrong on the way."""
    require_driver()
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tileport-"))).resolve()
        pool = Pool(settings.original_python, settings.jobs)
        cleanup.callback(pool.close)
        card = pool.card(settings.timeout)
        recording, search_path, problems = find_launches(plan, settings, scratch)
        yield Site(pool, card, recording, scratch, search_path, settings.timeout), problems


def find_launches(plan: Plan, settings: Settings, scratch: Path) -> tuple[Path, list[str], list[str]]:
    """Returns the recording's folder, where the command found its modules, and what went wrong."""
    subject, recording = plan.subject, Recording((plan.folder or scratch / "recording").resolve())
    unscripted = [pair for pair in subject.unscripted if pair.port is pair.original]
    if plan.commands or unscripted:
        recording.create()
    problems = command.record_all(plan.commands, subject, recording, settings, scratch, on_gpu=True)
    crews = [Crew(settings, recording, scratch / "unused") for _ in unscripted[: settings.jobs]]
    try:
        setbacks = {pair.original: reason for pair, reason in generate_launches(unscripted, crews).items()}
    finally:
        for crew in crews:
            crew.close()
    tasks = tasks_of(subject, recording)
    for original in plan.originals:
        own = list({task.name: task for task in tasks if task.pair.original == original.kernel}.values())
        original.launches = [task for task in own if not task.launch.problem]
        unrecorded = dict.fromkeys(task.launch.problem for task in own if task.launch.problem)
        problems += [f"a launch of {original.kernel.name} could not be recorded: {why}" for why in unrecorded]
        if reason := setbacks.get(original.kernel):
            original.setback = f"no sound launch could be generated ({reason}); give a command after `--`"
        elif not original.launches:
            original.setback = "no launch reached it"
    return recording.folder, command.search_path(scratch) + [os.getcwd()] * bool(unscripted), problems
