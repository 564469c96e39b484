"""Reads one task file, with those that it includes."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.resources import files
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import yaml
from pydantic import ValidationError

from editsuite.contracts import EditSuiteError, Task, describe, digest, explain, read_yaml
from editsuite.contracts.task import TaskMetadata
from editsuite.contracts.yaml_text import YamlLoader

BUILT_IN = Path(str(files("editsuite.tasks")))
SUFFIXES = (".yaml", ".yml")
MAX_INCLUDES = 100

_KEYS = ("include", *Task.model_fields, *(f"metadata.{key}" for key in TaskMetadata.model_fields))
_SOURCE_KEYS = {"dataset_path", "dataset_name", "dataset_kwargs", "test_split"}


def read_settings(path: Path, *, import_functions: bool) -> dict[str, Any]:
    """The file's keys, over those that it includes, over the defaults."""
    return with_defaults(_read(path, import_functions, includers=(), included=[]))


def with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """A task that lists its metrics gets no others."""
    return _defaults() | ({"metrics_by_probes": {}} if "metric_list" in settings else {}) | settings


def to_task(settings: dict[str, Any], path: Path) -> Task:
    try:
        return Task.model_validate(settings)
    except ValidationError as error:
        # These may hold credentials, which `explain` and the error itself would quote.
        for problem in error.errors():
            if (key := problem["loc"][0]) in ("dataset_path", "dataset_kwargs"):
                raise EditSuiteError(f"{path}: {key}: {problem['msg']}.") from None
        raise EditSuiteError(f"{path}: {explain(error, _KEYS)}") from None


@cache
def _defaults() -> dict[str, Any]:
    return read_yaml(BUILT_IN / "_defaults.yaml")


def _read(
    path: Path, import_functions: bool, includers: tuple[Path, ...], included: list[Path]
) -> dict[str, Any]:
    if path.resolve() in includers:
        raise EditSuiteError(f"{path} includes itself.")
    if len(included) > MAX_INCLUDES:
        raise EditSuiteError(f"{includers[0]} includes more than {MAX_INCLUDES} files, counting repeats.")
    own = read_yaml(path, _loader(path.parent, import_functions))
    include = own.pop("include", [])
    inherited: dict[str, Any] = {}
    for name in map(str, include if isinstance(include, list) else [include]):
        built_in = BUILT_IN / f"{name}.yaml"
        base = built_in if built_in.is_file() else path.parent / name
        included.append(base)
        inherited = _over(inherited, _read(base, import_functions, (*includers, path.resolve()), included))
    inherited.pop("task", None)  # or a changed task would report under the original's name
    kwargs = own.get("dataset_kwargs")
    if own.keys() & {"folder", "dataset_path"} or (isinstance(kwargs, dict) and "data_files" in kwargs):
        own["folder"] = path.parent.absolute() / str(own.get("folder", ""))
    return _over(inherited, own)


def _over(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    # A pin, a stand-in file and a licence describe one source, so they do not carry over to another.
    stale = ("sha256", "data_dir_file", "license", "credit") if _SOURCE_KEYS & own.keys() else ()
    return {key: value for key, value in base.items() if key not in stale} | own


def _loader(folder: Path, import_functions: bool) -> type[YamlLoader]:
    class Loader(YamlLoader):
        """A class for each folder, since PyYAML keeps constructors on the class."""

    def construct_function(loader: Loader, node: yaml.ScalarNode) -> Callable[[Any], Any]:
        function = _Function(construct_text(loader, node), folder)
        return function.load() if import_functions else function

    def construct_text(loader: Loader, node: yaml.ScalarNode) -> str:
        return loader.construct_scalar(node)

    Loader.add_constructor("!function", construct_function)
    for kind in ("float", "timestamp"):  # `version: 1.10` is not 1.1
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", construct_text)
    return Loader


@dataclass(frozen=True)
class _Function:
    """`!function module.name`, not yet imported. The module is a file in `folder`, or an installed one."""

    name: str
    folder: Path

    def __call__(self, argument: Any) -> Any:
        return self.load()(argument)

    def load(self) -> Any:
        module, _, attribute = self.name.rpartition(".")
        if not module:
            raise EditSuiteError(f"Write `!function {self.name}` as `!function module.{self.name}`.")
        file = self.folder / f"{module.replace('.', '/')}.py"
        try:
            return getattr(_import_file(file) if file.is_file() else import_module(module), attribute)
        except Exception as error:
            raise EditSuiteError(f"Cannot load {self.name} from {self.folder}: {describe(error)}") from error


def _import_file(file: Path) -> ModuleType:
    # Named by its path, since every folder of tasks has a utils.py.
    spec = spec_from_file_location(f"task_functions_{digest(str(file.resolve()))[:12]}", file)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
