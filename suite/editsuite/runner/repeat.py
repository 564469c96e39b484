"""`editsuite.repeat`: a run again, from its results.json alone."""

from dataclasses import replace
from pathlib import Path

from editsuite.analysis import Results
from editsuite.contracts import EditSuiteError, RunConfig
from editsuite.engine import ModelSource
from editsuite.results import RunFolder
from editsuite.results.reading import RECORD, read_record
from editsuite.runner.arguments import Settings, settings
from editsuite.runner.execution import announce, execute, launch
from editsuite.runner.grid import checked_output
from editsuite.runner.launching import as_a_team
from editsuite.runner.plan import Grid
from editsuite.runner.protocol import Protocol
from editsuite.runner.workload import load_workloads

_PARTS = {
    "model": "the model's weights, configuration or tokenizer",
    "chat": "the chat template",
    "cases": "the cases",
    "editor": "the editor's version, settings or input files",
    "metrics": "the metrics' versions",
    "lm_eval": "lm-eval or its tasks",
}


@as_a_team()
def repeat(
    path: str | Path,
    *,
    task: str | Path | None = None,
    model: str | Path | None = None,
    model_args: Settings = None,
    data_dir: str | Path | None = None,
    allow_changes: bool = False,
    device: str | None = None,
    batch_size: int | None = None,
    output_path: str | Path = "repeated",
    quiet: bool = False,
) -> Results:
    """Runs again what a results.json describes. `task`, `model` and `data_dir` say where things are now.

    Raises `EditSuiteError` if anything that decides the results has changed, unless `allow_changes`.
    """
    output, file = checked_output(output_path, batch_size), Path(path).expanduser()
    if not (file := file / RECORD if file.is_dir() else file).is_file():
        raise EditSuiteError(f"There is no {file}.")
    record = read_record(file)
    old, lm_eval = record.config, record.config.lm_eval or {}

    given = old.task.given
    workloads = load_workloads(
        [task or given.get("task", old.task.name)],
        [metric.name for metric in old.metrics],
        old.task.limit,
        given.get("include_path"),
        data_dir or given.get("data_dir"),
    )
    protocol = Protocol.parse(
        old.edits_per_update, old.sequential, old.checkpoints, lm_eval.get("tasks"), lm_eval.get("args")
    )
    grid = Grid(workloads, [old.editor.name], old.editor.hparams, seed=old.seed, protocol=protocol)

    source = ModelSource(
        str(model or old.model.name),
        old.model.loading_args() | settings("--model_args", model_args),
        device,
        apply_chat_template=old.model.chat is not None,
        system_instruction=old.model.system_instruction,
    )
    as_recorded = {"preset": old.editor.preset, "overrides": old.editor.overrides}
    jobs = [replace(job, info=job.info.model_copy(update=as_recorded)) for job in grid.jobs(source)]

    def check(new: RunConfig) -> None:
        if RunFolder(output, new).path.resolve() == file.resolve().parent:
            raise EditSuiteError(
                f"{output} holds that very run, which would be resumed and not repeated; "
                "give another --output_path."
            )
        then, now = old.decisive(), new.decisive()
        if changed := [_PARTS.get(key, key) for key in then | now if then.get(key) != now.get(key)]:
            if not allow_changes:
                raise EditSuiteError(
                    f"Changed since that run: {'; '.join(changed)}. --allow_changes runs it anyway."
                )
            progress.say(f"Changed since that run: {'; '.join(changed)}.", "yellow")

    team, progress = launch(quiet)
    [results] = execute([(source, jobs)], output, batch_size, progress, team, check=check)
    [run] = results.runs
    announce(progress, results, run.path)
    gaps = {
        name: abs(now.mean - then.mean)
        for name, now in run.record.aggregates.items()
        if (then := record.aggregates.get(name)) and now.mean is not None and then.mean is not None
    }
    if gaps:
        worst = max(gaps, key=gaps.__getitem__)
        progress.say(f"The largest difference from the recorded means is {gaps[worst]:.2g}, in {worst}.")
    return results
