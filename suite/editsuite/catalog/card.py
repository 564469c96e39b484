"""Reads a dataset folder's card: the YAML at the top of its README."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from editsuite.contracts import EditSuiteError, describe, read_yaml
from editsuite.contracts.yaml_text import parse_yaml

CARD = "README.md"
SECTION = "editsuite"
SECTION_KEYS = ("task", "credit", "metric_list", "analyzer_list", "metadata")
"""What a card may say about its task. It is data from anyone, so it names no other source and no code."""

_SECOND_CARD = ".huggingface.yaml"  # which `datasets` lays over the first
_MAX_BYTES = 10_000_000
# As loose as huggingface_hub's pattern, so that no YAML reaches it unread.
_TOP = re.compile(r"(\s*---\n.*?)\n---[ \t]*(\n|\Z)", re.DOTALL)
_ELSEWHERE = re.compile(r"://|::|^[/\\~]|^\w:|(^|[/\\])\.\.([/\\]|$)")


def read_card(path: Path) -> dict[str, Any]:
    """Empty where there is no such file, or no YAML in it."""
    if not path.is_file():
        return {}
    if path.stat().st_size > _MAX_BYTES:
        raise EditSuiteError(f"Cannot read {path}: it has more than {_MAX_BYTES:,} bytes.")
    try:
        top = _TOP.match(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise EditSuiteError(f"Cannot read {path}: {describe(error)}") from error
    card = parse_yaml(top[1], str(path)) if top else None
    return card if isinstance(card, dict) else {}


def check_cards(folder: Path) -> None:
    """Goes before `datasets`, which reads them without limits and fetches whatever files they name."""
    cards = {folder / CARD: read_card(folder / CARD)}
    if (second := folder / _SECOND_CARD).is_file() and second.stat().st_size:
        cards[second] = read_yaml(second)
    for path, card in cards.items():
        if any(map(_ELSEWHERE.search, _locations(card.get("configs")))):
            raise EditSuiteError(f"{path} names data outside its folder, which only a task file may do.")


def _locations(value: Any) -> Iterator[str]:
    match value:
        case str():
            yield value
        case list():
            for item in value:
                yield from _locations(item)
        case dict():
            yield from _locations([value.get(key) for key in ("data_dir", "data_files", "path")])


def card_settings(folder: Path) -> dict[str, Any]:
    """The keys of a task file that the folder's card gives."""
    card = read_card(folder / CARD)
    section = card[SECTION] if isinstance(card.get(SECTION), dict) else {}
    licence = card.get("license") or ""
    settings = {"license": ", ".join(map(str, licence)) if isinstance(licence, list) else licence}
    return settings | {key: section[key] for key in SECTION_KEYS if key in section}
