"""A run as it is stored: `Record` is the schema of results.json."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from editsuite.contracts.plugin import PluginId

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


class ModelInfo(BaseModel, frozen=True):
    name: str
    fingerprint: str
    """A hash of the weights, the configuration and the tokenizer."""
    dtype: str = "float32"
    revision: str | None = None
    args: dict[str, Any] = Field(default_factory=dict)
    chat: str | None = None
    """The conversation around each prompt, as the chat template wrote it, with {} for the prompt."""


class TaskInfo(BaseModel, frozen=True):
    name: str
    digest: str
    """A hash of the cases that the run covers."""
    cases: int
    limit: int | None = None
    version: str = "0"
    source: dict[str, str] = Field(default_factory=dict)
    note: str = ""
    analyzers: list[str] | None = None
    labels: list[str] = Field(default_factory=list)
    """The columns of the samples that describe a case."""


class EditorInfo(PluginId, frozen=True):
    preset: str = "derived"
    """What the settings start from: a preset's name such as "gpt2-xl" or "gpt2-xl.paper", or "derived"."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    """The user's settings, which went over the preset."""
    hparams: dict[str, Any] = Field(default_factory=dict)
    inputs: dict[str, Any] = Field(default_factory=dict)


class RunConfig(BaseModel, frozen=True):
    model: ModelInfo
    task: TaskInfo
    editor: EditorInfo
    metrics: list[PluginId]
    seed: int = 0
    edits_per_update: int = 1


class Aggregate(BaseModel, frozen=True):
    """A column's mean over the `n` cases that succeeded and have a value."""

    mean: float | None
    stderr: float | None
    n: int
    description: str = ""
    higher_is_better: bool | None = None


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    finished: bool = False
    config: RunConfig
    prepared: dict[str, Any] = Field(default_factory=dict)
    """What the editor prepared: context templates, the covariance's source."""
    aggregates: dict[str, Aggregate] = Field(default_factory=dict)
    analyses: dict[str, Any] = Field(default_factory=dict)
    timings: dict[str, float] = Field(default_factory=dict)
    """Seconds by phase, summed over every time that the run was resumed."""
    environment: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Run:
    """A run folder in memory."""

    path: Path
    record: Record
    samples: pd.DataFrame
    """A row per case, the failed ones too."""

    @property
    def config(self) -> RunConfig:
        return self.record.config

    @property
    def ok(self) -> pd.DataFrame:
        """The rows of the cases that succeeded."""
        return self.samples[self.samples["status"] == "ok"]

    @property
    def failed(self) -> int:
        return len(self.samples) - len(self.ok)
