"""`editsuite.tune`: searches an editor's settings for a model, and reports on cases that it never saw."""

import json
from collections.abc import Mapping
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from editsuite.catalog.presets import tuning_defaults
from editsuite.contracts import EditSuiteError
from editsuite.runner.arguments import Settings, settings
from editsuite.runner.arguments import sweep as swept
from editsuite.runner.execution import combine, execute_on, launch, model_source
from editsuite.runner.grid import checked_output
from editsuite.runner.plan import Grid, Job
from editsuite.runner.workload import Workload, load_workloads
from editsuite.tuning.budget import TimeBudget
from editsuite.tuning.goals import Goal
from editsuite.tuning.outcome import PRESET, Tuned, judge
from editsuite.tuning.search import proposals
from editsuite.tuning.trials import FIRST_BATCH, Bench, spelt, tuning_cases
from editsuite.tuning.tuner import Tuner

_MOST_HELD_OUT = 500


def tune(
    task: str | Path,
    editor: str,
    model: str | Path | PreTrainedModel = "openai-community/gpt2",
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

    if len(Grid(workloads, editor, hparams, fixed, seed=seed).jobs(source)) > 1:
        raise EditSuiteError("Tuning takes one editor, one task and one seed.")
    [workload] = workloads
    pool = workload.narrowed(tuning_cases(workload, wanted, seed))
    budget.most_held_out = min(len(workload.cases) // 2, _MOST_HELD_OUT)

    few, given = pool.narrowed(pool.cases[:1]), swept(sweep)
    start = edited({}, few)
    Grid([few], editor, hparams, fixed, given, seed)  # refuses a key that is unknown, or fixed too
    candidates = {k: v for k, v in start.hparams.candidates(source.architecture).items() if k not in fixed}
    for key, values in given.items():  # as the settings hold them: layers=3 is [3]
        candidates[key] = [edited({key: value}, few).info.hparams[key] for value in values]
    if not any(len(values) > 1 for values in candidates.values()):
        raise EditSuiteError(f"{editor} has no setting left to search; --sweep gives some.")

    progress.say(f"{source.name} | {start.headline}", "bold")
    for key, values in candidates.items():
        progress.say(f"  {key}: {', '.join(map(json.dumps, values))}", "dim")
    engine = source.load(progress)
    bench = Bench(engine, source.info(engine), pool, wanted, output / "trials", batch_size)
    tuner = Tuner(bench, budget, edited, unedited)
    best = tuner.best(proposals(candidates, start.info.hparams, FIRST_BATCH, seed)).settings
    progress.say(f"Best: {spelt(best)}", "bold")

    chosen = edited(best, few)
    rivals = [partial(edited, point) for point in ([{}] if chosen.hparams == start.hparams else [{}, best])]
    held_out = workload.first(budget.cases_held_out(len(rivals)))
    jobs = [job_for(held_out) for job_for in (unedited, *rivals)]
    results = combine(execute_on(engine, source, jobs, output / "held_out", batch_size), output, team)

    tuned = Tuned(
        {**best, **chosen.info.hparams},  # all of them, so that no preset under it can change its meaning
        output / PRESET,
        judge(wanted, results.runs[0], results.runs[1], results.runs[-1]),
        pd.DataFrame([trial.row() for trial in tuner.trials]),
        results,
    )
    tuned.write()
    if not quiet:
        print(tuned)
    progress.say(f"Report: {output / 'report.html'}\nUse the settings with --hparams {tuned.path}")
    return tuned
