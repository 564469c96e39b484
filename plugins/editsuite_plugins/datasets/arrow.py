"""What goes through Arrow. `datasets` takes a second to import, so each function does that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from editsuite.contracts import EditSuiteError, Task, cache_dir, describe, digest, file_sha256
from editsuite_plugins.datasets.download import TIMEOUT_SECONDS, Unavailable
from editsuite_plugins.datasets.values import Doc, Row


def read_parquet(path: Path, name: str) -> list[Row]:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(path).read()
    except pyarrow.ArrowException as error:
        raise EditSuiteError(f"{name} is not a Parquet file ({describe(error)}).") from error
    pandas_index = [column for column in table.column_names if column.startswith("__index_level_")]
    return _rows(table.drop_columns(pandas_index).to_pylist(), name)


def read_folder(folder: Path, task: Task) -> tuple[list[Row], dict[str, str]]:
    # No lasting cache: `datasets` would tell a changed file only by its time stamp.
    with TemporaryDirectory() as scratch:
        split = _load(str(folder.absolute()), task, cache_dir=scratch, keep_in_memory=True)
    if split.info.builder_name == "csv":
        raise EditSuiteError(
            f'{folder} holds CSV files, in which `datasets` would retype "007" and "NA". Name one file.'
        )
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    hashes = {name: file_sha256(folder / name) for name in names if not name.startswith(".")}
    source = {"path": str(folder.resolve()), "sha256": digest(hashes)}
    return _rows(split.to_list(), folder.name), source | _part(task)


def read_hub(repository: str, task: Task) -> tuple[list[Row], dict[str, str]]:
    # A cache for each commit, since `datasets` offline takes whichever version it saw last.
    caches = cache_dir() / "datasets" / repository
    commit = str(task.dataset_kwargs.get("revision", "main"))
    if not any((caches / commit).rglob("*.arrow")):
        commit = _commit(repository, commit, task.dataset_kwargs.get("token"))
    split = _load(f"hf://datasets/{repository}", task, revision=commit, cache_dir=str(caches / commit))
    return _rows(split.to_list(), repository), {"repository": repository, "revision": commit} | _part(task)


def process_docs(function: Callable[[Any], Any], docs: Sequence[Doc], task_name: str) -> list[Row]:
    """Calls a task's `process_docs`, which as in lm-eval takes and returns a `datasets.Dataset`."""
    import datasets

    # Not from_list, which keeps only the columns of the first record.
    columns = dict.fromkeys(key for doc in docs for key in doc)
    try:
        table = datasets.Dataset.from_dict({key: [doc.get(key) for doc in docs] for key in columns})
    except Exception as error:
        problem = f"process_docs needs one type in each column of {task_name!r}"
        raise EditSuiteError(f"{problem} ({describe(error)}).") from error
    try:
        with _without_progress_bars():
            processed = function(table)
    except Exception as error:
        raise EditSuiteError(f"The process_docs of {task_name!r} failed: {describe(error)}") from error
    if not isinstance(processed, datasets.Dataset):
        raise EditSuiteError(f"The process_docs of {task_name!r} must return a datasets.Dataset.")
    return _rows(processed.to_list(), f"{task_name} after process_docs")


def _commit(repository: str, revision: str, token: Any) -> str:
    """Asks the Hub once, where `load_dataset` would retry for half a minute."""
    from huggingface_hub import HfApi

    try:
        return str(
            HfApi(token=token).dataset_info(repository, revision=revision, timeout=TIMEOUT_SECONDS).sha
        )
    except Exception as error:
        raise Unavailable(
            f"Cannot get {repository} from the Hugging Face Hub ({describe(error)})."
        ) from error


def _load(path: str, task: Task, **settings: Any) -> Any:
    import datasets

    try:
        with _without_progress_bars():
            return datasets.load_dataset(
                path, task.dataset_name, split=task.test_split, **task.dataset_kwargs | settings
            )
    except Exception as error:
        # The cause, since `datasets` wraps a parser's message in "An error occurred".
        raise Unavailable(f"Cannot read {path} ({describe(error.__cause__ or error)}).") from error


def _part(task: Task) -> dict[str, str]:
    return {"split": task.test_split} | ({"name": task.dataset_name} if task.dataset_name else {})


def _rows(docs: Iterable[Doc], name: str) -> list[Row]:
    return [Row(f"{name}, record {number}", doc) for number, doc in enumerate(docs, 1)]


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    import datasets

    were_on = not datasets.are_progress_bars_disabled()
    if were_on:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if were_on:
            datasets.enable_progress_bars()
