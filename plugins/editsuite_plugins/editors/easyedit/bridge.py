"""The editor `easyeditor:METHOD`."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from editsuite.contracts import Editor, EditSuiteError, Group, InPlace, Request, State, unknown
from editsuite.engine import covariance_source, covariances
from editsuite_plugins.editors.easyedit import stand_ins
from editsuite_plugins.editors.easyedit.checkout import Loaded, Method, methods
from editsuite_plugins.editors.easyedit.hparams import EASYEDIT_CORPORA, BridgeHparams


@dataclass(frozen=True)
class _Editing:
    """All that a method can remember. It lasts for one independent update, or for one sequence."""

    loaded: Loaded
    hparams: Any
    model: nn.Module
    """As in EasyEdit's own loop, each call gets this one, and never a wrapper that a call returned."""


class Bridge(Editor[BridgeHparams]):
    hparams_type = BridgeHparams
    method: ClassVar[Method]

    @classmethod
    def variant(cls, name: str) -> type[Self]:
        known = methods()
        if name not in known:
            raise EditSuiteError(unknown("EasyEdit method", name, known))

        class MethodHparams(BridgeHparams):
            method = known[name]

        with known[name].imported() as loaded:
            keys = {field.name for field in fields(loaded.hparams_class)}
        traits = {"method": known[name], "hparams_type": MethodHparams, "needs_subject": "fact_token" in keys}
        return type(name, (cls,), traits)

    def inputs(self) -> Mapping[str, Any]:
        inputs: dict[str, Any] = {"easyedit_source": self.method.source_hash()}
        if covariance := self.hparams.covariance():
            shape, layers = self.engine.architecture, self.hparams.given["layers"]
            inputs["covariance"] = covariance_source(covariance.corpus(shape), layers, shape)
        return inputs

    def prepare(self) -> Mapping[str, Any]:
        engine, config = self.engine, self.engine.model.config
        if engine.tokenizer.chat:
            raise EditSuiteError(
                "EasyEdit's methods would train on plain text: leave out --apply_chat_template."
            )
        self.tokenizer = deepcopy(engine.tokenizer.stock)
        self.tokenizer.pad_token = self.tokenizer.eos_token
        self.tokenizer.padding_side = self.method.padding_side
        # Methods tell architectures apart by words in the name, which a folder's own name may lack.
        self.model_name = f"{config.model_type}/{Path(str(config.name_or_path)).name}"
        self.kept: dict[tuple[str, str], Any] = {}
        self.moments: dict[str, Tensor] = {}

        prepared: dict[str, Any] = {"model_name": self.model_name, "padding_side": self.method.padding_side}
        if (stored := self.hparams.given.get("P_loc")) and Path(stored).is_file():
            engine.progress.say(f"{stored} is not read: P is computed for this model.", "yellow")
        if source := self.hparams.covariance():
            found = covariances(engine, self.hparams.given["layers"], source.corpus(engine.architecture))
            for layer, covariance in found.items():
                self.moments[engine.architecture.mlp_output(layer)] = covariance.moment().float()
            prepared["covariance"] = {
                "computed_by": "editsuite",
                "mom2_dataset": source.mom2_dataset,
                "tokens": covariance.tokens,
            }
        return prepared

    def edit(self, groups: Sequence[Group]) -> list[InPlace]:
        return [InPlace(partial(self._apply_alone, group), seed=group.seed) for group in groups]

    def edit_next(self, group: Group, state: State) -> tuple[InPlace, State]:
        """Modules fit no waypoint, and need none: a resumed sequence of `InPlace` edits starts over."""
        return InPlace(partial(self._apply_next, group, not state), seed=group.seed), {"started": True}

    def _apply_alone(self, group: Group, model: nn.Module) -> nn.Module:
        return self._apply(group, self._start(model))

    def _apply_next(self, group: Group, first: bool, model: nn.Module) -> nn.Module:
        if first:
            self._sequence = self._start(model)
        return self._apply(group, self._sequence)

    def _start(self, model: nn.Module) -> _Editing:
        device = self.engine.device
        with self.method.imported() as loaded:
            stand_ins.fix_templates(loaded, self.hparams.context_templates, self.seed)
            stand_ins.keep_covariances(loaded, self.kept)
            if self.hparams.given.get("mom2_dataset") not in EASYEDIT_CORPORA:
                stand_ins.feed_moments(loaded, self.moments)
            hparams = self.hparams.for_method(
                loaded, self.model_name, device.index if device.type == "cuda" else str(device)
            )
            stand_ins.keep_projection(loaded, self.kept, model, self.tokenizer, hparams)
        # No file can set this, and without it each call of WISE discards the memory of the calls before.
        hparams.sequential_edit = True
        return _Editing(loaded, hparams, model)

    def _apply(self, group: Group, editing: _Editing) -> nn.Module:
        requests = [self._as_dict(request) for request in group.requests]
        # Given a list, the methods without a batch form would drop all but its first request.
        calls = [requests] if self.method.takes_batches else [[request] for request in requests]
        with self.method.imported(editing.loaded) as loaded:
            for batch in calls:
                edited = self.call(loaded.function, editing.model, batch, editing.hparams)
        return edited

    def call(
        self, function: Callable[..., Any], model: nn.Module, requests: list[dict[str, Any]], hparams: Any
    ) -> nn.Module:
        """EasyEdit's own work and nothing else, which makes this the place to time it."""
        result = function(model, self.tokenizer, requests, hparams, copy=False, keep_original_weight=False)
        if not (isinstance(result, tuple) and isinstance(result[0], nn.Module)):
            raise EditSuiteError(f"EasyEdit's {self.method.name} returns no edited model to score.")
        return result[0]

    def _as_dict(self, request: Request) -> dict[str, Any]:
        values = {
            "prompt": request.prompt,
            "target_new": request.target_new,
            "ground_truth": request.target_true,
            "subject": request.subject,
            "loc_prompt": self.hparams.loc_prompt or request.subject,
        }
        return {"locality": {}, "portability": {}} | {k: v for k, v in values.items() if v is not None}
