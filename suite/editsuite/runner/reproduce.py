"""`editsuite.reproduce`: the paper's grid, with each number of ours beside the published one."""

from collections.abc import Sequence
from pathlib import Path

from editsuite.analysis import Results
from editsuite.catalog.presets import PAPER, paper_grid
from editsuite.contracts import EditSuiteError
from editsuite.engine import ModelSource, Progress
from editsuite.engine.products import product_rate
from editsuite.runner.arguments import Names, Settings, names
from editsuite.runner.execution import announce, combine, execute, launch, model_source
from editsuite.runner.grid import checked_output
from editsuite.runner.launching import as_a_team
from editsuite.runner.plan import Grid, Job
from editsuite.runner.workload import load_workloads

_EFFICIENCY = 0.65  # the share of the bare product rate that whole runs reach, as measured on a processor


@as_a_team()
def reproduce(
    model: Names | None = None,
    editor: Names | None = None,
    task: Names | None = None,
    *,
    model_args: Settings = None,
    editor_args: Settings = None,
    sweep: Settings = None,
    seed: int | str | Sequence[int] = 0,
    limit: float | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    data_dir: str | Path | None = None,
    output_path: str | Path = "results",
    quiet: bool = False,
) -> Results:
    """Runs the paper's models, editors and tasks, or those given, with the paper's settings where it has any.

    A model that cannot be loaded is skipped with the reason. The report is `<output_path>/reproduction`.
    """
    paper, output = paper_grid(), checked_output(output_path, batch_size)
    workloads = [
        workload
        for name in names("--task", task or list(paper["tasks"]))
        for workload in load_workloads([name], limit=limit, data_dir=data_dir, first=paper["tasks"].get(name))
    ]
    grid = Grid(workloads, editor or paper["editors"], None, editor_args, sweep, seed)
    team, progress = launch(quiet)
    skipped: list[str] = []

    def skip(name: str, error: EditSuiteError) -> None:
        skipped.append(f"Skipped {name}: {error}")
        progress.say(skipped[-1], "yellow")

    plans = []
    for name in names("--model", model or paper["models"]):
        try:
            source = model_source(name, model_args, device)
        except EditSuiteError as error:
            skip(name, error)
        else:
            plans.append((source, grid.jobs(source, paper_where_known=True)))
    if plans and team.leads:
        _say_plan(progress, plans, team.size)

    finished = execute(plans, output, batch_size, progress, team, skip)
    if not finished:
        raise EditSuiteError(
            f"No model could be loaded. {' '.join(skipped) if quiet else 'The reasons are above.'}"
        )

    folder = output / "reproduction"
    results = combine(finished, folder, team)
    announce(progress, results, folder, whole=paper["shown"])
    for reason in skipped:
        progress.say(reason, "yellow")
    return results


def _say_plan(progress: Progress, plans: Sequence[tuple[ModelSource, Sequence[Job]]], processes: int) -> None:
    total = 0.0
    for source, jobs in plans:
        shape, rate = source.architecture, processes * _EFFICIENCY * product_rate(source.device, source.dtype)
        progress.say(f"{source.name} on {source.device}", "bold")
        for job in jobs:
            cases = job.workload.cases
            probes = (probe for case in cases for group in case.probes.values() for probe in group)
            texts = 2 * len(cases) + sum(bool(probe.answer) for probe in probes)
            seconds = (
                job.hparams.operations(shape, len(cases)) + texts * shape.operations(10, scored=1)
            ) / rate
            total += seconds
            other = (
                ""
                if job.info.preset.endswith(PAPER) or not job.info.hparams
                else " (the paper has none for it)"
            )
            progress.say(f"  {job.headline}{other} | {len(cases)} cases | {_roughly(seconds)}")
    progress.say(
        f"In all {_roughly(total)}, if each run starts from nothing. Finished cases, covariances and "
        "a sweep's value searches are reused.\n"
    )


def _roughly(seconds: float) -> str:
    if seconds < 60:
        return "under a minute"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"
