"""The kernels that are to be timed, and their launches: recorded, read back or generated."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tileport.errors import InputError
from tileport.harness.jobs import FormFile
from tileport.harness.kernels import Kernel, jitted_functions
from tileport.harness.pairing import Pair, pair_files, require_paths
from tileport.harness.session import Session, Task, why_unlaunched
from tileport.harness.workload import Workload
from tileport.port.conversion import SOURCE_FILES, chosen_kernels, kernels_of
from tileport.source.modules import Project


@dataclass
class Original:
    kernel: Kernel
    ports: list[Kernel] = field(default_factory=list)  # the user's
    launches: list[Task] = field(default_factory=list)
    setback: str = ""  # why it has no launch
    unrecorded: list[str] = field(default_factory=list)  # why some are missing

    @property
    def form(self) -> FormFile:
        return self.kernel.form


def find_originals(source: Path, names: Sequence[str], ports: Sequence[Path] = ()) -> tuple[list[Original], Workload]:
    """`source` is a file or a kernel folder."""
    require_paths([source, *ports])
    wrappers = [source / "wrapper.py"] if (source / "wrapper.py").is_file() else []
    file = next((source / name for name in SOURCE_FILES if (source / name).is_file()), source)
    if file.is_dir():
        raise InputError(f"{source}: a kernel folder holds {' or '.join(SOURCE_FILES)}; name a file instead")
    project = Project()
    module = project.open(str(file))
    by_line = {kernel.line: kernel for kernel in jitted_functions(file, project)}
    functions = chosen_kernels(module, kernels_of(module), names)
    originals = [Original(by_line[function.node.lineno]) for function in functions]
    # Paired with itself, a kernel is watched by the recorder and can have launches generated.
    pairs = [Pair(original.kernel, original.kernel) for original in originals]
    for port in ports:
        found = {pair.original: pair.port for pair in pair_files(file, port)}
        if not any(original.kernel in found for original in originals):
            raise InputError(f"{port} has no port of {', '.join(original.kernel.name for original in originals)}")
        for original in originals:
            if kernel := found.get(original.kernel):
                original.ports.append(kernel)
                pairs.append(Pair(original.kernel, kernel))
    return originals, Workload(pairs, wrappers)


def find_launches(session: Session, originals: Sequence[Original]) -> None:
    """Fills in their launches, and adds to the session's problems."""
    session.workload.unscripted = [pair for pair in session.workload.unscripted if pair.port is pair.original]
    session.open_recording()
    session.collect_launches(on_gpu=True)
    session.pool(session.settings.original_python, "model").close()
    tasks = session.tasks()
    for original in originals:
        kernel = original.kernel
        own = {task.name: task for task in tasks if task.pair.original == kernel}.values()
        original.launches = [task for task in own if not task.launch.problem]
        original.unrecorded = [*dict.fromkeys(task.launch.problem for task in own if task.launch.problem)]
        session.problems += [f"a launch of {kernel.name} could not be recorded: {why}" for why in original.unrecorded]
        if not original.launches:
            original.setback = why_unlaunched(session.setbacks.get(Pair(kernel, kernel)))
