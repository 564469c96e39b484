"""Turns options into jobs, and finds every fault that can be found before a model's weights are loaded."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from editsuite import registry
from editsuite.catalog.presets import DERIVED, PAPER, find_preset, preset_values, resolve
from editsuite.contracts import (
    Editor,
    EditorInfo,
    EditSuiteError,
    Hparams,
    ModelInfo,
    RunConfig,
    read_yaml,
    unknown,
)
from editsuite.runner import arguments
from editsuite.runner.protocol import Protocol
from editsuite.runner.workload import Workload

if TYPE_CHECKING:
    from editsuite.engine import ModelSource, Progress


@dataclass(frozen=True)
class Job:
    """One run, on whichever model it was planned for."""

    workload: Workload
    editor: type[Editor[Any]]
    hparams: Hparams
    info: EditorInfo
    seed: int
    protocol: Protocol
    swept: Sequence[str] = ()

    def config(self, model: ModelInfo, editor: Editor[Any]) -> RunConfig:
        workload, protocol = self.workload, self.protocol
        return RunConfig(
            model=model,
            task=workload.info,
            editor=self.info.model_copy(update={"inputs": dict(editor.inputs())}),
            metrics=[entry.id for entry in workload.metrics],
            seed=self.seed,
            edits_per_update=min(protocol.edits_per_update, len(workload.cases)),
            checkpoints=protocol.checkpoints_for(len(workload.cases)),
            lm_eval=protocol.abilities.identity if protocol.abilities else None,
        )

    @property
    def headline(self) -> str:
        info = self.info
        preset = (
            "settings derived from the model's shape" if info.preset == DERIVED else f"preset {info.preset}"
        )
        fixed = [f"{key}={value}" for key, value in info.overrides.items() if key not in self.swept]
        overrides = ", ".join(fixed) if len(", ".join(fixed)) <= 60 else f"{len(fixed)} settings of yours"
        details = [
            preset if info.hparams != info.overrides else "",
            overrides,
            ", ".join(f"{key}={info.hparams[key]}" for key in self.swept if key in info.hparams),
            "sequential" if self.protocol.sequential else "",
            f"seed {self.seed}" if self.seed else "",
        ]
        return " | ".join(filter(None, [self.workload.info.name, info.name, *details]))


class Grid:
    """Everything but the models: tasks, editors with their settings, and seeds."""

    def __init__(
        self,
        workloads: Sequence[Workload],
        editors: arguments.Names,
        hparams: str | Path | Mapping[str, Any] | None = None,
        editor_args: arguments.Settings = None,
        sweep: arguments.Settings = None,
        seed: int | str | Sequence[int] = 0,
        protocol: Protocol | None = None,
    ) -> None:
        self.workloads, self.protocol = workloads, protocol or Protocol()
        for workload in workloads:
            self.protocol.check(len(workload.cases))
        self.seeds = arguments.seeds(seed)
        self.paper = hparams == PAPER
        self.file = {} if self.paper else _hparams_file(hparams)
        self.args = arguments.settings("--editor_args", editor_args)
        self.sweep = arguments.sweep(sweep)
        for key in self.sweep:
            if key in self.args or not self.sweep[key]:
                raise EditSuiteError(
                    f"--sweep needs values for {key}, and --editor_args must not set it too."
                )

        entries = {
            name: registry.find("editor", name.partition(":")[0])
            for name in arguments.names("--editor", editors)
        }
        self.editors = {name: (entry, _editor_class(entry, name)) for name, entry in entries.items()}
        self._check_file_is_for_editors()
        self.schemas = [editor.hparams_type for _, editor in self.editors.values()]
        for key in (*self.args, *self.sweep, *self.file):
            if not any(_takes(schema, key) for schema in self.schemas) and key not in self.unused:
                if any(key in schema.unused for schema in self.schemas):
                    raise EditSuiteError(f"The setting {key!r} has no effect on {', '.join(self.editors)}.")
                raise EditSuiteError(
                    unknown("setting", key, (k for s in self.schemas for k in s.model_fields))
                )

    def _check_file_is_for_editors(self) -> None:
        """EasyEdit's files name their method, and two methods can have the same keys."""
        method = str(self.file.get("alg_name", "")).lower().replace("-", "_")
        for intended in (entry.load() for entry in registry.installed("editor") if entry.name == method):
            for name, (_, editor) in self.editors.items():
                if "alg_name" in editor.hparams_type.unused and not issubclass(editor, intended):
                    raise EditSuiteError(
                        f"The --hparams file is for {self.file['alg_name']}, not for {name}."
                    )

    @property
    def unused(self) -> list[str]:
        """The keys of the --hparams file that decide nothing."""
        given = self.file.keys() - self.args.keys() - self.sweep.keys()
        ignored = {key for schema in self.schemas for key in schema.unused}
        return sorted(
            key for key in given & ignored if not any(_takes(schema, key) for schema in self.schemas)
        )

    def say_unused(self, progress: Progress) -> None:
        if self.unused:
            progress.say(f"Not used from --hparams: {', '.join(self.unused)}.", "dim")

    @property
    def needs_subject(self) -> bool:
        return any(editor.needs_subject for _, editor in self.editors.values())

    def jobs(self, source: ModelSource, paper_where_known: bool = False) -> list[Job]:
        for workload in self.workloads:
            workload.check(source.tokenizer, self.needs_subject)
        choices = [
            choice for name in self.editors for choice in self._settings(name, source, paper_where_known)
        ]
        return [
            Job(workload, editor, hparams, info, seed, self.protocol, tuple(self.sweep))
            for workload, (editor, hparams, info), seed in product(self.workloads, choices, self.seeds)
        ]

    def _settings(
        self, name: str, source: ModelSource, paper_where_known: bool
    ) -> Iterator[tuple[type[Editor[Any]], Hparams, EditorInfo]]:
        """An editor's settings at each point of the sweep. In a grid, each takes the keys that it has."""
        entry, editor = self.editors[name]
        schema, shape = editor.hparams_type, source.architecture
        preset = find_preset(name, shape, paper=True) if self.paper or paper_where_known else None
        if self.paper and preset is None and schema is not Hparams:
            raise EditSuiteError(
                f"The paper has no settings for {name} on {source.name}; leave out --hparams paper."
            )
        preset = preset or find_preset(name, shape) or DERIVED

        swept = [key for key in self.sweep if _takes(schema, key)]
        defaults = {key: field.default for key, field in schema.model_fields.items()}
        usual = defaults | preset_values(name, schema, shape, preset)
        seen = []
        for point in product(*(self.sweep[key] for key in swept)):
            given = {**self.file, **self.args, **dict(zip(swept, point, strict=True))}
            overrides = {key: value for key, value in given.items() if _takes(schema, key)}
            hparams = resolve(name, schema, shape, preset, overrides)
            if (values := hparams.model_dump(mode="json")) not in seen:
                seen.append(values)
                overrides = {k: values[k] for k in overrides if k not in usual or usual[k] != values[k]}
                identity: dict[str, Any] = entry.id.model_dump() | {"name": name}
                yield (
                    editor,
                    hparams,
                    EditorInfo(**identity, preset=preset, overrides=overrides, hparams=values),
                )


def _takes(schema: type[Hparams], key: str) -> bool:
    return key in schema.model_fields or schema.model_config.get("extra") == "allow"


def _hparams_file(given: str | Path | Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(given, str | Path):
        return dict(given or {})
    if not Path(given).expanduser().is_file():
        raise EditSuiteError(
            f"--hparams takes {PAPER!r} or a YAML file, and there is no file {str(given)!r}."
        )
    return read_yaml(Path(given).expanduser())


def _editor_class(entry: registry.Entry, name: str) -> type[Editor[Any]]:
    editor = entry.load()
    if not (isinstance(editor, type) and issubclass(editor, Editor)):
        raise EditSuiteError(f"The editor {entry.name!r} of {entry.package} is not a subclass of Editor.")
    return editor.variant(name.partition(":")[2]) if ":" in name else editor
