"""Carries out a model's jobs, and sets the finished runs side by side."""

import gc
from collections.abc import Callable, Sequence
from pathlib import Path

from editsuite.analysis import Results, analyze_runs
from editsuite.catalog.presets import DERIVED
from editsuite.contracts import EditSuiteError, Run
from editsuite.engine import ModelSource, Progress
from editsuite.runner.loop import Loop
from editsuite.runner.plan import Job


def execute(
    plans: Sequence[tuple[ModelSource, Sequence[Job]]],
    output_path: Path,
    batch_size: int | None,
    progress: Progress,
    skip: Callable[[str, EditSuiteError], None] | None = None,
) -> list[Results]:
    """Loads each model once. One that cannot be loaded is an error, or is handed to `skip`."""
    finished: list[Results] = []
    for source, jobs in plans:
        if finished:
            gc.collect()  # the model before
        try:
            engine = source.load(progress)
        except EditSuiteError as error:
            if skip is None:
                raise
            skip(source.name, error)
            continue
        for job in jobs:
            progress.say(f"{source.name} | {headline(job)}", "bold")
            finished.append(_finish(Loop(job, engine, source.info(engine), output_path, batch_size)))
        del engine
    return finished


def _finish(loop: Loop) -> Results:
    """Each run ends by writing its own report."""
    with loop.folder.locked():
        run = loop.run()
        results = analyze_runs([run], run.config.task.analyzers)
        run.record.analyses = results.to_json()
        loop.folder.write_record(run.record)
        results.write(run.path)
    return results


def headline(job: Job) -> str:
    info = job.info
    preset = "settings derived from the model's shape" if info.preset == DERIVED else f"preset {info.preset}"
    overrides = ", ".join(f"{key}={value}" for key, value in info.overrides.items())
    if len(overrides) > 60:
        overrides = f"{len(info.overrides)} settings of yours"
    details = [
        preset if info.hparams != info.overrides else "",
        overrides,
        f"seed {job.seed}" if job.seed else "",
    ]
    return " | ".join(filter(None, [job.workload.info.name, info.name, *details]))


def combine(finished: Sequence[Results], folder: Path) -> Results:
    """All runs analysed together, with a report in `folder`."""
    runs: list[Run] = [run for results in finished for run in results.runs]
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
    progress.say(f"Report: {folder / 'report.html'}")
