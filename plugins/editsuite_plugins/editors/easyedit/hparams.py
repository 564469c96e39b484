"""A method's own settings, and the few that the bridge adds."""

import re
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import yaml
from pydantic import ConfigDict, PositiveInt, field_validator

from editsuite.contracts import EditSuiteError, Hparams, describe, unknown
from editsuite.engine import Architecture, CovarianceHparams
from editsuite_plugins.editors.easyedit.checkout import Loaded, Method, methods
from editsuite_plugins.editors.easyedit.stand_ins import arranged_templates

EASYEDIT_CORPORA = ("wikipedia", "wikitext", "wikitext2")


class BridgeHparams(Hparams):
    """Every key but these goes to the method."""

    model_config = ConfigDict(extra="allow")
    method: ClassVar[Method | None] = None

    context_templates: list[str] | None = None
    mom2_n_tokens: PositiveInt | None = None
    loc_prompt: str | None = None
    """What WISE must leave alone. By default it is given the subject, which selects its factual mode."""

    @field_validator("context_templates")
    @classmethod
    def _fit_str_format(cls, templates: list[str] | None) -> list[str] | None:
        plain = all(re.fullmatch(r"[^{}]*\{\}[^{}]*", template) for template in templates or ())
        if templates is not None and not (plain and templates[:1] == ["{}"]):
            raise ValueError('the first template must be "{}", and each must hold one {} and no other brace')
        return templates

    @property
    def given(self) -> dict[str, Any]:
        return self.model_extra or {}

    def check(self, architecture: Architecture) -> None:
        if self.method is None:
            raise EditSuiteError(f"name a method, as in easyeditor:ROME. There are {', '.join(methods())}.")
        if (named := self.given.get("alg_name", self.method.name)) != self.method.name:
            raise EditSuiteError(f"these settings are for {named}.")
        with self.method.imported() as loaded:
            self.for_method(loaded, architecture.model_type, "cpu")
            if self.context_templates:
                arranged_templates(loaded, self.context_templates)
        layers = self.given.get("layers") or []
        if not (isinstance(layers, list) and all(isinstance(layer, int) for layer in layers)):
            raise EditSuiteError(f"layers must be a list of numbers such as [4], not {layers!r}.")
        architecture.check_layers("layers", layers)
        if covariance := self.covariance():
            covariance.corpus(architecture)
        elif self.mom2_n_tokens:
            raise EditSuiteError("mom2_n_tokens has no effect unless editsuite computes the covariance.")

    def covariance(self) -> CovarianceHparams | None:
        """What editsuite is to compute the covariance from; None if it is EasyEdit's job or not needed."""
        dataset = self.given.get("mom2_dataset")
        if dataset is None or dataset in EASYEDIT_CORPORA or not self.given.get("mom2_adjustment", True):
            return None
        return CovarianceHparams(
            mom2_dataset=dataset,
            mom2_n_samples=self.given.get("mom2_n_samples"),
            mom2_n_tokens=self.mom2_n_tokens,
        )

    def for_method(self, loaded: Loaded, model_name: str, device: str | int) -> Any:
        """The method's dataclass, made by its own loader, since some loaders rename and check keys."""
        assert self.method
        known = {field.name for field in fields(loaded.hparams_class)}
        ours = {"model_name": model_name, "device": device, "model_parallel": False, "fp16": False}
        values = {"alg_name": self.method.name, **self.given, **{k: ours[k] for k in ours.keys() & known}}
        with TemporaryDirectory() as folder:
            file = Path(folder, "hparams.yaml")
            file.write_text(yaml.safe_dump(values))
            try:
                return loaded.hparams_class.from_hparams(str(file))
            except Exception as error:
                if typo := re.search(r"unexpected keyword argument '(.+?)'", str(error)):
                    raise EditSuiteError(unknown("setting", typo[1], known)) from error
                raise EditSuiteError(
                    f"--hparams takes one of EasyEdit's files for this method ({describe(error)})."
                ) from error
