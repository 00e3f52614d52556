"""One run of `tune --in-place`: record the workload, rank its kernels, spend the budget on them, write the winners."""

import os
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import tileport
from tileport.diagnostics.messages import as_refusal
from tileport.errors import InputError
from tileport.harness.kernels import jitted_functions
from tileport.harness.pairing import Pair
from tileport.harness.recording import Recording
from tileport.harness.session import Session
from tileport.harness.timing import lab
from tileport.harness.timing.forms import analysing
from tileport.harness.timing.originals import Original, find_launches
from tileport.harness.timing.runs import Card
from tileport.harness.workers import side_by_side
from tileport.harness.workload import Settings, Workload
from tileport.port.migration.library import write_batches
from tileport.port.migration.results import MigratedFile
from tileport.source.files import read_bytes, read_source
from tileport.source.modules import Project
from tileport.source.settings import SettingsFinder
from tileport.tune.in_place.files import changed_files, check_support_modules
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.journal import Journal, Progress, open_journal
from tileport.tune.in_place.kernel_tuner import KernelTuner, Result, Wishes, form_of

Show = Callable[[str, float, float], None]
_WORKERS_FOR_A_KERNEL = 4  # one kernel's batches cannot keep more of them busy


@dataclass
class Library:
    originals: list[Original]
    contents: dict[str, bytes]  # of each file, as it was read
    unreadable: list[str]

    @property
    def workload(self) -> Workload:
        return Workload([Pair(original.kernel, original.kernel) for original in self.originals])


@dataclass
class Report:
    card: Card
    results: list[Result] = field(default_factory=list)  # the heaviest first
    files: list[MigratedFile] = field(default_factory=list)
    problem: str = ""  # why nothing was tuned
    was_resumed: bool = False


def read_library(paths: Sequence[str], names: Sequence[str]) -> Library:
    library, project = Library([], {}, []), Project()
    for path in SettingsFinder().included_files(paths):
        try:
            library.contents[path] = read_bytes(path)
            functions = jitted_functions(Path(path), project) if "jit" in read_source(path).text else []
        except InputError as error:
            library.unreadable.append(str(error))
            continue
        wanted = (one for one in functions if one.is_kernel and (not names or {one.name, one.function.name} & {*names}))
        library.originals += map(Original, wanted)
    known = {name for one in library.originals for name in (one.kernel.name, one.kernel.function.name)}
    for name in (name for name in names if name not in known):
        raise InputError(f"--kernel: no kernel is named {name}")
    if not library.originals:
        raise InputError(next(iter(library.unreadable), f"there is no kernel in {', '.join(paths)}"))
    return library


def tune_library(
    library: Library, workload: Workload, settings: Settings, wishes: Wishes, show: Show, *, writes: bool
) -> Report:
    # The workers import one file ahead, which brings its package. The workload may need few of the others.
    python = replace(settings.original_python, likely_files=settings.original_python.likely_files[:1])
    kernels = [(str(one.kernel.file), one.kernel.name) for one in library.originals]
    request = kernels, workload.commands, workload.folder, settings.autotune, wishes.blocks, wishes.persistent
    with closing(lab.Rig(python, settings.jobs)) as rig:
        report = Report(rig.find_card(settings.timeout))
        with open_journal(request, _inputs(library, workload, report.card), workload.folder) as journal:
            report.was_resumed = journal.search_path is not None
            if report.was_resumed or journal.dropped:
                show(f"Starting anew: {journal.dropped}" if journal.dropped else "Going on where it stopped", 0, 1)
            commands = [] if report.was_resumed else workload.commands
            workload = replace(workload, commands=commands, folder=journal.recording)
            settings = replace(settings, original_python=python, tries_grids=wishes.blocks)
            with ExitStack() as afterwards, Session(workload, settings) as session:
                # After an interrupt, no thread may still add files to the scratch folder while it is removed.
                session.callback(afterwards.enter_context, analysing)
                report.problem = _record(session, library.originals, journal)
                if not report.problem:
                    launched = [one for one in library.originals if one.launches]
                    check_support_modules([one.kernel.function for one in launched])
                    labs = [lab.Lab(session, rig, report.card, original) for original in launched]
                    report.results = _tune(labs, session, journal, wishes, show)
            report.files = changed_files([one.text for one in report.results if one.text], library.contents)
            write_batches([report.files] if writes and report.files else [])
            for error in (file.error for file in report.files if file.error):
                raise InputError(error)
            journal.discard()
    return report


def _inputs(library: Library, workload: Workload, card: Card) -> Iterator[bytes]:
    yield repr((tileport.__version__, card)).encode()
    yield from library.contents.values()
    scripts = (word for command in workload.commands for word in command if word.endswith(".py"))
    yield from (read_bytes(script) for script in scripts if os.path.isfile(script))
    if not workload.commands and workload.folder:
        yield repr(Recording(workload.folder).launches()).encode()


def _record(session: Session, originals: Sequence[Original], journal: Journal) -> str:
    """Returns why nothing can be tuned."""
    session.search_path = journal.search_path or []
    find_launches(session, originals)
    if any(ending.status for ending in session.endings):  # a launch that was missed cannot be verified
        return session.problems[0]
    if not any(original.launches for original in originals):
        return next(iter(session.problems), "no kernel of these files was launched. Is another copy of them imported?")
    journal.search_path = session.search_path
    journal.save()
    # Probes are added to a copy, so that the user's recording stays as it is.
    shutil.copytree(session.recording.folder.resolve(), session.scratch / "probed", copy_function=os.symlink)
    session.recording = Recording(session.scratch / "probed")
    return ""


def _tune(labs: Sequence[lab.Lab], session: Session, journal: Journal, wishes: Wishes, show: Show) -> list[Result]:
    tuners = [
        KernelTuner(one, session.recording, wishes, journal.kernels.setdefault(str(one.original.kernel), Progress()))
        for one in labs
    ]

    def for_each(title: str, step: Callable[[KernelTuner], None], threads: int) -> None:
        def guarded(tuner: KernelTuner) -> None:
            try:
                step(tuner)
            except Doubt as doubt:
                tuner.result.reason = str(doubt)
            except (InputError, OSError):
                raise
            except Exception as error:  # one kernel must not stop a library
                tuner.result.reason = str(as_refusal(error))

        left = [tuner for tuner in tuners if not tuner.result.reason]
        side_by_side(guarded, left, threads, lambda done, total: show(f"{title}: {done} of {total}", done, total))

    counts = Counter[str]()
    for name, launch in session.recording.launches().items():
        counts[form_of(launch)] += 1 + session.recording.repeats(name)
    for_each("Timing the kernels", lambda tuner: tuner.weigh(counts), 1)
    tuners.sort(key=lambda tuner: -tuner.result.before)
    lanes = max(1, session.settings.jobs // _WORKERS_FOR_A_KERNEL)
    budget = _Budget(journal, wishes.budget, [tuner for tuner in tuners if not tuner.result.reason], lanes)
    for_each("Searching", lambda tuner: tuner.search(budget.take(tuner), budget.save), lanes)
    for_each("Timing the finalists", KernelTuner.race, 1)  # with nothing else on the cores
    for_each("Verifying the winners", KernelTuner.verify, lanes)
    return [tuner.result for tuner in tuners]


class _Budget:
    """A kernel may take its share of what is left, by its time on the card. What it does not need goes to the next."""

    def __init__(self, journal: Journal, seconds: float, tuners: Sequence[KernelTuner], lanes: int) -> None:
        self._journal, self._seconds, self._waiting, self._lanes = journal, seconds, list(tuners), lanes
        self._start, self._lock = time.monotonic() - journal.seconds, threading.Lock()

    def take(self, tuner: KernelTuner) -> float:
        with self._lock:
            share = self._lanes * tuner.result.before / sum(one.result.before for one in self._waiting)
            self._waiting.remove(tuner)
        return (self._start + self._seconds - time.monotonic()) * min(share, 1)

    def save(self) -> None:
        self._journal.seconds = time.monotonic() - self._start
        self._journal.save()
