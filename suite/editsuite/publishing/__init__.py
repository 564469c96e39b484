"""`editsuite.publish`: a task as a Hugging Face dataset."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet

from editsuite.catalog.card import CARD, SECTION, read_card
from editsuite.catalog.tasks import find_tasks, load_cases
from editsuite.contracts import EditSuiteError, Task, describe, replacing
from editsuite.publishing.card import DATA, card
from editsuite.publishing.table import table
from editsuite.runner.workload import Workload, load_workloads

FILES = (CARD, DATA)


def publish(
    task: str | Path,
    output_path: str | Path,
    *,
    license: str | None = None,
    credit: str | None = None,
    repo_id: str | None = None,
    public: bool = False,
    include_path: str | Path | None = None,
    data_dir: str | Path | None = None,
) -> Path:
    """Writes a dataset folder that `load_dataset` reads and that runs as a task, and returns its path.

    `license` and `credit` are for data of your own. Nothing is uploaded without a `repo_id`.
    """
    if public and repo_id is None:
        raise EditSuiteError("--public needs a --repo_id.")
    first, *others = find_tasks(str(task), include_path)
    if others:
        raise EditSuiteError(f"{str(task)!r} stands for {len(others) + 1} tasks; publish one at a time.")
    credited = _credited(first, Path(task), license, credit)
    folder = Path(output_path).expanduser()
    if folder.exists() and not (folder.is_dir() and _is_ours_or_empty(folder, first.task)):
        raise EditSuiteError(f"{folder} holds other files. Give a new or empty folder as --output_path.")

    [workload] = load_workloads([task], include_path=include_path, data_dir=data_dir)
    with TemporaryDirectory() as scratch:
        _write(Path(scratch), credited, workload)
        for name in FILES:  # the card first, by which a second try knows the folder
            with replacing(folder / name) as copy:
                shutil.copyfile(Path(scratch, name), copy)
    if repo_id is not None:
        _upload(folder, first.task, repo_id, public)
    return folder


def _credited(task: Task, given: Path, license: str | None, credit: str | None) -> Task:
    is_data = task.dataset_path == str(given.expanduser().absolute())
    for key, value in {"license": license, "credit": credit}.items():
        if value and (getattr(task, key) not in ("", value) or not is_data):
            raise EditSuiteError(f"--{key} is only for a data file of your own that states none.")
    task = task.model_copy(update={"license": license or task.license, "credit": credit or task.credit})
    if task.license.strip().lower() in ("", "unknown"):
        advice = (
            "If the data is yours, give --license" if is_data else "If it has one, a task file can give it"
        )
        raise EditSuiteError(
            f"The task {task.task!r} states no licence, so it cannot be published. {advice}, "
            f"as in `{'--license ' if is_data else 'license: '}cc-by-4.0`."
        )
    return task


def _is_card_of(path: Path, task: str) -> bool:
    section = read_card(path).get(SECTION)
    return isinstance(section, dict) and section.get("task") == task


def _is_ours_or_empty(folder: Path, task: str) -> bool:
    """Hidden files, such as those of a fresh clone, are no obstacle."""
    return _is_card_of(folder / CARD, task) or all(path.name.startswith(".") for path in folder.iterdir())


def _write(folder: Path, task: Task, workload: Workload) -> None:
    """Reads it back too, since a published number must come from the same cases."""
    rows = table(workload.cases)
    pyarrow.parquet.write_table(rows, folder / DATA)
    (folder / CARD).write_text(card(task, workload, rows.column_names), encoding="utf-8")
    problem = f"The task {task.task!r} would not read back as it is"
    try:
        cases = load_cases(find_tasks(str(folder / DATA))[0], None).cases
    except EditSuiteError as error:
        raise EditSuiteError(f"{problem}. {error}") from error
    for written, read in zip(workload.cases, cases, strict=True):
        if written != read:
            parts = [
                part
                for part in ("case_id", "requests", "probes", "labels")
                if vars(written)[part] != vars(read)[part]
            ]
            raise EditSuiteError(
                f"{problem}: the {' and '.join(parts)} of case {written.case_id} would differ."
            )


def _upload(folder: Path, task: str, repo_id: str, public: bool) -> None:
    from huggingface_hub import HfApi

    hub = HfApi()
    try:
        repo_id = hub.create_repo(repo_id, repo_type="dataset", private=not public, exist_ok=True).repo_id
        # `create_repo` leaves one that exists as it is.
        if not public and not hub.repo_info(repo_id, repo_type="dataset").private:
            raise EditSuiteError("it is public, and --public was not given")
        held = [
            name for name in hub.list_repo_files(repo_id, repo_type="dataset") if not name.startswith(".")
        ]
        if held and not (
            CARD in held and _is_card_of(Path(hub.hf_hub_download(repo_id, CARD, repo_type="dataset")), task)
        ):
            raise EditSuiteError("it holds other files")
        hub.upload_folder(
            repo_id=repo_id, repo_type="dataset", folder_path=folder, allow_patterns=list(FILES)
        )
    except Exception as error:
        raise EditSuiteError(
            f"Wrote {folder}, but cannot upload to {repo_id} ({describe(error)})."
        ) from error
