"""`editsuite.run`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from editsuite.contracts import EditSuiteError, digest
from editsuite.runner.arguments import DEFAULT_MODEL, Names, Settings, names
from editsuite.runner.launching import as_a_team
from editsuite.runner.plan import Grid
from editsuite.runner.protocol import Protocol
from editsuite.runner.workload import load_workloads

if TYPE_CHECKING:
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from editsuite.analysis import Results


@as_a_team()
def run(
    task: Names,
    editor: Names,
    model: Names | PreTrainedModel = DEFAULT_MODEL,
    *,
    tokenizer: PreTrainedTokenizerBase | None = None,
    model_args: Settings = None,
    apply_chat_template: bool = False,
    system_instruction: str | None = None,
    hparams: str | Path | Mapping[str, Any] | None = None,
    editor_args: Settings = None,
    sweep: Settings = None,
    metrics: Names | None = None,
    seed: int | str | Sequence[int] = 0,
    edits_per_update: int = 1,
    sequential: bool = False,
    checkpoints: int | str | Sequence[int] | None = None,
    retry_failed: bool = False,
    lm_eval_tasks: Names | None = None,
    lm_eval_args: Settings = None,
    limit: float | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
    output_path: str | Path = "results",
    quiet: bool = False,
) -> Results:
    """Edits and scores every combination of model, task, editor, seed and swept value, resuming where it can.

    The arguments are the options of `editsuite run`. `model` may also be a model in memory, which is left
    as it was. Raises `EditSuiteError` on bad input, before any weights are loaded.
    """
    output = checked_output(output_path, batch_size)
    workloads = load_workloads(task, metrics, limit, include_path, data_dir, sequential=sequential)
    protocol = Protocol.parse(
        edits_per_update, sequential, checkpoints, lm_eval_tasks, lm_eval_args, retry_failed
    )
    grid = Grid(workloads, editor, hparams, editor_args, sweep, seed, protocol)

    # Only now, so that a mistyped name does not wait seconds for torch.
    from editsuite.runner.execution import announce, combine, execute, launch, model_source

    models: Sequence[Any] = (
        names("--model", model) if isinstance(model, str | os.PathLike | list | tuple) else [model]
    )
    sources = [
        model_source(m, model_args, device, tokenizer, apply_chat_template, system_instruction)
        for m in models
    ]
    plans = [(source, grid.jobs(source)) for source in sources]

    team, progress = launch(quiet)
    grid.say_unused(progress)
    finished = execute(plans, output, batch_size, progress, team)
    if len(finished) == 1:
        results, folder = finished[0], finished[0].runs[0].path
    else:
        folder = output / "reports" / digest([str(r.runs[0].path.relative_to(output)) for r in finished])[:10]
        results = combine(finished, folder, team)
    announce(progress, results, folder)
    return results


def checked_output(output_path: str | Path, batch_size: int | None) -> Path:
    if batch_size is not None and batch_size < 1:
        raise EditSuiteError(f"--batch_size must be at least 1, not {batch_size}.")
    path = Path(output_path).expanduser()
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise EditSuiteError(f"--output_path: {nearest} is not a folder that can be written to.")
    return path
