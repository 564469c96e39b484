"""The one way in which YAML is read: as plain data, within the limits that docs/limits.md states."""

import re
from importlib.resources.abc import Traversable
from typing import Any

import yaml

from editsuite.contracts.errors import EditSuiteError

MAX_CHARACTERS = 1_000_000
MAX_VALUES = 20_000
MAX_DEPTH = 50


class YamlLoader(yaml.SafeLoader):
    """Counts an alias as all that it stands for, since whatever prints or validates it pays that much."""

    _depth = _values = _characters = 0

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self._depth += 1
        self._count("", self._depth, event.start_mark)
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            if node.end_mark is None:
                raise _fault("an alias stands for a value that holds it", event.start_mark)
            self._count_copy(node, self._depth, event.start_mark)
        elif isinstance(node, yaml.ScalarNode):
            self._characters += len(node.value)
        elif isinstance(node, yaml.MappingNode):
            _refuse_repeated_key(node)
        self._depth -= 1
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):  # as for the date 2020-13-45
            raise _fault(f"this is not a valid {node.tag.rpartition(':')[2]}", node.start_mark) from None

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML would read 020 as 16 and 1:30 as 90. As text, they are left to the setting's own type."""
        text = self.construct_scalar(node)
        return int(text) if re.fullmatch(r"[-+]?(0|[1-9][0-9_]*)", text) else text

    def _count_copy(self, node: yaml.Node, depth: int, mark: Any) -> None:
        self._count(node.value if isinstance(node, yaml.ScalarNode) else "", depth, mark)
        if isinstance(node, yaml.CollectionNode):
            for item in node.value:
                for child in item if isinstance(item, tuple) else [item]:
                    self._count_copy(child, depth + 1, mark)

    def _count(self, text: str, depth: int, mark: Any) -> None:
        self._values += 1
        self._characters += len(text)
        if depth > MAX_DEPTH:
            raise _fault(f"it is nested more than {MAX_DEPTH} deep", mark)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
            raise _fault(f"with its aliases written out, it has more than {limit}", mark)


YamlLoader.add_constructor("tag:yaml.org,2002:int", YamlLoader.construct_decimal)


def parse_yaml(text: str | bytes, name: str, loader: type[YamlLoader] = YamlLoader) -> Any:
    """Messages call the text `name` and never quote it, since its lines may hold a token."""
    if len(text) > MAX_CHARACTERS:
        raise EditSuiteError(f"Cannot read {name}: it is longer than {MAX_CHARACTERS:,} characters.")
    try:
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        raise EditSuiteError(f"Cannot read {name}{_explained(error)}.") from None
    except yaml.reader.ReaderError as error:
        raise EditSuiteError(
            f"Cannot read {name}: it is not plain UTF-8 text (position {error.position}: {error.reason})."
        ) from None


def read_yaml(path: Traversable, loader: type[YamlLoader] = YamlLoader) -> dict[str, Any]:
    """A YAML or JSON file of `key: value` pairs."""
    try:
        with path.open("rb") as file:
            content = parse_yaml(file.read(MAX_CHARACTERS + 1), str(path), loader)
    except OSError as error:
        raise EditSuiteError(f"Cannot read {path}: {error.strerror}.") from error
    if not isinstance(content, dict):
        raise EditSuiteError(f"{path} must hold lines of `key: value`.")
    return {str(key): value for key, value in content.items()}


def _refuse_repeated_key(node: yaml.MappingNode) -> None:
    """PyYAML would silently keep the last."""
    seen = set()
    for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise _fault(f"{key.value!r} is given twice", key.start_mark)
        seen.add(key.value)


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _explained(error: yaml.MarkedYAMLError) -> str:
    mark = error.problem_mark
    assert mark is not None and mark.buffer is not None
    cause = ", ".join(filter(None, (error.context, error.problem)))
    # What comes with text that was copied or typed elsewhere, and is hard to see or to tell from the message.
    if slip := re.search(r"(?m)^[ ]*\t|^```|(?:^[ ]*|:)\xa0", mark.buffer):
        what = {"\t": "is indented with a tab", "`": "is a code fence", "\xa0": "has a no-break space"}
        line = mark.buffer.count("\n", 0, slip.start()) + 1
        cause += f". Line {line} {what[slip[0][-1]]}"
    return f", line {mark.line + 1}, column {mark.column + 1}: {cause}"
