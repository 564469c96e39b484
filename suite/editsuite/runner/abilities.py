"""General ability before and after editing, as lm-eval measures it."""

import json
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError
from torch import nn

from editsuite.contracts import Ability, Aggregate, Edit, EditSuiteError, describe, digest, explain
from editsuite.engine import Engine, WorkingCopy
from editsuite.engine.in_place import seeded
from editsuite.engine.network import view_of

Scores = dict[tuple[str, str], Aggregate]
"""By task and metric."""


class _Settings(BaseModel, extra="forbid"):
    limit: PositiveInt | PositiveFloat | None = None
    num_fewshot: NonNegativeInt | None = None
    batch_size: PositiveInt = 8
    include_path: str | None = None


class Abilities:
    """Loads the tasks at once, so that a fault shows before any editing."""

    def __init__(self, tasks: Sequence[str], settings: Mapping[str, Any]) -> None:
        try:
            from lm_eval.tasks import TaskManager
        except ImportError as error:
            raise EditSuiteError(
                f"--lm_eval_tasks needs the extra `lm-eval`: pip install 'lm-eval[hf]' ({describe(error)})."
            ) from error
        try:
            self.settings = _Settings.model_validate(settings)
        except ValidationError as error:
            raise EditSuiteError(f"--lm_eval_args: {explain(error, _Settings.model_fields)}") from error
        self.tasks = list(tasks)
        try:  # indexing lm-eval's own thousands of tasks takes seconds
            self._manager = TaskManager(include_path=self.settings.include_path, include_defaults=False)
            if not set(tasks) <= set(self._manager.all_subtasks):
                self._manager = TaskManager(include_path=self.settings.include_path)
            loaded = self._manager.load(self.tasks)["tasks"]
        except Exception as error:
            raise EditSuiteError(f"lm-eval cannot load {', '.join(tasks)}: {describe(error)}") from error
        content = {name: [task.dump_config(), list(task.eval_docs)] for name, task in loaded.items()}
        decisive = [version("lm_eval"), self.settings.limit, self.settings.num_fewshot]
        self.identity = {
            "tasks": self.tasks,
            "args": dict(settings),
            "version": version("lm_eval"),
            "digest": digest([decisive, json.dumps(content, sort_keys=True, default=_name)]),
        }
        self._unedited: dict[str, Scores] = {}

    def compare(self, edited: WorkingCopy) -> list[Ability]:
        origin = edited.unedited
        with origin.progress.timed("lm_eval"):
            if origin.fingerprint not in self._unedited:
                self._unedited[origin.fingerprint] = self._measure(origin, view_of(origin.model), Edit())
            model = view_of(edited.model) if edited.changed_in_place is None else edited.changed_in_place
            after = self._measure(origin, model, edited.total)
        return [
            Ability(task=task, metric=metric, before=before, after=after[task, metric])
            for (task, metric), before in self._unedited[origin.fingerprint].items()
        ]

    def _measure(self, engine: Engine, model: nn.Module, edit: Edit) -> Scores:
        """lm-eval ties weights, sets a pad token and seeds the global generators, so it gets copies."""
        from lm_eval import simple_evaluate
        from lm_eval.models.huggingface import HFLM

        settings, tokenizer = self.settings, deepcopy(engine.tokenizer.stock)
        try:
            with seeded(0, engine.device):
                lm = HFLM(model.eval(), backend="causal", tokenizer=tokenizer, batch_size=settings.batch_size)
                for kind in ("loglikelihood", "generate_until"):
                    setattr(lm, kind, _prefixing(getattr(lm, kind), edit))
                found = simple_evaluate(
                    lm,
                    tasks=self.tasks,
                    task_manager=self._manager,
                    limit=settings.limit,
                    num_fewshot=settings.num_fewshot,
                    apply_chat_template=engine.tokenizer.chat is not None,
                    log_samples=False,
                )
        except Exception as error:
            raise EditSuiteError(f"lm-eval failed: {describe(error)}") from error
        return _scores(found)


def _prefixing(ask: Callable[..., Any], edit: Edit) -> Callable[..., Any]:
    def prefixed(requests: Sequence[Any]) -> Any:
        return ask(
            [replace(r, arguments=(edit.prefix_for(r.args[0]) + r.args[0], *r.args[1:])) for r in requests]
        )

    return prefixed


def _scores(found: Mapping[str, Any]) -> Scores:
    """lm-eval's keys are "metric,filter" and "metric_stderr,filter"."""
    scores = {}
    for task, values in found["results"].items():
        for key in values:
            metric, comma, variant = key.partition(",")
            if comma and not metric.endswith("_stderr"):
                mean, stderr = (values.get(f"{metric}{part},{variant}") for part in ("", "_stderr"))
                scores[task, key.removesuffix(",none")] = Aggregate(
                    mean=_finite(mean),
                    stderr=_finite(stderr),
                    n=values["sample_len"],
                    higher_is_better=found["higher_is_better"].get(task, {}).get(metric),
                )
    return scores


def _finite(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and abs(value) < float("inf") else None


def _name(value: Any) -> str:
    """For what JSON cannot hold. A function's own text would have its address."""
    return str(getattr(value, "__qualname__", type(value).__name__))
