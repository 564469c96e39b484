"""Reads options given as text, as on the command line, or as the Python values that the text stands for."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from editsuite.contracts import EditSuiteError
from editsuite.contracts.yaml_text import YamlLoader, parse_yaml

DEFAULT_MODEL = "openai-community/gpt2"

Names = str | PathLike[str] | Iterable[str | PathLike[str]]
Settings = str | Mapping[str, Any] | None


def names(option: str, given: Names) -> list[str]:
    """A comma list, each name once. A path that exists is taken whole, commas and all."""
    if isinstance(given, str | PathLike):
        given = [given] if fspath(given) and Path(given).exists() else fspath(given).split(",")
    found = list(dict.fromkeys(filter(None, (fspath(name).strip() for name in given))))
    if not found:
        raise EditSuiteError(f"{option} is empty.")
    return found


def seeds(given: int | str | Iterable[int]) -> list[int]:
    items = names("--seed", str(given) if isinstance(given, int | str) else map(str, given))
    if not all(item.isdecimal() and int(item) < 2**32 for item in items):
        raise EditSuiteError(f"--seed takes whole numbers from 0 to {2**32 - 1}, not {given!r}.")
    return list(dict.fromkeys(map(int, items)))


def settings(option: str, given: Settings) -> dict[str, Any]:
    """`a=1,b=[2,3],c=4,5` gives a: 1, b: [2, 3] and c: [4, 5]. Values are read as YAML."""
    if not isinstance(given, str):
        return dict(given or {})
    return {key: values[0] if len(values) == 1 else values for key, values in _pairs(option, given).items()}


def sweep(given: Settings) -> dict[str, list[Any]]:
    """`a=1,2,b=[3,4]` gives a two values and b one."""
    if isinstance(given, str):
        return _pairs("--sweep", given)
    return {key: list(v) if isinstance(v, list | tuple | range) else [v] for key, v in (given or {}).items()}


class _TextLoader(YamlLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012


def _pairs(option: str, given: str) -> dict[str, list[Any]]:
    found = {}
    for pair in re.split(r",(?=\s*\w+\s*=)", given.strip(", ")) if given.strip() else ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals and text):
            shown = "token ..." if re.match(r"\s*(token\b|hf_)", pair) else pair  # a log may be shared
            raise EditSuiteError(f"{option} takes key=value, not {shown!r}.")
        if key in found:
            raise EditSuiteError(f"{option} gives {key} twice.")
        loader = _TextLoader if key == "revision" else YamlLoader  # a commit's hash can be all digits
        found[key] = parse_yaml(f"[{text}]", f"the value of {key} in {option}", loader)
    return found
