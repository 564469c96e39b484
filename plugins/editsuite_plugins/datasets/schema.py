"""Turns a record into a case, by a task's `doc_to_*` rules."""

import math
from collections.abc import Sequence
from typing import Any

from editsuite.contracts import Case, EditSuiteError, Probe, Request, Task, unknown
from editsuite_plugins.datasets.rules import Rule
from editsuite_plugins.datasets.values import Doc, Row, as_text

ANSWER_OF_GROUP = {"paraphrase": "target_new", "neighborhood": "target_true"}


class Schema:
    def __init__(self, task: Task) -> None:
        if task.doc_to_text is None or task.doc_to_target_new is None:
            raise EditSuiteError(f"The task {task.task!r} needs both doc_to_text and doc_to_target_new.")
        for group in task.doc_to_probes:
            if group not in ANSWER_OF_GROUP:
                raise EditSuiteError(f"doc_to_probes: {unknown('group', group, ANSWER_OF_GROUP)}")
        self.case_id = Rule("doc_to_id", task.doc_to_id)
        self.prompt = Rule("doc_to_text", task.doc_to_text)
        self.subject = Rule("doc_to_subject", task.doc_to_subject)
        self.target_true = Rule("doc_to_target", task.doc_to_target)
        self.target_new = Rule("doc_to_target_new", task.doc_to_target_new)
        self.probes = {key: Rule(f"doc_to_probes.{key}", spec) for key, spec in task.doc_to_probes.items()}
        self.labels = {key: Rule(f"doc_to_labels.{key}", spec) for key, spec in task.doc_to_labels.items()}

    def refuse_unknown_columns(self, docs: Sequence[Doc]) -> None:
        rules = (self.case_id, self.prompt, self.subject, self.target_true, self.target_new)
        for rule in (*rules, *self.probes.values(), *self.labels.values()):
            rule.refuse_unknown_column(docs)

    def case(self, row: Row, index: int) -> Case:
        """A record without an id takes its `index`."""
        doc = row.doc
        request = Request.parse(
            prompt=self.prompt.required(doc, as_text),
            target_new=self.target_new.required(doc, as_text),
            target_true=self.target_true.optional(doc, as_text),
            subject=self.subject.optional(doc, as_text),
        )
        probes = {}
        for group, rule in self.probes.items():
            prompts, answer = rule.optional(doc, _as_prompts), getattr(request, ANSWER_OF_GROUP[group])
            if prompts and answer:
                probes[group] = tuple(_probe(prompt, answer, request.subject) for prompt in prompts)
        labels = {name: rule.optional(doc, _as_label) for name, rule in self.labels.items()}
        case_id = self.case_id.optional(doc, _as_id)
        return Case(
            case_id=index if case_id is None else case_id,
            requests=(request,),
            probes=probes,
            labels={name: label for name, label in labels.items() if label is not None},
            origin=row.origin,
        )


def _probe(prompt: str, answer: str, subject: str | None) -> Probe:
    # Where the subject is spelt out, braces are plain text: CounterFact's paraphrases open with sampled text.
    if "{}" in prompt and not (subject and subject in prompt):
        prompt = Request.parse(prompt, answer, subject=subject).prompt
    return Probe(prompt.rstrip(" "), answer)


def _as_prompts(value: Any) -> list[str]:
    prompts = [as_text(item) for item in (value if isinstance(value, list | tuple) else [value])]
    if not all(prompt.strip() for prompt in prompts):
        raise EditSuiteError("a prompt is empty")
    return prompts


def _as_id(value: Any) -> int | str:
    if type(value) is int or (isinstance(value, float) and value.is_integer()):  # pandas writes 12 as 12.0
        return int(value)
    return as_text(value)


def _as_label(value: Any) -> int | float | str:
    return float(value) if isinstance(value, float) and math.isfinite(value) else _as_id(value)
