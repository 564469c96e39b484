"""A saved edit in a stock model: for a while, or for good in a new checkpoint."""

from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors import SafetensorError
from torch import nn

from editsuite.contracts import Bias, EditSuiteError
from editsuite.engine import ModelSource, SavedEdit
from editsuite.runner.arguments import Settings, settings
from editsuite.runner.grid import checked_output


def applied(
    edit: SavedEdit | str | Path, model: nn.Module, check_base: bool = True
) -> AbstractContextManager[None]:
    """`with applied(edit, model):` a transformers model holds the edit, and afterwards it is as it was.

    Raises `EditSuiteError` if the weights to change are not those that the edit was made for. To put one
    edit on top of another, or into a fine-tune, pass `check_base=False`.
    """
    return _opened(edit).applied(model, check_base)


def export(
    edit: SavedEdit | str | Path,
    output_path: str | Path,
    *,
    model: str | Path | None = None,
    model_args: Settings = None,
) -> Path:
    """Writes the base model with the edit in it, and its tokenizer. `model` says where the base is now."""
    saved, output = _opened(edit), checked_output(output_path, None).resolve()
    if output.exists() and any(output.iterdir()):
        raise EditSuiteError(f"{output} is not empty; choose another --output_path.")
    base = saved.origin.model
    args = {"dtype": base.dtype} if model else base.loading_args()
    source = ModelSource(str(model or base.name), args | settings("--model_args", model_args), "cpu")
    stock = source.stock_model()
    weights = dict(stock.named_parameters())
    for delta in saved.edit.deltas:
        if isinstance(delta, Bias) and f"{delta.module}.bias" not in weights:
            raise EditSuiteError(
                f"The edit adds a bias to {delta.module}, which a checkpoint has no place for."
            )

    output.parent.mkdir(parents=True, exist_ok=True)
    with saved.applied(stock), TemporaryDirectory(dir=output.parent, prefix=".partial-") as scratch:
        folder = Path(scratch, "model")
        try:
            stock.save_pretrained(folder)
        except SafetensorError as error:
            raise OSError(f"Cannot write {output}: {error}") from error
        source.tokenizer.stock.save_pretrained(folder)
        if output.exists():  # it may be the working folder, so it is filled and not replaced
            for file in folder.iterdir():
                file.replace(output / file.name)
        else:
            folder.replace(output)
    return output


def _opened(edit: SavedEdit | str | Path) -> SavedEdit:
    return edit if isinstance(edit, SavedEdit) else SavedEdit.load(edit)
