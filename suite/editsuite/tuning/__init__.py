"""`editsuite.tune`: searches an editor's settings for a model, and reports on cases that it never saw."""

import json
from collections.abc import Callable, Mapping
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from editsuite.catalog.presets import tuning_defaults
from editsuite.contracts import EditSuiteError
from editsuite.engine import Architecture
from editsuite.report.files import PAGE
from editsuite.runner.arguments import DEFAULT_MODEL, Settings, settings
from editsuite.runner.execution import combine, execute_on, launch, model_source
from editsuite.runner.grid import checked_output
from editsuite.runner.plan import Grid, Job
from editsuite.runner.workload import Workload, load_workloads
from editsuite.tuning.budget import TimeBudget
from editsuite.tuning.goals import Goal
from editsuite.tuning.halves import halves
from editsuite.tuning.outcome import PRESET, Tuned, judge
from editsuite.tuning.search import proposals
from editsuite.tuning.trials import Bench, spelt
from editsuite.tuning.tuner import Tuner

_MOST_HELD_OUT = 500


def tune(
    task: str | Path,
    editor: str,
    model: str | Path | PreTrainedModel = DEFAULT_MODEL,
    *,
    output_path: str | Path,
    minutes: float = 20,
    goals: Settings = None,
    sweep: Settings = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    model_args: Settings = None,
    apply_chat_template: bool = False,
    system_instruction: str | None = None,
    hparams: str | Path | Mapping[str, Any] | None = None,
    editor_args: Settings = None,
    seed: int = 0,
    device: str | None = None,
    batch_size: int | None = None,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
    quiet: bool = False,
) -> Tuned:
    """Writes `<output_path>/hparams.yaml`. The arguments are the options of `editsuite tune`."""
    if not 0 < minutes < inf:
        raise EditSuiteError(f"--minutes takes a number above 0, not {minutes:g}.")
    budget, output = TimeBudget(60 * minutes, _MOST_HELD_OUT), checked_output(output_path, batch_size)
    if (output / PRESET).exists():
        raise EditSuiteError(
            f"{output} holds a preset already; choose another --output_path, or move it away to search on."
        )
    team, progress = launch(quiet)
    if team.size > 1:
        raise EditSuiteError("Tuning runs in one process. Start it without a launcher.")
    defaults, fixed = tuning_defaults(), settings("--editor_args", editor_args)
    wanted = [Goal(*goal) for goal in (settings("--goals", goals) or defaults["goals"]).items()]
    workloads = load_workloads(task, [goal.score for goal in wanted], None, include_path, data_dir)
    source = model_source(model, model_args, device, tokenizer, apply_chat_template, system_instruction)

    def edited(point: Mapping[str, Any], cases: Workload) -> Job:
        return Grid([cases], editor, hparams, {**fixed, **point}, seed=seed).jobs(source)[0]

    def unedited(cases: Workload) -> Job:
        return Grid([cases], defaults["baseline"], seed=seed).jobs(source)[0]

    grid = Grid(workloads, editor, hparams, fixed, sweep, seed)
    if len(workloads) * len(grid.editors) * len(grid.seeds) > 1:
        raise EditSuiteError("Tuning takes one editor, one task and one seed.")
    workloads[0].check(source.tokenizer, grid.needs_subject)
    pool, held_out = halves(workloads[0], wanted, seed)
    budget.most_held_out = min(len(held_out.cases), _MOST_HELD_OUT)

    def planned(point: Mapping[str, Any]) -> Job:
        return edited(point, pool.narrowed(pool.cases[:1]))

    candidates = _candidates(planned, source.architecture, grid)
    usual = planned({}).info.hparams
    start = {k: usual[k] if usual.get(k, []) in v else v[len(v) // 2] for k, v in candidates.items()}

    grid.say_unused(progress)
    progress.say(f"{source.name} | {planned(start).headline}", "bold")
    progress.say(f"  Goals: {', '.join(map(str, wanted))}", "dim")
    for key, values in candidates.items():
        progress.say(f"  {key}: {', '.join(map(json.dumps, values))}", "dim")
    progress.say("  A trial's change from the unedited model is in brackets.", "dim")
    engine = source.load(progress)
    # By device, since stored trials also tell how long a case takes.
    bench = Bench(
        engine, source.info(engine), pool, wanted, output / "trials" / engine.device.type, batch_size
    )
    tuner = Tuner(bench, budget, edited, unedited)
    tuner.search(proposals(candidates, start, seed))
    best = tuner.best.settings
    progress.say(f"Best: {spelt(best)}{', the start' * (best == start)}", "bold")

    held_out = held_out.narrowed(held_out.cases[: budget.cases_held_out(tuner.report_pace)])
    jobs = [unedited(held_out), edited(start, held_out), *([] if best == start else [edited(best, held_out)])]
    results = combine(execute_on(engine, source, jobs, output / "held_out", batch_size), output, team)

    tuned = Tuned(
        {**best, **jobs[-1].info.hparams},  # all of them, so that no preset under it can change its meaning
        output / PRESET,
        judge(wanted, results.runs[0], results.runs[1], results.runs[-1]),
        pd.DataFrame(tuner.rows),
        results,
    )
    tuned.write()
    if not quiet:
        print(tuned)
    progress.say(f"Report: {output / PAGE}\nUse the settings with --hparams {tuned.path}")
    return tuned


def _candidates(
    planned: Callable[[Mapping[str, Any]], Job], architecture: Architecture, grid: Grid
) -> dict[str, list[Any]]:
    job = planned({})
    found = {k: values for k, values in job.hparams.candidates(architecture).items() if k not in grid.args}
    for key, given in grid.sweep.items():
        values = [planned({key: value}).info.hparams[key] for value in given]  # so that 3 and [3] are one
        found[key] = [value for place, value in enumerate(values) if value not in values[:place]]
    if not any(len(values) > 1 for values in found.values()):
        raise EditSuiteError(f"{job.info.name} has no setting left to search; --sweep gives some.")
    return found
