"""What a block must pass before it is searched, and what a finalist must pass before it is written."""

import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace

from tileport.harness.jobs import FormFile
from tileport.harness.recording import Recording
from tileport.harness.session import Task
from tileport.harness.timing.forms import analysing
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import Check, Run
from tileport.tune.in_place.candidates import Candidate, Candidates, LaunchGroup
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.probes import ALIGNED, RAGGED, SHORT, probe_of
from tileport.tune.in_place.rewriting import Rewritten
from tileport.tune.in_place.search import Setting
from tileport.tune.space import ORIGINAL

_SMALL_BLOCK = 32  # that a dot takes in every format


class Verifier:
    def __init__(self, lab: Lab, candidates: Candidates, recording: Recording) -> None:
        self._lab, self._candidates, self._recording = lab, candidates, recording

    def vet_blocks(self, group: LaunchGroup) -> None:
        """Each is tried at a size that cuts a launch into many pieces: where one holds it all, any size passes."""
        freedom, own, runs = group.freedom, group.own, dict[Run, tuple[str, Setting]]()
        for name, size in own.blocks:
            small = max(freedom.ranges[name].start, _SMALL_BLOCK)
            setting = own.resized({name: small / size if small < size else 2})
            try:  # the aligned probe needs no other compiled kernel
                tasks = [group.tasks[0], *self._probes(group, freedom.sizes[name], [ALIGNED]).values()]
                runs |= {self._candidates.run(ORIGINAL, group, setting, task): (name, setting) for task in tasks}
            except Doubt as doubt:
                freedom.kept[name] = str(doubt)
        for (run, (name, setting)), check in zip(runs.items(), self._lab.check_all([*runs]), strict=True):
            if check.outcome.verdict != "equal" and check.outcome.fault != "resources":
                freedom.kept.setdefault(name, f"at {dict(setting.blocks)[name]}, {_why(run, check)}")
        freedom.ranges = {name: sizes for name, sizes in freedom.ranges.items() if name not in freedom.kept}

    def verify(self, candidate: Candidate, text: Rewritten) -> tuple[int, bool]:
        """On how many launches it equals the original, and whether bit for bit. Raises Doubt."""
        candidates, design, finished = self._candidates, candidate.design, self._candidates.form(text)
        runs, on_pointers = [], []
        for group in candidates.groups:
            setting = candidates.setting(candidate, group)
            tasks = [*group.tasks, *self._probes_for(candidate, group)]
            runs += [candidates.run(design, group, setting, task) for task in tasks]
            if setting and design.has_descriptors:  # as for a launch that does not fit them
                on_pointers.append(candidates.run(ORIGINAL, group, setting, group.tasks[0]))
        everything = [*runs, *on_pointers, *self._as_written(candidate, finished)]
        checks = self._lab.check_all(everything)
        for run, check in zip(everything, checks, strict=True):
            falls_back = check.outcome.fault == "resources" and run.options and run.form != finished
            if check.outcome.verdict != "equal" and not falls_back:
                raise Doubt(_why(run, check))
            for name in candidates.free_options if run.form == finished and run.options else ():
                if (compiled := getattr(check.footprint, name)) != getattr(run.options, name):  # as after pruning
                    raise Doubt(f"its decorators give it {name}={compiled}, and not {getattr(run.options, name)}")
        verified = sum(check.outcome.verdict == "equal" for check in checks[: len(runs)])
        return verified, not any(check.outcome.reordered for check in checks)

    def _as_written(self, candidate: Candidate, finished: FormFile) -> Iterator[Run]:
        """Through its decorators. Of the configs that join one autotuner, a worker takes the first."""
        candidates, seen, (edit, _) = self._candidates, [], self._candidates.finished(candidate)
        # `tuned` then asks the launch's grid function for a size, and a replay has only the grid.
        asks_the_host = edit.grid and any(one.size is None and one.block in edit.regridded for one in edit.grid.factors)
        for group in sorted(candidates.groups, key=lambda group: candidates.setting(candidate, group) is None):
            if group.when not in seen:
                seen.append(group.when)
                setting = candidates.setting(candidate, group)
                run = candidates.run(candidate.design, group, setting, group.tasks[0])
                assert run.change is not None
                is_by_decorator = setting is not None and not asks_the_host
                yield replace(run, form=finished, change=replace(run.change, is_by_decorator=is_by_decorator))

    def _probes_for(self, candidate: Candidate, group: LaunchGroup) -> list[Task]:
        freedom, setting = group.freedom, self._candidates.setting(candidate, group)
        if setting is None:
            return []
        needed = {name for block in group.changed_blocks(setting) for name in freedom.sizes[block]}
        of_grid = freedom.grid.names - group.constants.keys() if candidate.design.tile_loop and freedom.grid else set()
        probes = self._probes(group, needed | of_grid, [ALIGNED, RAGGED, SHORT])
        if needed and not probes.keys() & {ALIGNED, RAGGED}:
            raise Doubt("its new blocks cannot be tried on ragged sizes, where the original itself is not sound")
        tasks = [*probes.values()]
        # Where the old block divides a size and the new one does not, lanes are masked for the first time. Where the
        # new one divides it, a flag such as EVEN_K is true.
        for name, size in group.changed_blocks(setting).items():
            old, sizes = dict(group.own.blocks)[name], freedom.sizes[name]
            units = [old << step for step in range((size // old).bit_length() - 1)]
            units += [size] * any(test.block == name for test in freedom.flags.values())
            arguments = group.tasks[0].launch.arguments
            if any(type(value := arguments.get(one)) is int and value < max(units, default=0) for one in sizes):
                raise Doubt(f"its recorded sizes are too short to try {name}={size}")
            if len(more := self._probes(group, sizes, units)) < len(units) and sizes:
                raise Doubt(f"{name}={size} cannot be tried on other round sizes, where the original is not sound")
            tasks += more.values()
        return [*{task.name: task for task in tasks}.values()]

    def _probes(
        self, group: LaunchGroup, sizes: Collection[str], kinds: Collection[str | int]
    ) -> dict[str | int, Task]:
        """Those on which the original is sound."""
        task, tag, probes = group.tasks[0], zlib.crc32(repr(sorted(sizes)).encode()), {}
        for kind in kinds if sizes else ():
            with analysing:  # under which all files go into the scratch folder
                launch = probe_of(task.launch, kind, sizes, group.freedom, self._recording)
                probes[kind] = Task(task.pair, f"probe-{kind}-{tag}-{task.name}", launch, launched_port=False)
                self._recording.add_launch(probes[kind].name, launch)
        checks = self._lab.check_all([Run(self._lab.original.form, probe.name) for probe in probes.values()])
        pairs = zip(probes.items(), checks, strict=True)
        return dict(item for item, check in pairs if check.outcome.verdict == "equal" and check.is_evidence)


def _why(run: Run, check: Check) -> str:
    return "with shorter sizes, " * run.launch.startswith("probe-") + check.outcome.reason
