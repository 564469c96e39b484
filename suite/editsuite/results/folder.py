"""Writes a run folder, so that a run killed at any moment keeps the cases that it had finished."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from editsuite.contracts import EditSuiteError, Record, RunConfig, digest, replacing
from editsuite.results.reading import RECORD, SAMPLES, read_record, read_rows

Row = Mapping[str, Any]


class RunFolder:
    """`<output_path>/<model>/<task>/<editor>-<hash of everything that decides the results>`."""

    def __init__(self, output_path: Path, config: RunConfig) -> None:
        model = "__".join(PurePath(config.model.name).parts[-2:])
        name = f"{_safe(config.editor.name)}-{digest(config.decisive())[:10]}"
        self.path = output_path / _safe(model) / _safe(config.task.name) / name
        self.config = config

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise EditSuiteError(f"Another process is writing {self.path}.") from None
        with lock:
            # Of a killed run. The second kind is safetensors' own.
            for leftover in [*self.path.rglob(".*.partial"), *self.path.glob(".tmp??????")]:
                leftover.unlink()
            yield

    def record(self) -> Record:
        """The stored record, or a new one. What the hash leaves out, such as the analyzers, is renewed."""
        if not (self.path / RECORD).exists():
            return Record(config=self.config)
        return read_record(self.path / RECORD).model_copy(update={"config": self.config})

    def write_record(self, record: Record) -> None:
        with replacing(self.path / RECORD) as scratch:
            _append(scratch, [record.model_dump_json(indent=2)])

    def rows(self, name: str = SAMPLES) -> list[dict[str, Any]]:
        return read_rows(self.path / name)

    def replace_rows(self, rows: Iterable[Row], name: str = SAMPLES) -> None:
        with replacing(self.path / name) as scratch:
            _append(scratch, _lines(rows))

    def append_rows(self, rows: Iterable[Row], name: str = SAMPLES) -> None:
        _append(self.path / name, _lines(rows))

    def log(self, errors: Sequence[str]) -> None:
        if errors:
            _append(self.path / "errors.log", errors)


def _lines(rows: Iterable[Row]) -> Iterator[str]:
    return (json.dumps(row, ensure_ascii=False, allow_nan=False) for row in rows)


def _append(path: Path, lines: Iterable[str]) -> None:
    """Through to the disk, since a whole machine can go down."""
    try:
        with path.open("a", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            file.writelines(line + "\n" for line in lines)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:  # a full disk's names no file
        raise OSError(f"Cannot write in {path.parent}: {error.strerror}") from error


def _safe(name: str) -> str:
    """A name as one path component, which cannot lead out of its parent."""
    plain = re.sub(r"[^\w.-]", "_", name).strip("._")
    return plain.encode()[:100].decode(errors="ignore") or "unnamed"  # a file system counts bytes
