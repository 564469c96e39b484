"""The few file chores that the core and the plugins share."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any
from uuid import uuid4

import yaml
from platformdirs import user_cache_path
from yaml.constructor import ConstructorError

from editsuite.contracts.errors import EditSuiteError


def cache_dir() -> Path:
    return Path(os.environ.get("EDITSUITE_CACHE") or user_cache_path("editsuite")).expanduser()


def digest(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` on success, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


class YamlLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise ConstructorError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Traversable, loader: type[YamlLoader] = YamlLoader) -> dict[str, Any]:
    """A YAML or JSON file of `key: value` pairs."""
    try:
        content = yaml.load(path.read_bytes(), loader)
    except (OSError, yaml.YAMLError) as error:
        raise EditSuiteError(f"Cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise EditSuiteError(f"{path} must hold lines of `key: value`.")
    return {str(key): value for key, value in content.items()}
