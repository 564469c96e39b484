"""What goes through Arrow. `datasets` takes a second to import, so each function does that."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from editsuite.contracts import EditSuiteError, Task, cache_dir, describe, digest, file_sha256
from editsuite_plugins.datasets.download import TIMEOUT_SECONDS, Unavailable
from editsuite_plugins.datasets.limits import FILE_BYTES, refuse_over
from editsuite_plugins.datasets.values import Doc, Row

# "cache" is what an earlier load left. The CSV builder retypes values, and that of tar files unpickles.
_BUILDERS = ("json", "parquet", "arrow", "cache")
_CHOOSE_FILES = ("data_dir", "data_files", "revision", "token", "storage_options", "cache_dir")


def read_parquet(path: Path, name: str) -> list[Row]:
    import pyarrow.parquet

    docs: list[Doc] = []
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
            declared = sum(chunk.total_uncompressed_size + 8 * chunk.num_values for chunk in chunks)
            refuse_over(FILE_BYTES, declared, "bytes when unpacked", name)
            # In batches, since the declared size counts a repeated text once.
            unpacked = 0
            for batch in file.iter_batches(batch_size=256):
                unpacked += batch.nbytes
                refuse_over(FILE_BYTES, unpacked, "bytes when unpacked", name)
                pandas_index = [key for key in batch.column_names if key.startswith("__index_level_")]
                docs += batch.drop_columns(pandas_index).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise EditSuiteError(f"{name} is not a Parquet file ({describe(error)}).") from error
    return _rows(docs, name)


def read_folder(folder: Path, task: Task) -> tuple[list[Row], dict[str, str]]:
    # No lasting cache: `datasets` would tell a changed file only by its time stamp.
    with TemporaryDirectory() as scratch:
        split = _load(str(folder.absolute()), task, cache_dir=scratch, keep_in_memory=True)
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    hashes = {name: file_sha256(folder / name) for name in names if not name.startswith(".")}
    source = {"path": str(folder.resolve()), "sha256": digest(hashes)}
    return _split_rows(split, folder.name), source | _part(task)


def read_hub(repository: str, task: Task) -> tuple[list[Row], dict[str, str]]:
    # A cache for each commit, since `datasets` offline takes whichever version it saw last.
    caches = cache_dir() / "datasets" / repository
    commit = str(task.dataset_kwargs.get("revision", "main"))
    if not any((caches / commit).rglob("*.arrow")):
        commit = _commit(repository, commit, task.dataset_kwargs.get("token"))
    split = _load(f"hf://datasets/{repository}", task, revision=commit, cache_dir=str(caches / commit))
    return _split_rows(split, repository), {"repository": repository, "revision": commit} | _part(task)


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

    settings = task.dataset_kwargs | settings
    files = {key: value for key, value in settings.items() if key in _CHOOSE_FILES}
    try:
        with _without_progress_bars():
            kind = datasets.load_dataset_builder(path, task.dataset_name, **files).name
            if kind in _BUILDERS:
                return datasets.load_dataset(path, task.dataset_name, split=task.test_split, **settings)
    except Exception as error:
        # The cause, since `datasets` wraps a parser's message in "An error occurred".
        raise Unavailable(f"Cannot read {path} ({describe(error.__cause__ or error)}).") from error
    if kind == "csv":
        raise EditSuiteError(
            f'{path} holds CSV files, in which `datasets` would retype "007" and "NA". '
            "Name one file, by its path or URL."
        )
    raise EditSuiteError(f"{path} holds {kind} files, and a dataset must be JSON, Parquet or Arrow.")


def _split_rows(split: Any, name: str) -> list[Row]:
    docs = split.to_list()
    for column, feature in split.features.items():
        if any(_was_parsed_again(feature, doc[column]) for doc in docs):
            raise EditSuiteError(
                f"The column {column!r} of {name} mixes types, so `datasets` would change texts such as "
                '"null". Name one file, by its path or URL.'
            )
    return _rows(docs, name)


def _was_parsed_again(feature: Any, value: Any) -> bool:
    """In a column of mixed types, `datasets` takes each text for JSON if it can be."""
    import datasets

    if isinstance(feature, datasets.Json):
        return not isinstance(value, dict | list | None)
    if isinstance(feature, dict) and value:
        return any(_was_parsed_again(own, value[key]) for key, own in feature.items())
    if isinstance(feature, datasets.List) and value:
        return any(_was_parsed_again(feature.feature, item) for item in value)
    return False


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
