"""Writes the `doc_to_*` rules of a task that gives none, from the names of its records' columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from operator import methodcaller
from typing import Any

from editsuite.contracts import EditSuiteError, Task
from editsuite_plugins.datasets.headings import Meaning, meanings
from editsuite_plugins.datasets.limits import COLUMNS, refuse_over
from editsuite_plugins.datasets.rules import Reader
from editsuite_plugins.datasets.values import Cell, Doc, as_records, listed

_RULE_OF_FIELD = {
    "prompt": "doc_to_text",
    "subject": "doc_to_subject",
    "target_true": "doc_to_target",
    "target_new": "doc_to_target_new",
}
# The benchmarks have one text in these, with line breaks and bars of its own.
_NEVER_SPLIT = {"rephrase", "rephrase_prompt", "loc", "loc_ans"}


def with_rules(task: Task, docs: Sequence[Doc]) -> tuple[Task, dict[str, str]]:
    """The task with the rules that it lacks, and an account of how the columns were understood."""
    headings = _headings(docs)
    # Every column is looked up in every record.
    refuse_over(COLUMNS, len(headings), "columns", f"The data of {task.task!r}")
    found = meanings(headings)
    fields = _fields(found)
    nested = {key for doc in docs for key, value in doc.items() if isinstance(value, list | dict)}
    unread = [heading for heading in headings if heading not in found and heading in nested]
    rules: dict[str, Any] = {
        "doc_to_id": _column(fields["case_id"]) if "case_id" in fields else None,
        "doc_to_probes": _probe_rules(found),
        "doc_to_labels": {name: _column(name) for name in headings if name not in (*found, *unread)},
    }
    if holder := fields.get("requests"):
        unread += [fields[field] for field in _RULE_OF_FIELD if field in fields]
        requests = [
            request for doc in docs for request in listed(doc.get(holder)) if isinstance(request, dict)
        ]
        rules |= _request_rules(task, _headings(requests), f"{holder}.") | {
            "doc_to_requests": _column(holder)
        }
        rules["doc_to_labels"] = _benchmark_labels(holder) | rules["doc_to_labels"]
    else:
        rules |= _request_rules(task, headings)

    read = {heading: meaning for heading, meaning in found.items() if meaning.field and heading not in unread}
    account = {
        "columns": ", ".join(_described(heading, meaning) for heading, meaning in read.items()),
        "unread": ", ".join(unread),
    }
    return task.model_copy(update={k: v for k, v in rules.items() if k not in task.model_fields_set}), account


def has_no_edit(doc: Doc) -> bool:
    """zsRE has records with an empty `alt`, which EasyEdit passes over too."""
    return "src" in doc and "prompt" not in doc and doc.get("alt") == ""


def _headings(docs: Iterable[Doc]) -> list[str]:
    return list(dict.fromkeys(key for doc in docs for key in doc))


def _column(heading: str) -> Reader:
    return Reader(heading, methodcaller("get", heading))


def _described(heading: str, meaning: Meaning) -> str:
    name = meaning.field if meaning.part in ("", "prompt") else f"{meaning.field}_{meaning.part}"
    return heading if heading.startswith(name) else f"{heading} (as {name})"


def _fields(found: Mapping[str, Meaning]) -> dict[str, str]:
    """The heading of each field that is not a probe."""
    fields: dict[str, str] = {}
    for heading, (field, part, _) in found.items():
        if field and not part and fields.setdefault(field, heading) != heading:
            raise EditSuiteError(f"The columns {fields[field]!r} and {heading!r} both give the {field}.")
    return fields


def _request_rules(task: Task, headings: Sequence[str], prefix: str = "") -> dict[str, Reader]:
    fields = _fields(meanings(headings))
    for field in ("prompt", "target_new"):
        if field not in fields and getattr(task, _RULE_OF_FIELD[field]) is None:
            raise EditSuiteError(
                f"There is no column {prefix + field!r} among {', '.join(map(repr, headings))}. "
                f"Rename one, or give {_RULE_OF_FIELD[field]} in a task file."
            )
    return {
        rule: Reader(prefix + fields[field], partial(_request_value, fields[field], field))
        for field, rule in _RULE_OF_FIELD.items()
        if field in fields
    }


def _request_value(heading: str, field: str, doc: Doc) -> Any:
    value = doc.get(heading)
    if field == "target_true":  # of several true answers, the benchmarks score the first
        if isinstance(value, Cell):
            value = value.whole()
        while isinstance(value, list):
            value = value[0] if value else None
    return value["str"] if isinstance(value, dict) and "str" in value else value


def _benchmark_labels(holder: str) -> dict[str, Reader]:
    def relation(doc: Doc) -> Any:
        request = given.whole() if isinstance(given := doc.get(holder), Cell) else given
        return request.get("relation_id") if isinstance(request, dict) else None

    def hops(doc: Doc) -> int | None:
        return len(listed(doc.get("single_hops"))) or None

    def edits(doc: Doc) -> int | None:
        return len(as_records(doc[holder])) if hops(doc) else None

    return {read.__name__: Reader(read.__name__, read) for read in (relation, hops, edits)}


def _probe_rules(found: Mapping[str, Meaning]) -> dict[str, Reader]:
    sets: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for heading, (group, part, number) in found.items():
        if part:
            sets[group, number][part].append(heading)
    groups: dict[str, list[dict[str, str]]] = defaultdict(list)
    for (group, _), parts in sets.items():
        prompts = parts.pop("prompt", [])
        others = [heading for headings in parts.values() for heading in headings]
        if others and (len(prompts) != 1 or len(others) > len(parts)):
            raise EditSuiteError(f"The column {others[-1]!r} needs one column of {group} prompts to itself.")
        groups[group] += [{"prompt": p} | {part: one for part, [one] in parts.items()} for p in prompts]
    return {
        group: Reader(", ".join(parts["prompt"] for parts in columns), partial(_probes, group, columns))
        for group, columns in groups.items()
    }


def _probes(group: str, columns: Sequence[Mapping[str, str]], doc: Doc) -> list[Any]:
    def read(part: str, heading: str) -> Any:
        value = doc.get(heading)
        single = heading in _NEVER_SPLIT or group == "text" or (part == "prompt" and heading[-1].isdigit())
        if single and isinstance(value, Cell):
            return value.whole()
        return None if value == "" else value

    probes = ({part: read(part, heading) for part, heading in parts.items()} for parts in columns)
    return [probe["prompt"] if len(probe) == 1 else probe for probe in probes]
