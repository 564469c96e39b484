"""Names runs as briefly as possible, while runs that differ in more than the seed keep different names."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath

from editsuite.contracts import LabelledRun, Run, RunConfig, digest

Traits = Mapping[str, str]
"""What could tell two namesakes apart, as it would be shown, the most telling first."""


def labelled(runs: Sequence[Run]) -> list[LabelledRun]:
    configs = [run.config for run in runs]
    models = _names(configs, [PurePath(c.model.name).name or c.model.name for c in configs], _model_traits)
    tasks = _names(configs, [c.task.name for c in configs], _task_traits)
    # Each model has presets of its own, which is no reason to rename its editors.
    # A protocol is: without it, unlike numbers would stand side by side unmarked.
    protocols = _telling([_protocol_traits(config) for config in configs])
    editors = _names(configs, [c.editor.name for c in configs], _editor_traits, models, always=protocols)
    return [
        LabelledRun(
            run.path,
            run.record,
            run.samples,
            run.checkpoints,
            {"model": model, "task": task, "editor": editor},
        )
        for run, model, task, editor in zip(runs, models, tasks, editors, strict=True)
    ]


def in_reading_order(runs: Sequence[Run]) -> list[LabelledRun]:
    """By name and seed, with 500 before 2000. Their folders' names end in hashes, which have no order."""

    def key(run: LabelledRun) -> tuple[list[list[str | float]], int]:
        names = (re.split(r"(\d+(?:\.\d+)?)", name) for name in run.label.values())
        return [[float(p) if i % 2 else p for i, p in enumerate(parts)] for parts in names], run.config.seed

    return sorted(labelled(runs), key=key)


def _names(
    configs: Sequence[RunConfig],
    names: Sequence[str],
    traits_of: Callable[[RunConfig], Traits],
    within: Sequence[str] | None = None,
    always: Sequence[str] = (),
) -> list[str]:
    groups = list(zip(names, within or names, strict=True))
    traits = [traits_of(config) for config in configs]
    telling = {
        group: _telling([each for each, other in zip(traits, groups, strict=True) if other == group], always)
        for group in set(groups)
    }
    shown = (
        [own[key] for key in telling[group] if key in own] for own, group in zip(traits, groups, strict=True)
    )
    return [
        f"{name} ({', '.join(extra)})" if extra else name for name, extra in zip(names, shown, strict=True)
    ]


def _telling(namesakes: Sequence[Traits], always: Sequence[str] = ()) -> list[str]:
    """The traits that each tell apart two namesakes that the traits before it do not."""

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(traits.get(key) for key in keys) for traits in namesakes})

    chosen = list(always)
    # The last trait is a hash, which tells the reader least.
    for key in sorted(dict.fromkeys(key for traits in namesakes for key in traits), key="hash".__eq__):
        if kinds([*chosen, key]) > kinds(chosen):
            chosen.append(key)
    return chosen


def _model_traits(config: RunConfig) -> Traits:
    model = config.model
    style = "chat" if model.chat else "plain"
    return {"dtype": model.dtype, "style": style, "hash": digest([model.fingerprint, model.chat])[:6]}


def _task_traits(config: RunConfig) -> Traits:
    return {"cases": f"{config.task.cases} cases", "hash": config.task.digest[:6]}


def _protocol_traits(config: RunConfig) -> Traits:
    return {
        "protocol": "sequential" if config.sequential else "independent",
        "edits_per_update": f"edits_per_update={config.edits_per_update}",
    }


def _editor_traits(config: RunConfig) -> Traits:
    editor = config.editor
    return {
        **_protocol_traits(config),
        "preset": editor.preset,
        **{key: f"{key}={_brief(value)}" for key, value in editor.hparams.items()},
        "hash": digest([editor.package, editor.version, editor.inputs])[:6],
    }


def _brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return text.removesuffix(".0") if len(text) <= 24 else digest(value)[:6]
