"""A saved edit in a stock model: for a while, or for good in a new checkpoint."""

from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors import SafetensorError
from transformers import PreTrainedModel

from editsuite.contracts import EditSuiteError
from editsuite.engine import ModelSource, SavedEdit
from editsuite.engine.loading import without_weights_bar
from editsuite.runner.arguments import Settings, settings
from editsuite.runner.grid import checked_output


def applied(
    edit: SavedEdit | str | Path, model: PreTrainedModel, check_base: bool = True
) -> AbstractContextManager[None]:
    """`with applied(edit, model):` a transformers model holds the edit, and afterwards it is as it was.

    Raises `EditSuiteError` if the weights are not those that the edit was made for. To put one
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
    saved.check_is_weights()
    _check_empty(output)
    source = _base(saved, model, model_args)
    stock = source.stock_model()
    own = stock.state_dict().keys()
    with saved.applied(stock):
        for added in stock.state_dict().keys() - own:  # transformers would drop it on loading
            raise EditSuiteError(f"The edit adds {added}, which this model's checkpoint has no place for.")
        output.parent.mkdir(parents=True, exist_ok=True)
        existed = output.exists()  # it may be the working folder or a mount, so it is filled and not replaced
        with TemporaryDirectory(dir=output if existed else output.parent, prefix=".partial-") as scratch:
            folder = Path(scratch, "model")
            try:
                with without_weights_bar():
                    stock.save_pretrained(folder)
            except SafetensorError as error:
                raise OSError(f"Cannot write {output}: {error}") from error
            source.tokenizer.stock.save_pretrained(folder)
            _check_empty(output, but=Path(scratch))
            if existed:
                for file in folder.iterdir():
                    file.replace(output / file.name)
            else:
                folder.replace(output)
    return output


def _opened(edit: SavedEdit | str | Path) -> SavedEdit:
    return edit if isinstance(edit, SavedEdit) else SavedEdit.load(edit)


def _check_empty(output: Path, but: Path | None = None) -> None:
    if output.exists() and any(path != but for path in output.iterdir()):
        raise EditSuiteError(f"{output} is not empty; choose another --output_path.")


def _base(saved: SavedEdit, model: str | Path | None, model_args: Settings) -> ModelSource:
    base, given = saved.origin.model, settings("--model_args", model_args)
    if model:
        return ModelSource(str(model), {"dtype": base.dtype} | given, "cpu")
    try:
        return ModelSource(base.name, base.loading_args() | given, "cpu")
    except EditSuiteError as error:
        raise EditSuiteError(
            f"{str(error).rstrip('.')}. If the edit's base model is elsewhere now, give --model."
        ) from error
