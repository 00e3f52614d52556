"""What a finalist must pass before it is written, and what a block must pass before it is searched."""

import zlib
from dataclasses import replace

from tileport.harness.recording import Recording
from tileport.harness.session import Task
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import Run
from tileport.tune.in_place.candidates import Candidate, Candidates, LaunchGroup
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.probes import probes_of
from tileport.tune.in_place.rewriting import Rewritten
from tileport.tune.in_place.search import Setting
from tileport.tune.space import ORIGINAL

_SMALL_BLOCK = 32  # that a dot takes in every format


def vet_blocks(lab: Lab, candidates: Candidates, group: LaunchGroup) -> None:
    """Each is tried at a size that cuts the launch into many pieces. Where one piece holds it all, any size passes."""
    freedom, own = group.freedom, group.own
    sizes = {name: max(freedom.ranges[name].start, _SMALL_BLOCK) for name in freedom.ranges}
    sizes = {name: sizes[name] if sizes[name] < size else 2 * size for name, size in own.blocks}
    settings = (replace(own, blocks=tuple((dict(own.blocks) | {name: size}).items())) for name, size in sizes.items())
    checks = lab.check_all([candidates.run(ORIGINAL, group, setting, group.tasks[0]) for setting in settings])
    for (name, size), check in zip(sizes.items(), checks, strict=True):
        if check.outcome.verdict != "equal" and check.outcome.fault != "resources":
            del freedom.ranges[name]
            freedom.kept[name] = f"at {size}, {check.outcome.reason}"


class Verifier:
    def __init__(self, lab: Lab, candidates: Candidates, recording: Recording) -> None:
        self._lab, self._candidates, self._recording = lab, candidates, recording

    def verify(self, candidate: Candidate, text: Rewritten) -> tuple[int, bool]:
        """On how many launches it equals the original, and whether bit for bit. Raises Doubt."""
        candidates, design, finished = self._candidates, candidate.design, self._candidates.form(text)
        runs, others, chosen = [], [], []
        for group in candidates.groups:
            setting = candidates.setting(candidate, group)
            tasks = [*group.tasks, *(self._probes(group, setting, bool(design.tile_loop)) if setting else ())]
            runs += [candidates.run(design, group, setting, task) for task in tasks]
            if setting and design.has_descriptors:  # for the launches that will not fit them
                others.append(candidates.run(ORIGINAL, group, setting, group.tasks[0]))
            if group.when not in chosen:  # a worker's autotuner takes the first of those that join it
                run = candidates.run(design, group, setting, group.tasks[0])
                assert run.change is not None
                if setting or not any(other.when == group.when for other in candidates.groups if other is not group):
                    others.append(
                        replace(run, form=finished, change=replace(run.change, is_by_decorator=bool(setting)))
                    )
                    chosen.append(group.when)
        outcomes = [check.outcome for check in self._lab.check_all([*runs, *others])]
        for run, outcome in zip((*runs, *others), outcomes, strict=True):
            falls_back = outcome.fault == "resources" and run.options is not None and run.form != finished
            if outcome.verdict != "equal" and not falls_back:
                raise Doubt(outcome.reason + " (with shorter sizes)" * run.launch.startswith("probe"))
        verified = sum(outcome.verdict == "equal" for outcome in outcomes[: len(runs)])
        return verified, not any(outcome.reordered for outcome in outcomes)

    def _probes(self, group: LaunchGroup, setting: Setting, loops: bool) -> list[Task]:
        """Those on which the original is sound."""
        freedom, task = group.freedom, group.tasks[0]
        needed = {name for block in group.changed_blocks(setting) for name in freedom.sizes[block]}
        of_grid = freedom.grid.names - group.constants.keys() if loops and freedom.grid else set()
        if not (sizes := sorted(needed | of_grid)):
            return []
        probes = []
        for kind, launch in probes_of(task.launch, sizes, freedom.grid, self._recording):
            probes.append(
                Task(task.pair, f"probe-{kind}-{zlib.crc32(repr(sizes).encode())}-{task.name}", launch, False)
            )
            self._recording.add_launch(probes[-1].name, launch)
        checks = self._lab.check_all([Run(self._lab.original.form, probe.name) for probe in probes])
        is_sound = [check.outcome.verdict == "equal" and check.is_evidence for check in checks]
        if needed and not any(is_sound[:2]):
            raise Doubt("its new blocks cannot be tried on ragged sizes, where the original itself is not sound")
        return [probe for probe, is_kept in zip(probes, is_sound, strict=True) if is_kept]
