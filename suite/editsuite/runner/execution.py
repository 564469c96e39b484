"""Carries out a model's jobs, and sets the finished runs side by side."""

import gc
from collections.abc import Callable, Sequence
from os import PathLike, fspath
from pathlib import Path

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from editsuite.analysis import Results, analyze_runs
from editsuite.contracts import EditSuiteError, Run, RunConfig
from editsuite.engine import Engine, ModelSource, Progress
from editsuite.engine.team import Team, launched_team
from editsuite.report.files import PAGE
from editsuite.runner.arguments import Settings, settings
from editsuite.runner.independent import Independent
from editsuite.runner.loop import Loop
from editsuite.runner.plan import Job
from editsuite.runner.sequential import Sequential


def launch(quiet: bool) -> tuple[Team, Progress]:
    """Of several processes, only the leader speaks."""
    team = launched_team()
    return team, Progress(quiet or not team.leads)


def model_source(
    model: str | PathLike[str] | PreTrainedModel,
    model_args: Settings,
    device: str | None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    apply_chat_template: bool = False,
    system_instruction: str | None = None,
) -> ModelSource:
    named = fspath(model) if isinstance(model, PathLike) else model
    args = settings("--model_args", model_args)
    return ModelSource(named, args, device, tokenizer, apply_chat_template, system_instruction)


def execute(
    plans: Sequence[tuple[ModelSource, Sequence[Job]]],
    output_path: Path,
    batch_size: int | None,
    progress: Progress,
    team: Team,
    skip: Callable[[str, EditSuiteError], None] | None = None,
    check: Callable[[RunConfig], None] = lambda config: None,
) -> list[Results]:
    """Loads each model once. One that cannot be loaded is an error, or is handed to `skip`."""
    if team.size > 1 and any(job.protocol.sequential for _, jobs in plans for job in jobs):
        raise EditSuiteError(
            "A sequential run cannot be shared among processes, since each edit needs the one before it. "
            "Start it without a launcher."
        )
    finished: list[Results] = []
    for source, jobs in plans:
        if finished:
            gc.collect()  # the model before
        try:
            engine = source.load(progress, team)
        except EditSuiteError as error:
            if skip is None or team.size > 1:  # the others may have loaded it, and would wait
                raise
            skip(source.name, error)
            continue
        finished += execute_on(engine, source, jobs, output_path, batch_size, check)
        del engine
    return finished


def execute_on(
    engine: Engine,
    source: ModelSource,
    jobs: Sequence[Job],
    output_path: Path,
    batch_size: int | None,
    check: Callable[[RunConfig], None] = lambda config: None,
) -> list[Results]:
    finished = []
    for job in jobs:
        engine.progress.say(f"{source.name} | {job.headline}", "bold")
        protocol = Sequential if job.protocol.sequential else Independent
        finished.append(_finish(protocol(engine, job, source.info(engine), output_path, batch_size), check))
    return finished


def _finish(loop: Loop, check: Callable[[RunConfig], None]) -> Results:
    """Each run ends by writing its own report."""
    check(loop.config)
    with loop.ledger.opened():
        run = loop.run()
        if not loop.engine.team.leads:
            return analyze_runs([run], [])
        results = analyze_runs([run], run.config.task.analyzers)
        run.record.analyses = results.to_json()
        loop.ledger.save()
        results.write(run.path)
    return results


def combine(finished: Sequence[Results], folder: Path, team: Team) -> Results:
    """All runs analysed together, with a report in `folder`."""
    runs: list[Run] = [run for results in finished for run in results.runs]
    if not team.leads:
        return analyze_runs(runs, [])
    wanted = [run.config.task.analyzers for run in runs]
    analyzers = (
        None if None in wanted else list(dict.fromkeys(name for names in wanted for name in names or ()))
    )
    results = analyze_runs(runs, analyzers)
    results.write(folder)
    return results


def announce(progress: Progress, results: Results, folder: Path, whole: Sequence[str] = ()) -> None:
    if not progress.console.quiet:
        results.show(whole=whole)
    progress.say(f"Report: {folder / PAGE}")
