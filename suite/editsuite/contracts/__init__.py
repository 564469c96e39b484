"""What the core and the plugins agree on. Importing this costs neither torch nor pandas."""

from editsuite.contracts.analyzer import (
    Analysis,
    Analyzer,
    Cell,
    Figure,
    Interval,
    LabelledRun,
    PValue,
    Row,
    Skip,
    Table,
    flatten,
    format_cell,
)
from editsuite.contracts.case import Case, Probe, Request, whole_words
from editsuite.contracts.dataset import Dataset, Loaded
from editsuite.contracts.edit import Bias, Delta, Dense, Edit, InPlace, LowRank
from editsuite.contracts.editor import Editor, Group, Hparams, State
from editsuite.contracts.errors import EditSuiteError, describe, explain, unknown
from editsuite.contracts.metric import Column, Metric
from editsuite.contracts.plugin import Plugin, PluginId
from editsuite.contracts.queries import Answer, Answers, Divergence, Generate, Query, Read, Score, Scored
from editsuite.contracts.run import (
    AT_END,
    EDITS_APPLIED,
    WEIGHT_CHANGE,
    Ability,
    Aggregate,
    EditorInfo,
    ModelInfo,
    Record,
    Run,
    RunConfig,
    TaskInfo,
)
from editsuite.contracts.storage import cache_dir, digest, file_sha256, replacing
from editsuite.contracts.task import Task
from editsuite.contracts.yaml_text import read_yaml

__all__ = [
    "AT_END",
    "EDITS_APPLIED",
    "WEIGHT_CHANGE",
    "Ability",
    "Aggregate",
    "Analysis",
    "Analyzer",
    "Answer",
    "Answers",
    "Bias",
    "Case",
    "Cell",
    "Column",
    "Dataset",
    "Delta",
    "Dense",
    "Divergence",
    "Edit",
    "EditSuiteError",
    "Editor",
    "EditorInfo",
    "Figure",
    "Generate",
    "Group",
    "Hparams",
    "InPlace",
    "Interval",
    "LabelledRun",
    "Loaded",
    "LowRank",
    "Metric",
    "ModelInfo",
    "PValue",
    "Plugin",
    "PluginId",
    "Probe",
    "Query",
    "Read",
    "Record",
    "Request",
    "Row",
    "Run",
    "RunConfig",
    "Score",
    "Scored",
    "Skip",
    "State",
    "Table",
    "Task",
    "TaskInfo",
    "cache_dir",
    "describe",
    "digest",
    "explain",
    "file_sha256",
    "flatten",
    "format_cell",
    "read_yaml",
    "replacing",
    "unknown",
    "whole_words",
]
