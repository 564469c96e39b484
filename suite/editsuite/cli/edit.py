"""`editsuite edit`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import option, shared


@click.command()
@option("editor", required=True, help="See list-plugins.")
@option("prompt", metavar="TEXT", help="It holds the subject, or {} in its place.")
@option("subject", metavar="TEXT", help="Needed by editors such as ROME and MEMIT.")
@option("target_new", metavar="TEXT", help="How the model should go on.")
@option("task", help="Instead of those three: all of a task's or a file's facts, in one update.")
@option("output_path", required=True, metavar="DIR", help="Where edit.safetensors goes.")
@option("seed", default=0, show_default=True)
@shared("model", "model_args", "apply_chat_template", "system_instruction", "hparams", "editor_args")
@shared("limit", "device", "include_path", "data_dir", "quiet")
def edit(**options: Any) -> None:
    """Make one edit, show the model's answer before and after, and save it."""
    editsuite.edit(**options)
