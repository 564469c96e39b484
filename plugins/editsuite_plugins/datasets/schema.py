"""Turns a record into a case, by a task's `doc_to_*` rules."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from functools import partial
from typing import Any

from editsuite.contracts import Case, EditSuiteError, Probe, Request, Task, unknown, whole_words
from editsuite_plugins.datasets.probes import as_probes
from editsuite_plugins.datasets.rules import Rule
from editsuite_plugins.datasets.values import Doc, Row, as_records, as_text

GROUPS = ("paraphrase", "neighborhood", "locality", "portability", "multi_hop", "generation", "text")


class Schema:
    def __init__(self, task: Task) -> None:
        if task.doc_to_text is None or task.doc_to_target_new is None:
            raise EditSuiteError(f"The task {task.task!r} needs both doc_to_text and doc_to_target_new.")
        for group in task.doc_to_probes:
            if group not in GROUPS:
                raise EditSuiteError(f"doc_to_probes: {unknown('group', group, GROUPS)}")
        self.case_id = Rule("doc_to_id", task.doc_to_id)
        self.requests = Rule("doc_to_requests", task.doc_to_requests or (lambda doc: doc))
        self.prompt = Rule("doc_to_text", task.doc_to_text)
        self.subject = Rule("doc_to_subject", task.doc_to_subject)
        self.target_true = Rule("doc_to_target", task.doc_to_target)
        self.target_new = Rule("doc_to_target_new", task.doc_to_target_new)
        self.probes = {key: Rule(f"doc_to_probes.{key}", spec) for key, spec in task.doc_to_probes.items()}
        self.labels = {key: Rule(f"doc_to_labels.{key}", spec) for key, spec in task.doc_to_labels.items()}
        self.left_out: Counter[str] = Counter()

    def refuse_unknown_columns(self, docs: Sequence[Doc]) -> None:
        for rule in (self.case_id, self.requests, *self.probes.values(), *self.labels.values()):
            rule.refuse_unknown_column(docs)
        requests = list(self._readable_requests(docs))
        for rule in (self.prompt, self.subject, self.target_true, self.target_new):
            rule.refuse_unknown_column(requests)

    def case(self, row: Row, index: int) -> Case:
        """A record without an id takes its `index`."""
        doc = row.doc
        requests = tuple(map(self._request, self.requests.required(doc, as_records)))
        probes = {
            group: rule.optional(doc, partial(self._probes, group, requests))
            for group, rule in self.probes.items()
        }
        labels = {name: rule.optional(doc, _as_label) for name, rule in self.labels.items()}
        case_id = self.case_id.optional(doc, _as_id)
        return Case(
            case_id=index if case_id is None else case_id,
            requests=requests,
            probes={group: found for group, found in probes.items() if found},
            labels={name: label for name, label in labels.items() if label is not None},
            origin=row.origin,
        )

    def _readable_requests(self, docs: Sequence[Doc]) -> Iterator[Doc]:
        for doc in docs:
            try:
                yield from self.requests.required(doc, as_records)
            except EditSuiteError:
                continue  # reported with its record

    def _request(self, doc: Doc) -> Request:
        return Request.parse(
            prompt=self.prompt.required(doc, as_text),
            target_new=self.target_new.required(doc, as_text),
            target_true=self.target_true.optional(doc, as_text),
            subject=self.subject.optional(doc, as_text),
        )

    def _probes(self, group: str, requests: Sequence[Request], value: Any) -> tuple[Probe, ...]:
        # With several requests there is no one subject or target for a probe to mean.
        request = requests[0] if len(requests) == 1 else None
        implied = request.implied_answer(group) if request else None
        probes = []
        for probe in as_probes(group, value):
            if probe is None:
                self.left_out[f"{group} probe(s) with an empty answer"] += 1
                continue
            answer = probe.answer or implied
            if answer is None and request and group == "neighborhood":
                self.left_out["neighborhood probe(s) of cases without a true target"] += 1
            elif answer is None and group not in ("generation", "text"):
                raise EditSuiteError(f"the prompt {probe.prompt!r} has no answer")
            else:
                prompt = probe.prompt if group == "text" else _filled(probe.prompt, request)
                probes.append(Probe(prompt, answer or "", probe.aliases, probe.kind))
        return tuple(probes)


def _filled(prompt: str, request: Request | None) -> str:
    if request is None or "{}" not in prompt:
        return prompt
    # Where the subject is spelt out, braces are plain text: CounterFact's paraphrases open with sampled text.
    if request.subject and whole_words(request.subject, prompt):
        return prompt
    return Request.parse(prompt, request.target_new, subject=request.subject).prompt


def _as_id(value: Any) -> int | str:
    if type(value) is int or (isinstance(value, float) and value.is_integer()):  # pandas writes 12 as 12.0
        return int(value)
    return as_text(value)


def _as_label(value: Any) -> int | float | str | None:
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case date() | time() | Decimal():
            return str(value).removesuffix(" 00:00:00")
    return _as_id(value)
