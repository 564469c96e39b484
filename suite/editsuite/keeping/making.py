"""`editsuite.edit`: one update, with the model's answers before and after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from math import exp
from os import PathLike
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from editsuite.contracts import Case, Edit, EditSuiteError, Generate, Group, InPlace, Request, Score
from editsuite.engine import Engine, Progress, SavedEdit
from editsuite.engine.saved_edit import FILE, Origin
from editsuite.keeping.difference import as_deltas
from editsuite.runner.arguments import DEFAULT_MODEL, Settings
from editsuite.runner.execution import model_source
from editsuite.runner.grid import checked_output
from editsuite.runner.plan import Grid
from editsuite.runner.workload import Workload, load_workloads

ANSWER_TOKENS = 12
ANSWERS_SHOWN = 10


@dataclass(frozen=True)
class Outcome:
    """What the model says after a request's prompt, and the probability of the whole new target."""

    request: Request
    before: str
    after: str
    probability_before: float
    probability_after: float

    @property
    def took(self) -> bool:
        return self.after.strip().startswith(self.request.target_new)

    def __str__(self) -> str:
        answers = (
            ("before", self.before, self.probability_before),
            ("after", self.after, self.probability_after),
        )
        lines = [
            f"  {when:<6}  P({self.request.target_new}) = {p:<8.3g} {text!r}" for when, text, p in answers
        ]
        return "\n".join([self.request.prompt, *lines])


@dataclass(frozen=True, eq=False)
class MadeEdit(SavedEdit):
    outcomes: Sequence[Outcome] = ()

    def __str__(self) -> str:
        """Where there are too many to show, those that did not take come first."""
        many = len(self.outcomes) > ANSWERS_SHOWN
        shown = sorted(self.outcomes, key=lambda outcome: many and outcome.took)[:ANSWERS_SHOWN]
        took = sum(outcome.took for outcome in self.outcomes)
        summary = f"The model's answer begins with the new target for {took} of {len(self.outcomes)}."
        return "\n".join([*map(str, shown), summary])


def edit(
    editor: str,
    model: str | PathLike[str] | PreTrainedModel = DEFAULT_MODEL,
    *,
    prompt: str | None = None,
    subject: str | None = None,
    target_new: str | None = None,
    task: str | Path | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    model_args: Settings = None,
    apply_chat_template: bool = False,
    system_instruction: str | None = None,
    hparams: str | Path | Mapping[str, Any] | None = None,
    editor_args: Settings = None,
    seed: int = 0,
    limit: float | None = None,
    device: str | None = None,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
    output_path: str | Path | None = None,
    quiet: bool = False,
) -> MadeEdit:
    """Makes one edit of a fact, or of all of a task's, and saves it if there is an `output_path`.

    The model is left as it was: `editsuite.applied` puts the edit in.
    """
    output = None if output_path is None else checked_output(output_path, None)
    _check_free(output)
    if task is not None and (prompt, subject, target_new) == (None, None, None):
        workloads = load_workloads(task, None, limit, include_path, data_dir)
    elif (task, limit) == (None, None) and prompt is not None and target_new is not None:
        workloads = [
            Workload.of([Case(0, (Request.parse(prompt, target_new, None, subject),), origin="--prompt")])
        ]
    else:
        raise EditSuiteError("Give either --prompt and --target_new, or --task with any --limit.")

    grid = Grid(workloads, editor, hparams, editor_args, seed=seed)
    source = model_source(model, model_args, device, tokenizer, apply_chat_template, system_instruction)
    job, *others = grid.jobs(source)
    if others:
        raise EditSuiteError("An edit is made by one editor, of one task.")

    progress = Progress(quiet)
    grid.say_unused(progress)
    progress.say(f"{source.name} | {job.headline}", "bold")
    engine, group = source.load(progress), Group.of(job.workload.cases, job.seed)
    maker = job.editor(engine, job.hparams, job.seed)
    maker.prepare()
    [made] = engine.budget.retrying(lambda: maker.edit([group]))
    if isinstance(made, InPlace):
        made = as_deltas(made, engine, group.requests)

    config = job.config(source.info(engine), maker)
    origin = Origin(model=config.model, editor=config.editor, seed=job.seed, requests=list(group.requests))
    saved = SavedEdit.of(made, origin, engine.model)
    _check_free(output)  # again, since an edit can take hours
    path = saved.save(output) if output else None
    result = MadeEdit(made, origin, saved.base, _outcomes(engine, made, group.requests))
    if not quiet:
        print(result)
    if path:
        progress.say(f"Saved {path} ({path.stat().st_size / 1e3:,.0f} kB).")
    return result


def _check_free(output: Path | None) -> None:
    if output and (output / FILE).exists():
        raise EditSuiteError(f"{output} holds an edit already; delete it or choose another --output_path.")


def _outcomes(engine: Engine, made: Edit, requests: Sequence[Request]) -> list[Outcome]:
    texts, scores = [], []
    for request in requests:
        length = max(ANSWER_TOKENS, engine.tokenizer.count(request.target_new) + 1)
        texts.append([Generate(request.prompt, length, edited=edited) for edited in (False, True)])
        scores.append([Score(request.prompt, request.target_new, edited) for edited in (False, True)])
    [answers] = engine.answer([(made, [*chain(*texts), *chain(*scores)])])
    outcomes = []
    for request, (before, after), scored in zip(requests, texts, scores, strict=True):
        probabilities = (exp(-sum(answers[query].token_nlls)) for query in scored)
        outcomes.append(Outcome(request, answers[before], answers[after], *probabilities))
    return outcomes
