"""One kernel's launches in groups, and how a design with its settings becomes runs on the card and text in the file."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tileport.harness.jobs import FormFile
from tileport.harness.recording import RecordedLaunch
from tileport.harness.session import Task
from tileport.harness.timing.forms import analysing, as_form
from tileport.harness.timing.lab import Lab
from tileport.harness.timing.runs import Change, LaunchOptions, Run, Supplied
from tileport.source.kernels import with_helpers
from tileport.tune.groups import group_launches, own_options
from tileport.tune.in_place.decorators import Decorators
from tileport.tune.in_place.freedom import Freedom
from tileport.tune.in_place.grids import Doubt
from tileport.tune.in_place.rewriting import Edit, Rewritten, recorded_layouts, rewritten, standalone
from tileport.tune.in_place.search import Setting
from tileport.tune.launch_options import Dtype
from tileport.tune.space import Design
from tileport.tune.writing import Unwritable


@dataclass
class LaunchGroup:
    """Launches that get one setting: they have the same constants and dtypes, and their autotuner chose alike."""

    when: dict[str, Any]  # as `tuned` sees them, with `...` for one that is left to its default
    config: dict[str, Any]
    tasks: list[Task]  # the heaviest first
    freedom: Freedom = field(default_factory=Freedom)

    @property
    def constants(self) -> dict[str, Any]:
        arguments = self.tasks[0].launch.arguments
        return {
            name: value
            for name, value in (self.when | self.config).items()
            if name in arguments and arguments[name] == value
        }

    @property
    def own(self) -> Setting:
        launch = self.tasks[0].launch
        blocks = tuple((name, launch.arguments[name]) for name in self.freedom.ranges)
        return Setting(**vars(own_options(launch)), blocks=blocks)

    def changed_blocks(self, setting: Setting) -> dict[str, int]:
        return dict(block for block in setting.blocks if block not in self.own.blocks)


@dataclass(frozen=True)
class Candidate:
    design: Design
    settings: tuple[Setting, ...]  # for the groups that were searched


class Candidates:
    """Raises Doubt for a kernel that cannot take a setting."""

    def __init__(self, lab: Lab, tasks: Sequence[Task], supplied: Supplied) -> None:
        """`tasks` come with the heaviest first."""
        self._lab, self.kernel, self.chip = lab, lab.original.kernel.function, f"sm_{lab.card.capability}"
        decorators = Decorators(self.kernel)
        self._configured = supplied.by_configs if decorators.autotuner else frozenset()
        if self._configured and supplied.has_hook:
            raise Doubt("its autotune configs have a `pre_hook`, which a replay does not run")
        inner = supplied.by_heuristics[len(supplied.by_heuristics) - decorators.inner_heuristics :]
        computed = {name for names in inner for name in names}
        nodes = (node for function in with_helpers(self.kernel) for node in ast.walk(function.node))
        options = {"num_warps", *["num_stages"] * any(isinstance(node, ast.For | ast.While) for node in nodes)}
        self.free_options = frozenset(options - computed - {one.arg for one in self.kernel.parameters})
        self.groups = sorted(self._groups(tasks, computed), key=lambda group: tasks.index(group.tasks[0]))
        self.contiguous = recorded_layouts(self.kernel, self.chip, tasks[0].launch.arguments)
        self._texts: dict[Design, Rewritten] = {}
        self._forms: dict[tuple[Design, Setting | None], FormFile] = {}

    def run(self, design: Design, group: LaunchGroup, setting: Setting | None, task: Task) -> Run:
        """Without a setting, the launch keeps its own. Raises Unwritable."""
        form = self._lab.original.form
        if design.has_descriptors or design.tile_loop:
            # A switch remembers that its descriptors failed, so each setting has a copy of the kernel.
            form = self._forms.get((design, setting)) or self.form(self.bare(design), setting)
            self._forms[design, setting] = form
        if setting is None:
            return Run(form, task.name, change=Change((), tuple(task.launch.grid)))
        options = LaunchOptions(setting.num_warps, setting.num_stages)
        return Run(form, task.name, options, change=self._change(design, group, setting, task.launch))

    def setting(self, candidate: Candidate, group: LaunchGroup) -> Setting | None:
        """None where its launches stay as they are."""
        setting = next((one for own, one in zip(self.groups, candidate.settings, strict=False) if own is group), None)
        return setting if candidate.design.tile_loop or setting != group.own else None

    def bare(self, design: Design) -> Rewritten:
        """Without any setting. Raises Unwritable."""
        if design not in self._texts:
            edit = Edit(self.chip, design, self.groups[0].freedom.grid, contiguous=self.contiguous)
            self._texts[design] = self._rewritten(edit)
        return self._texts[design]

    def finished(self, candidate: Candidate) -> tuple[Edit, Rewritten]:
        """Raises Unwritable."""
        pairs = [(group, setting) for group in self.groups if (setting := self.setting(candidate, group))]
        cases = tuple((group.when, self._case(candidate.design, group, setting)) for group, setting in pairs)
        cutting = frozenset(name for group in self.groups for name in group.freedom.cutting)
        regridded = cutting.intersection(name for group, setting in pairs for name in group.changed_blocks(setting))
        first = self.groups[0].freedom
        needing = (
            group for group, one in pairs if candidate.design.tile_loop or cutting & {*group.changed_blocks(one)}
        )
        if any(group.freedom.grid != first.grid for group in needing):
            raise Unwritable("its launches have different kinds of grid")
        edit = Edit(self.chip, candidate.design, first.grid, cases, cutting, regridded, first.is_read, self.contiguous)
        return edit, self._rewritten(edit)

    def form(self, kernel: Rewritten, remark: object = "") -> FormFile:
        with analysing:
            return replace(as_form(self.kernel, standalone(kernel, remark), self._lab.scratch), kernel=self.kernel.name)

    def _rewritten(self, edit: Edit) -> Rewritten:
        try:
            with analysing:
                return rewritten(self.kernel, edit)
        except Doubt as doubt:
            raise Unwritable(str(doubt)) from doubt

    def _case(self, design: Design, group: LaunchGroup, setting: Setting) -> dict[str, Any]:
        config = {name: value for name, value in group.config.items() if (name, value) != ("num_ctas", 1)}
        options = {name: getattr(setting, name) for name in ("num_warps", "num_stages") if name in self.free_options}
        looping = {"programs_per_sm": setting.programs_per_sm} if design.tile_loop else {}
        return config | group.changed_blocks(setting) | options | looping

    def _change(self, design: Design, group: LaunchGroup, setting: Setting, launch: RecordedLaunch) -> Change:
        old, new, freedom = launch.arguments, dict[str, Any](group.changed_blocks(setting)), group.freedom
        new |= freedom.flags_for(old | new)
        grid = freedom.grid.resized(launch.grid, old, old | new) if freedom.grid else tuple(launch.grid)
        new |= {"programs_per_sm": setting.programs_per_sm} if design.tile_loop else {}
        return Change(tuple(new.items()), grid)

    def _groups(self, tasks: Sequence[Task], computed: set[str]) -> Iterator[LaunchGroup]:
        for group in group_launches(self.kernel, tasks, computed | self._configured):
            when = {name: f"torch.{one.name}" if isinstance(one, Dtype) else one for name, one in group.when.items()}
            by_config: dict[str, LaunchGroup] = {}
            for task in group.tasks:
                config = _config(task.launch.kwargs, self._configured)
                own = {name: value if name in task.launch.arguments else ... for name, value in when.items()}
                by_config.setdefault(repr((config, own)), LaunchGroup(own, config, [])).tasks.append(task)
            yield from by_config.values()


def _config(kwargs: Mapping[str, Any], names: frozenset[str]) -> dict[str, Any]:
    config = {name: value for name, value in kwargs.items() if name in names}
    if not all(isinstance(value, bool | int | float | str | None) for value in config.values()):
        raise Doubt("its autotune config holds a value that cannot be written out")
    return config
