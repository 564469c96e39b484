"""Finds a task's records: in `--data_dir`, or wherever `dataset_path` points."""

import re
from collections.abc import Sequence
from importlib.resources import as_file, files
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from editsuite.contracts import EditSuiteError, Task, file_sha256
from editsuite_plugins.datasets.arrow import read_folder, read_hub
from editsuite_plugins.datasets.credentials import public_url, without_secrets
from editsuite_plugins.datasets.download import Unavailable, download
from editsuite_plugins.datasets.files import SUFFIXES, read_file
from editsuite_plugins.datasets.values import BadRow, Row

Source = tuple[Sequence[Row | BadRow], dict[str, str]]
"""The records, and where they came from."""

_BUILDERS = ("json", "csv", "parquet")
_HUB_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def read_source(task: Task, data_dir: Path | None) -> Source:
    if task.data_dir_file and data_dir:
        if not data_dir.is_dir():
            raise EditSuiteError(f"--data_dir {data_dir} is not a folder.")
        if (data_dir / task.data_dir_file).exists():
            return _read_file(data_dir / task.data_dir_file, task, pin=None)
    try:
        return _read_dataset_path(task)
    except EditSuiteError as error:
        message = without_secrets(str(error), task)
        if isinstance(error, Unavailable) and task.data_dir_file:
            message += f" Put {task.data_dir_file} in {data_dir or 'a folder'} and give that as --data_dir."
        raise EditSuiteError(message) from None  # a traceback would show the causes as they are


def _read_dataset_path(task: Task) -> Source:
    location = _location(task)
    url = _as_url(location, task)
    if url.scheme in ("http", "https"):
        _refuse_dataset_settings(task, url.path)
        if task.sha256 is None:
            raise EditSuiteError(f"The task {task.task!r} downloads a file, so it needs that file's sha256.")
        rows = list(read_file(download(location, task.sha256), Path(url.path).name, task))
        return rows, {"url": public_url(location), "sha256": task.sha256}
    if url.scheme == "package":
        with as_file(files(url.netloc) / url.path.lstrip("/")) as path:
            rows_on_disk, source = _read_path(path, task)
        return rows_on_disk, source | {"path": location}
    path = task.folder / Path(location).expanduser()
    if _HUB_REPOSITORY.fullmatch(location) and not path.exists() and path.suffix.lower() not in SUFFIXES:
        _refuse_sha256(task)
        return read_hub(location, task)
    return _read_path(path, task)


def _as_url(location: str, task: Task) -> SplitResult:
    """Its messages quote nothing, since in a malformed URL there is no telling which part is secret."""
    try:
        url = urlsplit(location)
        _ = url.port  # raises where a password holds a slash
    except ValueError:
        problem = "is not valid; a port is a number, and special characters need percent-encoding"
        raise EditSuiteError(f"The URL of the task {task.task!r} {problem}.") from None
    if "://" in location and url.scheme not in ("http", "https", "package"):
        raise EditSuiteError(f"The URL of the task {task.task!r} must start with https:// or http://.")
    return url


def _location(task: Task) -> str:
    if task.dataset_path is None:
        raise EditSuiteError(f"The task {task.task!r} needs a dataset_path.")
    if task.dataset_path not in _BUILDERS:
        return task.dataset_path
    # lm-eval's way to name a file.
    data_files = task.dataset_kwargs.get("data_files")
    match data_files.get(task.test_split) if isinstance(data_files, dict) else data_files:
        case str(file) | [str(file)] if len(task.dataset_kwargs) == 1:
            return file
    raise EditSuiteError(
        f"With `dataset_path: {task.dataset_path}`, dataset_kwargs must hold only data_files, "
        f"with one file for the split {task.test_split!r}."
    )


def _read_path(path: Path, task: Task) -> Source:
    if path.is_dir():
        _refuse_sha256(task)
        return read_folder(path, task)
    if not path.exists():
        raise Unavailable(f"The task {task.task!r} reads {path}, which does not exist.")
    _refuse_dataset_settings(task, path.name)
    return _read_file(path, task, task.sha256)


def _read_file(path: Path, task: Task, pin: str | None) -> Source:
    sha256 = file_sha256(path)
    if pin not in (None, sha256):
        raise EditSuiteError(f"{path} has the sha256 {sha256}, not the task's {pin}.")
    return list(read_file(path, path.name, task)), {"path": str(path.resolve()), "sha256": sha256}


def _refuse_dataset_settings(task: Task, file: str) -> None:
    if task.dataset_path in _BUILDERS:
        return
    has_sheets = file.lower().endswith(".xlsx")
    if (task.dataset_name and not has_sheets) or task.dataset_kwargs or task.test_split != "test":
        raise EditSuiteError(
            f"The task {task.task!r} reads one file, which has no dataset_name, dataset_kwargs or splits."
        )


def _refuse_sha256(task: Task) -> None:
    if task.sha256:
        raise EditSuiteError(
            f"The task {task.task!r} reads a dataset, and sha256 can only pin a single file."
        )
