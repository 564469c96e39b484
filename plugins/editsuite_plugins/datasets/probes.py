"""Reads a group's probes from any of the shapes in which the benchmarks and spreadsheets hold them."""

from collections.abc import Iterator
from difflib import get_close_matches
from types import NoneType
from typing import Any

from editsuite.contracts import EditSuiteError, Probe, unknown
from editsuite_plugins.datasets.values import Cell, Doc, as_text, listed

_SEVERAL = (list, tuple, Cell, NoneType)
_PART_OF_KEY = {
    **{part: part for part in ("prompt", "answer", "aliases", "kind")},
    "ground_truth": "answer",
    "target": "answer",
    "New Question": "prompt",
    "New Answer": "answer",
}


def as_probes(group: str, value: Any, kind: str = "") -> Iterator[Probe | None]:
    """From a prompt, an object with a prompt, a list of these, or an object of kinds that each hold these.

    None stands for a probe whose answer is given but blank, as some of KnowEdit's are.
    """
    if isinstance(value, _SEVERAL):
        for item in listed(value):
            yield from as_probes(group, item, kind)
    elif not isinstance(value, dict):
        yield Probe(_as_prompt(value), kind=kind)
    elif value.keys() & _PART_OF_KEY.keys():
        yield from _answered(group, _parts(value), kind)
    elif all(isinstance(item, list | dict | None) for item in value.values()):
        for name, item in value.items():
            yield from as_probes(group, item, name)
    else:
        raise EditSuiteError(f"expected the key 'prompt', found {', '.join(map(repr, value))}")


def _parts(probe: Doc) -> Doc:
    answered = "answer" in map(_PART_OF_KEY.get, probe)  # if not, an unknown key may hold the answer
    for key in probe:
        if key not in _PART_OF_KEY and (
            not answered or get_close_matches(key.lower(), _PART_OF_KEY, cutoff=0.8)
        ):
            raise EditSuiteError(unknown("key", key, _PART_OF_KEY))
    return {_PART_OF_KEY[key]: v for key, v in probe.items() if key in _PART_OF_KEY and v is not None}


def _answered(group: str, parts: Doc, kind: str) -> Iterator[Probe | None]:
    prompts, answer, aliases = listed(parts.get("prompt")), parts.get("answer"), _texts(parts.get("aliases"))
    if not prompts and _texts(answer):
        raise EditSuiteError("there is an answer without a prompt")
    answers = [answer] * len(prompts)
    if len(prompts) > 1 and isinstance(answer, list | tuple | Cell):
        # Multi-hop questions are wordings of one question, so they can share a cell's one answer.
        if len(own := listed(answer)) == len(prompts) and not aliases:
            answers = own
        elif len(own) > 1 or group != "multi_hop":
            cause = "aliases need a prompt to themselves" if aliases else "each prompt needs its own"
            raise EditSuiteError(f"there are {len(prompts)} prompts and {len(own)} answer(s), and {cause}")
    kind = as_text(parts.get("kind", kind))
    for prompt, given in zip(prompts, answers, strict=True):
        first, *others = _texts(given) or [""]
        if given is not None and not first:
            yield None
        else:
            names = tuple(name for name in dict.fromkeys(others + aliases) if name and name != first)
            yield Probe(_as_prompt(prompt), first, names, kind)


def _texts(value: Any) -> list[str]:
    """KnowEdit lists every right answer, each with its aliases. The very first is the one to score."""
    if isinstance(value, _SEVERAL):
        return [text for item in listed(value) for text in _texts(item)]
    return [as_text(value).strip()]


def _as_prompt(value: Any) -> str:
    if not (prompt := as_text(value)).strip():
        raise EditSuiteError("a prompt is empty")
    return prompt.rstrip(" ")
