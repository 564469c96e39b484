"""An editor's settings for a model: derived defaults, under a preset, under the user's."""

from __future__ import annotations

from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from editsuite.contracts import EditSuiteError, Hparams, explain, read_yaml

if TYPE_CHECKING:
    from editsuite.engine import Architecture

DERIVED = "derived"
PAPER = "paper"

_PRESETS = files("editsuite.hparams")


def paper_grid() -> dict[str, Any]:
    return read_yaml(_PRESETS / "paper.yaml")


def tuning_defaults() -> dict[str, Any]:
    return read_yaml(_PRESETS / "tuning.yaml")


def find_preset(editor: str, architecture: Architecture, paper: bool = False) -> str | None:
    """The name of the editor's default preset, or of the paper's, for a model of this shape."""
    for model, shape in read_yaml(_PRESETS / "models.yaml").items():
        name = f"{model}.{PAPER}" if paper else model
        fits = all(getattr(architecture, key) == value for key, value in shape.items())
        if fits and (_PRESETS / editor / f"{name}.yaml").is_file():
            return name
    return None


def preset_values(
    editor: str, schema: type[Hparams], architecture: Architecture, preset: str
) -> dict[str, Any]:
    stored = {} if preset == DERIVED else read_yaml(_PRESETS / editor / f"{preset}.yaml")
    return {**schema.derive(architecture), **stored}


def resolve(
    editor: str, schema: type[Hparams], architecture: Architecture, preset: str, overrides: Mapping[str, Any]
) -> Hparams:
    """The settings, checked against the model."""
    try:
        hparams = schema.model_validate({**preset_values(editor, schema, architecture, preset), **overrides})
        hparams.check(architecture)
    except ValidationError as error:
        raise EditSuiteError(f"{editor}: {explain(error, schema.model_fields)}") from error
    except EditSuiteError as error:
        raise EditSuiteError(f"{editor}: {error}") from error
    return hparams
