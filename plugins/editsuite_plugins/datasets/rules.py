"""Evaluates a `doc_to_*` rule: a column, a dotted path, a Jinja template or a function."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from editsuite.contracts import EditSuiteError, Task, describe, unknown
from editsuite_plugins.datasets.values import Doc, as_text

T = TypeVar("T")

_ONE_EXPRESSION = re.compile(r"\{\{(?![-+])((?:(?!\}\}).)*)(?<!-)\}\}\n?", re.DOTALL)


@dataclass(frozen=True)
class Reader:
    """A function as a rule, with the name by which messages know its column."""

    name: str
    read: Callable[[Doc], Any]

    def __call__(self, doc: Doc) -> Any:
        return self.read(doc)


class Rule:
    def __init__(self, key: str, spec: str | Callable[[Any], Any] | Mapping[str, Any] | None) -> None:
        self._key, self._name = key, spec.name if isinstance(spec, Reader) else key
        self._parts: dict[str, Rule] = {}
        self._expected_path: str | None = None
        self._evaluate: Callable[[Doc], Any]
        if spec is None:
            self._evaluate = lambda doc: None
        elif callable(spec):
            self._evaluate = spec
        elif isinstance(spec, Mapping):
            self._parts = {part: Rule(f"{key}.{part}", rule) for part, rule in spec.items()}
            self._evaluate = lambda doc: {part: rule._evaluate(doc) for part, rule in self._parts.items()}
        elif "{{" in spec or "{%" in spec:
            self._evaluate = _template(key, spec)
        else:
            self._name = path = spec.removesuffix("?")
            self._expected_path = None if spec.endswith("?") else path
            self._evaluate = lambda doc: _look_up(doc, path)

    def optional(self, doc: Doc, convert: Callable[[Any], T]) -> T | None:
        """The converted value, or None where the record has none."""
        try:
            value = self._evaluate(doc)
            return None if value is None else convert(value)
        except Exception as error:
            raise EditSuiteError(f"{self._name}: {describe(error)}") from error

    def required(self, doc: Doc, convert: Callable[[Any], T]) -> T:
        if (value := self.optional(doc, convert)) is None:
            raise EditSuiteError(f"{self._name} is missing")
        return value

    def refuse_unknown_column(self, docs: Sequence[Doc]) -> None:
        """A path that no record has is a typo, unless a `?` says that it may be absent."""
        for rule in self._parts.values():
            rule.refuse_unknown_column(docs)
        if (path := self._expected_path) and docs and not any(_has(doc, path) for doc in docs):
            known = {other for doc in docs for other in _paths(doc)}
            raise EditSuiteError(f"{self._key}: {unknown('column', path, known)}")


def mentioned_columns(task: Task) -> list[str]:
    """The names in a task's rules, some of which are headings if it reads a table."""
    specs = [getattr(task, key) for key in Task.model_fields if key.startswith("doc_to_")]
    names = []
    while specs:
        match specs.pop():
            case dict() as group:
                specs += group.values()
            case str() as spec:
                expressions = " ".join(re.findall(r"\{[{%](.*?)[%}]\}", spec, re.DOTALL))
                names += re.findall(r"\w+", expressions) or [spec.removesuffix("?")]
    return names


def _look_up(doc: Doc, path: str) -> Any:
    if path in doc:
        return doc[path]
    value: Any = doc
    for step in path.split("."):
        match value:
            case None:
                return None
            case dict():
                value = value.get(step)
            case list() if step.isdecimal():
                value = value[int(step)] if int(step) < len(value) else None
            case _:
                raise EditSuiteError(f"expected an object with the key {step!r}, found {value!r:.60}")
    return value


def _has(doc: Doc, path: str) -> bool:
    try:
        return _look_up(doc, path) is not None or path in _paths(doc)
    except EditSuiteError:
        return True  # but in the wrong shape, which is reported with its record


def _paths(doc: Doc) -> Iterator[str]:
    for key, value in doc.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _paths(value))


def _template(key: str, source: str) -> Callable[[Doc], Any]:
    """One `{{ expression }}` alone keeps its type, so that it can give a number or a list."""
    jinja = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=lambda v: as_text(_defined(v)))
    try:
        if only := _ONE_EXPRESSION.fullmatch(source):
            expression = jinja.compile_expression(only[1], undefined_to_none=False)
            return lambda doc: _defined(expression(doc))
        return jinja.from_string(source).render
    except TemplateSyntaxError as error:
        raise EditSuiteError(f"{key}: the template {source!r} is not valid: {error.message}") from error


def _defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value
