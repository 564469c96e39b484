"""Replaces what EasyEdit makes once per process: its templates, its covariance and AlphaEdit's projection."""

import os
from collections.abc import Mapping, Sequence
from inspect import signature
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from editsuite.contracts import EditSuiteError
from editsuite_plugins.editors.easyedit.checkout import Loaded

_COVARIANCE_CACHES = ("COV_CACHE", "inv_mom2_cache")


def arranged_templates(loaded: Loaded, templates: Sequence[str]) -> list[str] | list[list[str]]:
    """As the method's own sampler returns them: ROME's kind in one list, MEMIT's with the bare one apart."""
    sampler = getattr(loaded.main, "get_context_templates", None)
    parameters = list(signature(sampler).parameters) if sampler else []
    if "length_params" in parameters:
        return list(templates)
    if parameters == ["model", "tok"]:
        return [list(kind) for kind in (templates[:1], templates[1:]) if kind]
    raise EditSuiteError("context_templates: this method takes none.")


def fix_templates(loaded: Loaded, templates: Sequence[str] | None, seed: int) -> None:
    """Gives the method these templates, or has it sample with the run's seed, so all updates agree."""
    sampler = getattr(loaded.main, "get_context_templates", None)
    if sampler is None:
        return
    given = arranged_templates(loaded, templates) if templates else None

    def fixed(model: Any, *args: Any, **kwargs: Any) -> Any:
        if given:
            return given
        with torch.random.fork_rng([model.device] if model.device.type == "cuda" else []):
            torch.manual_seed(seed)
            return sampler(model, *args, **kwargs)

    loaded.main.get_context_templates = fixed


def feed_moments(loaded: Loaded, moments: Mapping[str, Tensor]) -> None:
    """Has the method read these second moments, by module name, and never compute its own."""

    def layer_stats(model: Any, tokenizer: Any, module: str, *args: Any, **kwargs: Any) -> Any:
        if module not in moments:
            raise EditSuiteError(
                f"The method wants the covariance at {module}. editsuite supplies it for the MLP outputs "
                "of `layers`, and only with mom2_adjustment: true."
            )
        return SimpleNamespace(mom2=SimpleNamespace(moment=lambda: moments[module]))

    for names in map(vars, loaded.modules):
        if callable(names.get("layer_stats")):
            names["layer_stats"] = layer_stats


def keep_covariances(loaded: Loaded, kept: dict[tuple[str, str], Any]) -> None:
    """Lets the covariance and its inverse outlive an update: they are slow, and the same for all."""
    for module in loaded.modules:
        for cache in vars(module).keys() & _COVARIANCE_CACHES:
            setattr(module, cache, kept.setdefault((module.__name__, cache), {}))


def keep_projection(
    loaded: Loaded, kept: dict[tuple[str, str], Any], model: Any, tokenizer: Any, hparams: Any
) -> None:
    """Gives AlphaEdit and its relatives their own P, from memory, and an empty sum of earlier keys.

    By themselves they write P into the working folder and later load whatever lies there, for any model.
    They also size both matrices by the model's name, and know only a few names.
    """
    main = loaded.main
    if not hasattr(main, "P_loaded"):
        return
    if (key := (main.__name__, "P")) not in kept:
        kept[key] = torch.stack([main.get_project(model, tokenizer, i, hparams) for i in hparams.layers])
    main.P, main.cache_c = kept[key], torch.zeros_like(kept[key])  # [layers, MLP width, MLP width]
    main.P_loaded = main.cache_c_new = True
    hparams.P_loc = os.curdir  # must exist, and is never opened once P counts as loaded
