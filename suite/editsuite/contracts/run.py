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
EDITS_APPLIED, WEIGHT_CHANGE, AT_END = "edits_applied", "weight_change", "_at_end"  # a sequence's columns


class ModelInfo(BaseModel, frozen=True):
    name: str
    fingerprint: str
    """A hash of the weights, the configuration and the tokenizer."""
    dtype: str = "float32"
    revision: str | None = None
    args: dict[str, Any] = Field(default_factory=dict)
    chat: str | None = None
    """The conversation around each prompt, as the chat template wrote it, with {} for the prompt."""
    system_instruction: str | None = None

    def loading_args(self) -> dict[str, Any]:
        """The `model_args` that load it again. A record may be anyone's, so it turns on no remote code."""
        args = {"dtype": self.dtype, "revision": self.revision, "subfolder": self.args.get("subfolder")}
        return {key: value for key, value in args.items() if value}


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
    given: dict[str, str] = Field(default_factory=dict)
    """The options that find it again: `task`, and `include_path` and `data_dir` where they were set."""


class EditorInfo(PluginId, frozen=True):
    preset: str = "derived"
    """What the settings start from: a preset's name such as "gpt2-xl" or "gpt2-xl.paper", or "derived"."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    """The user's settings, where they differ from the preset's."""
    hparams: dict[str, Any] = Field(default_factory=dict)
    inputs: dict[str, Any] = Field(default_factory=dict)


class RunConfig(BaseModel, frozen=True):
    model: ModelInfo
    task: TaskInfo
    editor: EditorInfo
    metrics: list[PluginId]
    seed: int = 0
    edits_per_update: int = 1
    checkpoints: list[int] | None = None
    """After so many cases a sequential run scores all of them again. None where edits are independent."""
    lm_eval: dict[str, Any] | None = None
    """lm-eval's tasks and settings, and a hash of the tasks' content."""

    @property
    def sequential(self) -> bool:
        return self.checkpoints is not None

    def decisive(self) -> dict[str, Any]:
        """All that decides the results. Two runs that agree in it are the same run."""
        optional = {"checkpoints": self.checkpoints, "lm_eval": self.lm_eval and self.lm_eval["digest"]}
        return {
            "model": self.model.fingerprint,
            "chat": self.model.chat,
            "cases": self.task.digest,
            "editor": self.editor.model_dump(mode="json", exclude={"preset", "overrides"}),
            "metrics": sorted(metric.model_dump_json() for metric in self.metrics),
            "seed": self.seed,
            "edits_per_update": self.edits_per_update,
            **{key: value for key, value in optional.items() if value is not None},
        }


class Aggregate(BaseModel, frozen=True):
    """A column's mean over the `n` cases that succeeded and have a value."""

    mean: float | None
    stderr: float | None
    n: int
    description: str = ""
    higher_is_better: bool | None = None


class Ability(BaseModel, frozen=True):
    """One of lm-eval's scores, before and after all edits."""

    task: str
    metric: str
    before: Aggregate
    after: Aggregate


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    finished: bool = False
    failed: int | None = None
    """How many cases did, once the run is finished."""
    config: RunConfig
    prepared: dict[str, Any] = Field(default_factory=dict)
    """What the editor prepared: context templates, the covariance's source."""
    aggregates: dict[str, Aggregate] = Field(default_factory=dict)
    abilities: list[Ability] = Field(default_factory=list)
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
    checkpoints: pd.DataFrame
    """In a sequential run, a row for each case at each checkpoint that it has reached."""

    @property
    def config(self) -> RunConfig:
        return self.record.config

    @property
    def ok(self) -> pd.DataFrame:
        """The rows of the cases that succeeded."""
        return self.samples[self.samples["status"] == "ok"]

    @property
    def errors(self) -> dict[int | str, str]:
        """By case id, why each failed, right after its edit or else at a checkpoint."""
        failures = (rows[rows["status"] != "ok"] for rows in (self.checkpoints, self.samples))
        return {row["case_id"]: row["error"] for rows in failures for row in rows.to_dict("records")}

    @property
    def failed(self) -> int:
        return len(self.errors)
