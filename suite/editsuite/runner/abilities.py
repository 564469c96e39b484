"""General ability before and after editing, as lm-eval measures it."""

import inspect
import io
import json
import logging
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from importlib.metadata import version
from numbers import Real
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch

from pydantic import BaseModel, DirectoryPath, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError
from torch import Tensor

from editsuite.contracts import (
    Ability,
    Aggregate,
    Edit,
    EditSuiteError,
    describe,
    digest,
    explain,
    file_sha256,
)
from editsuite.engine import Engine, WorkingCopy
from editsuite.engine.chat import on_a_fixed_date
from editsuite.engine.devices import choose_device
from editsuite.engine.in_place import seeded
from editsuite.engine.network import view_of

Scores = dict[tuple[str, str], Aggregate]
"""By task and metric."""


class _Settings(BaseModel, extra="forbid"):
    limit: PositiveInt | PositiveFloat | None = None
    num_fewshot: NonNegativeInt | None = None
    batch_size: PositiveInt = 8
    include_path: DirectoryPath | None = None


class _Broken(EditSuiteError):
    """The model gives nothing that could be scored."""


class Abilities:
    """Loads the tasks at once, so that a fault shows before any editing."""

    def __init__(self, tasks: Sequence[str], settings: Mapping[str, Any]) -> None:
        try:
            self.settings = _Settings.model_validate(settings)
        except ValidationError as error:
            raise EditSuiteError(f"--lm_eval_args: {explain(error, _Settings.model_fields)}") from error
        self.tasks = list(tasks)
        with _hushed(True), seeded(0, choose_device(None)):  # some tasks shuffle their choices as they load
            self._manager = _manager_of(self.tasks, self.settings.include_path)
            try:
                content = self._content(self._manager.load(self.tasks))
            except Exception as error:
                raise EditSuiteError(f"lm-eval cannot load {', '.join(tasks)}: {describe(error)}") from error
        decisive = [version("lm_eval"), self.settings.limit, self.settings.num_fewshot]
        self.identity = {
            "tasks": self.tasks,
            "args": self.settings.model_dump(mode="json", exclude_unset=True),
            "version": version("lm_eval"),
            "digest": digest([decisive, content]),
        }
        self._unedited: dict[tuple[object, ...], Scores] = {}

    def baseline(self, unedited: Engine) -> Scores:
        """A run asks for it before it edits, so that a fault in lm-eval costs no edits."""
        if (key := (unedited.fingerprint, unedited.tokenizer.chat)) not in self._unedited:
            with unedited.progress.timed("lm_eval"):
                self._unedited[key] = self._measure(unedited, view_of(unedited.model), Edit())
        return self._unedited[key]

    def compare(self, edited: WorkingCopy) -> list[Ability]:
        """An edited model that is broken gets no scores, and the run goes on."""
        origin = edited.unedited
        with origin.progress.timed("lm_eval"):
            model = view_of(edited.model) if edited.changed_in_place is None else edited.changed_in_place
            try:
                after = self._measure(origin, model, edited.total)
            except _Broken as error:
                origin.progress.say(f"After editing: {error}", "yellow")
                after = {}
        missing = {"mean": None, "stderr": None, "n": 0}
        return [
            Ability(
                task=task,
                metric=metric,
                before=before,
                after=after.get((task, metric), before.model_copy(update=missing)),
            )
            for (task, metric), before in self.baseline(origin).items()
        ]

    def _content(self, loaded: Mapping[str, Any]) -> str:
        """All that a task's scores depend on: its settings, code, documents and few-shot examples."""
        content = {name: [g.child_names, g.aggregate_metric_list] for name, g in loaded["groups"].items()}
        for name, task in loaded["tasks"].items():
            if getattr(task, "UNSAFE_CODE", False) or getattr(task, "MULTIMODAL", False):
                raise EditSuiteError(f"{name} runs the model's code or needs images, which is not supported.")
            shots = task.fewshot_docs() if self.settings.num_fewshot or task.config.num_fewshot else None
            config = task.config.to_dict(keep_callable=True)
            content[name] = [type(task), config, list(task.eval_docs), list(shots or ())]
        return json.dumps(content, sort_keys=True, default=_plain)

    def _measure(self, engine: Engine, model: Any, edit: Edit) -> Scores:
        """lm-eval sets a pad token and seeds the global generators, so it gets copies."""
        settings, chat = self.settings, engine.tokenizer.chat is not None
        tokenizer = deepcopy(engine.tokenizer.stock)
        try:
            with _hushed(True):  # it warns of every model that it did not load itself
                from lm_eval import simple_evaluate
                from lm_eval.models.huggingface import HFLM

                vars(model)["tie_weights"] = lambda: None  # it would undo an edit of the head
                lm = HFLM(model.eval(), backend="causal", tokenizer=tokenizer, batch_size=settings.batch_size)
            if edit.prefix:
                _add_prefix(lm, edit, chat)
            with (
                _hushed(engine.progress.console.quiet),
                seeded(0, engine.device),
                on_a_fixed_date(),
                # For a record that is not kept, these start pip, and git, whose complaints no redirect hides.
                patch.multiple("lm_eval.evaluator", add_env_info=DEFAULT, get_git_commit_hash=DEFAULT),
                model.get_output_embeddings().register_forward_hook(_check_logits),
            ):
                found = simple_evaluate(
                    lm,
                    tasks=self.tasks,
                    task_manager=self._manager,
                    limit=settings.limit,
                    num_fewshot=settings.num_fewshot,
                    apply_chat_template=chat,
                    system_instruction=engine.tokenizer.chat and engine.tokenizer.chat.system_instruction,
                    log_samples=False,
                )
        except _Broken:
            raise
        except OverflowError as error:
            raise _Broken("the model's perplexity is too large for lm-eval to compute.") from error
        except Exception as error:
            raise EditSuiteError(f"lm-eval failed: {describe(error)}") from error
        return _scores(found)


def _manager_of(tasks: Sequence[str], include_path: Path | None) -> Any:
    try:
        from lm_eval.tasks import TaskManager
    except ImportError as error:
        raise EditSuiteError(
            f"--lm_eval_tasks needs the extra `lm-eval`: pip install 'lm-eval[hf]' ({describe(error)})."
        ) from error
    # Indexing lm-eval's own thousands of tasks takes seconds. A group or a tag may need them.
    manager = TaskManager(include_path=include_path, include_defaults=False)
    if not set(tasks) <= set(manager.all_subtasks):
        manager = TaskManager(include_path=include_path)
    for name in tasks:
        if name not in manager.all_tasks and not Path(name).is_file():
            close = get_close_matches(name, manager.all_tasks, n=1)
            advice = f"Did you mean {close[0]!r}?" if close else "`lm-eval ls tasks` lists them."
            raise EditSuiteError(f"Unknown lm-eval task {name!r}. {advice}")
    return manager


@contextmanager
def _hushed(quiet: bool) -> Iterator[None]:
    """lm-eval has no switch for its bars, and prints some of its progress to standard output."""
    stream, disabled = io.StringIO() if quiet else sys.stderr, logging.root.manager.disable
    logging.disable(logging.WARNING if quiet else disabled)
    try:
        with redirect_stdout(stream), redirect_stderr(stream):
            yield
    finally:
        logging.disable(disabled)


def _check_logits(head: object, inputs: object, logits: Tensor) -> None:
    """Of choices that are all NaN lm-eval picks the first, which would pass for an accuracy."""
    if not logits.amax().isfinite():
        raise _Broken("the model's logits are not finite, so lm-eval has no scores for it.")


def _add_prefix(lm: Any, edit: Edit, chat: bool) -> None:
    """Where the engine puts it: before the prompt or the passage, and in a chat within the user's turn."""
    template, rolling = lm.apply_chat_template, lm.loglikelihood_rolling

    def prefixed(text: str) -> str:
        return edit.prefix_for(text) + text

    def ask_with(ask: Callable[..., Any], change: Callable[[str], str], requests: Sequence[Any]) -> Any:
        return ask([replace(r, arguments=(change(r.args[0]), *r.args[1:])) for r in requests])

    def in_last_question(turns: list[dict[str, str]], *args: Any, **kwargs: Any) -> Any:
        last = [turn for turn in turns if turn["role"] == "user"][-1]
        turns = [turn | {"content": prefixed(turn["content"])} if turn is last else turn for turn in turns]
        return template(turns, *args, **kwargs)

    def given_prefix(requests: Sequence[Any]) -> list[float]:
        """log P(text | prefix) = log P(prefix, text) - log P(prefix). A last space is the text's."""
        stated = [request for request in requests if edit.prefix_for(request.args[0]).strip()]
        alone = ask_with(rolling, lambda text: edit.prefix_for(text).rstrip(), stated) if stated else []
        own = dict(zip(map(id, stated), alone, strict=True))
        both = zip(requests, ask_with(rolling, prefixed, requests), strict=True)
        return [whole - own.get(id(request), 0) for request, whole in both]

    lm.loglikelihood_rolling = given_prefix
    if chat:
        lm.apply_chat_template = in_last_question
    else:
        for kind in ("loglikelihood", "generate_until"):
            setattr(lm, kind, partial(ask_with, getattr(lm, kind), prefixed))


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
                    # A group's metric counts only the tasks that have it.
                    n=values.get("sample_count", {}).get(key, values["sample_len"]),
                    higher_is_better=found["higher_is_better"].get(task, {}).get(metric),
                )
    return scores


def _finite(value: Any) -> float | None:
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


def _plain(value: Any) -> Any:
    """For what JSON cannot hold. A function stands for its whole file, which also has its helpers."""
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.isfunction(value) or inspect.ismethod(value):
        file = Path(inspect.getfile(value))
        return [value.__qualname__, file_sha256(file) if file.is_file() else None]
    if inspect.isclass(value):
        return [value.__qualname__, [method for _, method in inspect.getmembers(value, inspect.isfunction)]]
    return vars(value) if hasattr(value, "__dict__") else repr(value)
