"""Reads a dataset folder's card: the YAML at the top of its README."""

import re
from pathlib import Path
from typing import Any

import yaml

from editsuite.contracts import EditSuiteError, describe

CARD = "README.md"
SECTION = "editsuite"
SECTION_KEYS = ("task", "credit", "metric_list", "analyzer_list", "metadata")
"""What a card may say about its task. It is data from anyone, so it names no other source and no code."""


def read_card(path: Path) -> dict[str, Any]:
    """Empty where there is no such file, or no YAML in it."""
    if not path.is_file():
        return {}
    try:
        top = re.match(r"---\n(.*?)\n---(\n|\Z)", path.read_text(encoding="utf-8-sig"), re.DOTALL)
        card = yaml.safe_load(top[1]) if top else None
    except (UnicodeDecodeError, yaml.YAMLError) as error:
        raise EditSuiteError(f"Cannot read {path}: {describe(error)}") from error
    return card if isinstance(card, dict) else {}


def card_settings(folder: Path) -> dict[str, Any]:
    """The keys of a task file that the folder's card gives."""
    card = read_card(folder / CARD)
    section = card[SECTION] if isinstance(card.get(SECTION), dict) else {}
    licence = card.get("license") or ""
    settings = {"license": ", ".join(map(str, licence)) if isinstance(licence, list) else licence}
    return settings | {key: section[key] for key in SECTION_KEYS if key in section}
