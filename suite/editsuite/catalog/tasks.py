"""Finds tasks by name, tag or path, and loads their cases."""

from dataclasses import dataclass, replace
from pathlib import Path

from editsuite import registry
from editsuite.catalog.card import card_settings, check_cards
from editsuite.catalog.task_file import BUILT_IN, SUFFIXES, read_settings, to_task, with_defaults
from editsuite.contracts import Dataset, EditSuiteError, Loaded, Task, describe, unknown


@dataclass(frozen=True)
class TaskEntry:
    """A task file as listed. Where it is broken, `error` says why."""

    name: str
    path: Path
    tags: tuple[str, ...] = ()
    version: str = ""
    summary: str = ""
    error: str | None = None

    def load(self) -> Task:
        if self.error:
            raise EditSuiteError(f"The task {self.name!r} cannot be used: {self.error}")
        return _read_task(self.path)


def list_tasks(include_path: str | Path | None = None) -> list[TaskEntry]:
    """The built-in tasks and those under `include_path`, by name. Runs none of their code."""
    folders = [BUILT_IN]
    if include_path is not None:
        folders.append(Path(include_path).expanduser())
        if not folders[-1].is_dir():
            raise EditSuiteError(f"--include_path {include_path} is not a folder.")
    paths = {path.resolve(): path for folder in folders for path in _task_files(folder)}
    entries = [_entry(path) for path in paths.values()]
    return sorted((_mark_clash(entry, entries) for entry in entries), key=lambda entry: entry.name)


def find_tasks(spec: str, include_path: str | Path | None = None) -> list[Task]:
    """The tasks that `spec` stands for: a name, a tag, or the path of a task file or of data."""
    entries = list_tasks(include_path)
    if found := [e for e in entries if spec == e.name] or [e for e in entries if spec in e.tags]:
        return [entry.load() for entry in found]
    path = Path(spec).expanduser()
    if path.exists():
        return [_read_task(path) if path.suffix.lower() in SUFFIXES else _task_for_data(path)]
    if path.suffix or len(path.parts) > 1:
        raise EditSuiteError(f"There is no task or file {spec!r}.")
    raise EditSuiteError(unknown("task", spec, {name for e in entries for name in (e.name, *e.tags)}))


def load_cases(task: Task, data_dir: Path | None) -> Loaded:
    """All of the task's cases: at least one, each with an id of its own."""
    folder = task.folder / Path(task.dataset_path or "").expanduser()
    if task.dataset_path and "://" not in task.dataset_path and folder.is_dir():
        check_cards(folder)
    dataset: Dataset = registry.find("dataset", task.dataset).load()()
    loaded = dataset.load(task, data_dir)
    task.refuse_bad_records(loaded.cases)
    if not loaded.cases:
        raise EditSuiteError(f"The task {task.task!r} has no cases.")
    return loaded


def _read_task(path: Path) -> Task:
    return to_task(read_settings(path, import_functions=True), path)


def _task_files(folder: Path) -> list[Path]:
    """Names that start with `_` are for `include`; those with a dot are hidden copies."""
    return [
        path
        for path in sorted(folder.rglob("[!_]*"))
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]


def _entry(path: Path) -> TaskEntry:
    entry = TaskEntry(path.stem, path)
    try:
        settings = read_settings(path, import_functions=False)
        # Taken before validation, so that a tag never runs without its broken member unnoticed.
        tag = settings.get("tag", [])
        tags = tuple(map(str, tag if isinstance(tag, list) else [tag]))
        entry = TaskEntry(str(settings.get("task") or path.stem), path, tags)
        metadata = to_task(settings, path).metadata
    except Exception as error:
        return replace(entry, error=describe(error))
    return replace(entry, version=metadata.version, summary=metadata.description)


def _mark_clash(entry: TaskEntry, entries: list[TaskEntry]) -> TaskEntry:
    paths = [str(other.path) for other in entries if other.name == entry.name]
    if len(paths) == 1 or entry.error:
        return entry
    return replace(entry, error=f"{' and '.join(paths)} both define this name; rename one.")


def _task_for_data(path: Path) -> Task:
    """That of the first plugin that claims the data, or else the default dataset's."""
    for plugin in registry.installed("dataset"):
        try:
            dataset: type[Dataset] = plugin.load()
        except EditSuiteError:  # a broken plugin stops no other
            continue
        if path.is_file() and (task := dataset.task_for(path)):
            return task.model_copy(update={"dataset": task.dataset or plugin.name})
    settings = {"task": path.resolve().name} | card_settings(path) if path.is_dir() else {"task": path.stem}
    return to_task(with_defaults(settings | {"dataset_path": str(path.absolute())}), path)
