"""`editsuite run`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import exit_if_failed, option, shared


@click.command()
@option("task", "tasks", required=True, help="A task's name, a task YAML or a data file; see list-tasks.")
@option("editor", required=True, help="See list-plugins. `none` scores the unedited model.")
@shared("model", "model_args", "apply_chat_template", "system_instruction", "hparams", "editor_args", "sweep")
@option("metrics", metavar="A,B,...", help="Instead of the task's metric_list.")
@option("edits_per_update", default=1, show_default=True, metavar="N", help="Cases that share one edit.")
@option("sequential", is_flag=True, help="Make each update on top of those before it.")
@option(
    "checkpoints",
    metavar="N,...",
    help="When a sequence scores all its cases again.  [default: 10,20,50,...]",
)
@option("retry_failed", is_flag=True, help="Make a finished sequence again from its first failed case.")
@option("lm_eval_tasks", metavar="A,B,...", help="lm-eval's tasks, to score before and after all edits.")
@option("lm_eval_args", metavar="K=V,...", help="limit, num_fewshot, batch_size, include_path")
@shared("seed", "limit", "device", "batch_size", "include_path", "data_dir", "output_path", "quiet")
def run(**options: Any) -> None:
    """Edit a task's facts into a model, score each, and analyse the scores.

    Comma lists of tasks, editors, models and seeds give a grid. The same command resumes a stopped run.
    """
    exit_if_failed(editsuite.run(**options).failed)
