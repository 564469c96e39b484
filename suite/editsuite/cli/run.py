"""`editsuite run`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import exit_if_failed, option, running_options


@click.command()
@option("task", "tasks", required=True, help="A task's name, a task YAML or a data file; see list-tasks.")
@option("editor", required=True, help="See list-plugins. `none` scores the unedited model.")
@option("model", default="openai-community/gpt2", show_default=True, help="A Hub name or a folder.")
@option("apply_chat_template", is_flag=True, help="Put each prompt in the user's turn of an instruct model.")
@option("system_instruction", metavar="TEXT", help="The system's turn, with --apply_chat_template.")
@option("hparams", metavar="FILE|paper", help="A YAML file over the preset, or the paper's settings.")
@option("metrics", metavar="A,B,...", help="Instead of the task's metric_list.")
@option("edits_per_update", default=1, show_default=True, metavar="N", help="Cases that share one edit.")
@option("include_path", metavar="DIR", help="A folder with task files of your own.")
@running_options
def run(**options: Any) -> None:
    """Edit a task's facts into a model, score each, and analyse the scores.

    Comma lists of tasks, editors, models and seeds give a grid. The same command resumes a stopped run.
    """
    exit_if_failed(editsuite.run(**options).failed)
