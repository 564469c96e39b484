"""`editsuite tune`."""

from typing import Any

import click

import editsuite
from editsuite.cli.options import option, shared


@click.command()
@option("task", required=True, help="Half of it is tuned on, and half held out.")
@option("editor", required=True, help="See list-plugins.")
@option("output_path", required=True, metavar="DIR", help="Where hparams.yaml and the report go.")
@option("minutes", default=20.0, show_default=True, metavar="N", help="For everything, the report too.")
@option("goals", metavar="SCORE=V,...", help="Each score's least or, if negative, its largest fall.")
@option("sweep", metavar="K=A,B,...", help="A setting's candidates in order, instead of the editor's.")
@option("hparams", metavar="FILE|paper", help="Where the search starts, instead of the preset.")
@option("editor_args", metavar="K=V,...", help="Settings that stay as given.")
@option("seed", default=0, show_default=True)
@shared("model", "model_args", "apply_chat_template", "system_instruction")
@shared("device", "batch_size", "include_path", "data_dir", "quiet")
def tune(**options: Any) -> None:
    """Search an editor's layers and strengths for a model, and write a preset for --hparams."""
    editsuite.tune(**options)
