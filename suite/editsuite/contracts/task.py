"""A task: where its records are, how they become cases, and what is measured."""

from pydantic import BaseModel, Field


class TaskMetadata(BaseModel, frozen=True):
    version: str = "0"
    description: str = ""
    note: str = ""
    """Printed with every run of the task and kept in its record."""


class Task(BaseModel, frozen=True, extra="forbid"):
    task: str
    metric_list: list[str]
    analyzer_list: list[str] | None = None
    """None runs every installed analyzer."""
    metadata: TaskMetadata = Field(default_factory=TaskMetadata)
