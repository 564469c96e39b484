"""The settings that all editors of the MLP's layers share."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator

from editsuite.contracts import EditSuiteError, Hparams
from editsuite.engine.architecture import Architecture

listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
"""Lets `layers=4` stand for `layers=[4]`."""


def multiples(value: float, *factors: float) -> list[float]:
    """For `Hparams.candidates`: the value and these multiples of it, rounded, in order."""
    return sorted({value, *(float(f"{value * factor:.2g}") for factor in factors)})


def _ascending(layers: Any) -> Any:
    if list(layers) != sorted(set(layers)):
        raise ValueError("give each layer once, in ascending order")
    return layers


class LayerHparams(Hparams):
    layers: Annotated[list[int], listed, AfterValidator(_ascending)]

    # EasyEdit's files also say which model to load, where, and what its modules are called.
    unused: ClassVar[frozenset[str]] = frozenset(
        {
            "alg_name",
            "model_name",
            "device",
            "model_parallel",
            "fp16",
            "max_length",
            "stats_dir",
            "mom2_dtype",
        }
        | {"layer_module_tmp", "mlp_module_tmp", "attn_module_tmp", "ln_f_module", "lm_head_module"}
    )

    def check(self, architecture: Architecture) -> None:
        architecture.check_layers("layers", self.layers)


class MlpHparams(LayerHparams):
    rewrite_module_tmp: str | None = None
    """Found from the model. A file may name it, as long as it names the MLP's output projection."""

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        """As many layers, moved through the lower two thirds of the model."""
        top = max(2 * architecture.depth // 3, self.layers[-1] + 1)
        shifts = range(-self.layers[0], top - self.layers[-1])
        return super().candidates(architecture) | {"layers": [[x + s for x in self.layers] for s in shifts]}

    def check(self, architecture: Architecture) -> None:
        super().check(architecture)
        if not self.layers:
            raise EditSuiteError("layers: give at least one.")
        expected = architecture.mlp_output("{}")
        if self.rewrite_module_tmp and self.rewrite_module_tmp.removesuffix(".weight") != expected:
            raise EditSuiteError(
                f"rewrite_module_tmp is {self.rewrite_module_tmp!r}, but this editor changes {expected!r}. "
                "Is the file for another model?"
            )
