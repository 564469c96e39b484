"""The column names that need no `doc_to_*` rule, and what each one means."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import NamedTuple

from editsuite.contracts import EditSuiteError

LABEL_PREFIX = "label_"

# A meaning is a field of the case, or "group.part" for probes; an empty one is a column of no use here.
_FIELDS = {
    **{name: name for name in ("case_id", "subject", "prompt", "target_new", "target_true")},
    "requested_rewrite": "requests",
    "new_target": "target_new",
    **dict.fromkeys(("true_target", "target_old", "ground_truth"), "target_true"),
}
_GROUPS = {
    **{name: name for name in ("paraphrase", "neighborhood", "locality", "portability", "multi_hop")},
    "rephrase": "paraphrase",
    "neighbor": "neighborhood",
}
_PARTS = {
    **dict.fromkeys(("", "_prompts", "_question"), "prompt"),
    **dict.fromkeys(("_answer", "_ground_truth"), "answer"),
    **dict.fromkeys(("_aliases", "_alias"), "aliases"),
    "_kind": "kind",
}
_PROBES = {
    **{name + end: f"{group}.{part}" for name, group in _GROUPS.items() for end, part in _PARTS.items()},
    # Not the bare words, which are likely labels.
    "generation_prompts": "generation.prompt",
    "text_prompts": "text.prompt",
}
# Words as common as `loc` and `text` count only beside a benchmark's telltale column.
_BENCHMARKS = {
    "src": {  # zsRE
        "src": "prompt",
        "alt": "target_new",
        "answers": "target_true",
        "loc": "locality.prompt",
        "loc_ans": "locality.answer",
        **dict.fromkeys(("pred", "cond"), ""),
    },
    "requested_rewrite": {  # CounterFact and MQuAKE
        "questions": "multi_hop.prompt",
        "new_answer": "multi_hop.answer",
        "new_answer_alias": "multi_hop.aliases",
        **dict.fromkeys(("pararel_idx", "attribute_prompts", "orig", "single_hops", "new_single_hops"), ""),
        **dict.fromkeys(("answer", "answer_alias", "answer_extended"), ""),
    },
    "concept": {"concept": "subject", "text": "prompt", "labels": "target_new"},  # KnowEdit's WikiBio
}
_LIKE_TARGET_TRUE = ("target", "answer", "true_answer", "correct_answer", "old_target", "original_target")

KNOWN = (*_FIELDS, *_PROBES, *_BENCHMARKS["src"])
"""What tells a table's header from the title above it."""


class Meaning(NamedTuple):
    field: str
    part: str = ""
    number: str = ""
    """Pairs `locality_prompt_2` with `locality_answer_2`."""


def bare(heading: str) -> str:
    """The same for "Target New", "targetNew" and "target_new"."""
    return re.sub(r"[\W_]", "", heading.casefold())


def snake_case(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.lower())


def is_probe(heading: str) -> bool:
    return _stem(heading) in map(_stem, _PROBES)


def meanings(headings: Collection[str]) -> dict[str, Meaning]:
    """Of the headings that have one. The rest are labels, unless one looks like a slip of the hand."""
    present = set(map(bare, headings))
    names = _FIELDS | _PROBES | ({} if "caseid" in present else {"id": "case_id"})
    for telltale, own_names in _BENCHMARKS.items():
        if bare(telltale) in present and "prompt" not in present:
            names |= own_names
    known = {_stem(name): meaning for name, meaning in names.items()}
    found = {}
    for heading in headings:
        meaning, number = known.get(_stem(heading)), re.sub(r"\D", "", heading)
        if meaning is not None and ("." in meaning or not number):
            field, _, part = meaning.partition(".")
            found[heading] = Meaning(field, part, number)
    slips = [
        f"The column {heading!r} looks like {name!r}. "
        f"Correct it, or call it {LABEL_PREFIX + heading!r} if it is a label."
        for heading in headings
        if heading not in found and (name := _resembled(heading, found))
    ]
    if slips:
        raise EditSuiteError(" ".join(slips))
    return found


def _stem(heading: str) -> str:
    return re.sub(r"\d", "", bare(heading)).replace("neighbour", "neighbor").removesuffix("s")


_NAME_OF_STEM = {_stem(name): name for name in _FIELDS | _PROBES}


def _resembled(heading: str, found: Mapping[str, Meaning]) -> str | None:
    stem, fields = _stem(heading), {meaning.field for meaning in found.values()}
    if heading.lower().startswith(LABEL_PREFIX):
        return None
    if any(re.match(rf"{field}_[^\W\d]", snake_case(heading)) for field in fields & _FIELDS.keys()):
        return None  # `subject_id` beside `subject`
    if not fields & {"target_true", "requests"} and stem in map(_stem, _LIKE_TARGET_TRUE):
        return "target_true" if "target_new" in fields else "target_new"
    if group := next((name for name in _GROUPS if stem.startswith(_stem(name))), None):
        return group
    close = get_close_matches(stem, _NAME_OF_STEM, n=1, cutoff=0.8)
    return _NAME_OF_STEM[close[0]] if close and abs(len(close[0]) - len(stem)) <= 2 else None
