"""Writes a published dataset's card."""

import re
from collections.abc import Sequence

import yaml

from editsuite.catalog.card import SECTION, SECTION_KEYS
from editsuite.contracts import Task
from editsuite.runner.workload import Workload

DATA = "test.parquet"

_MEANINGS = {
    "case_id": "The case's id",
    "subject": "What the fact is about",
    "prompt": "The text to continue; `{}` stands for the subject",
    "target_true": "The answer before the edit",
    "target_new": "The answer to edit toward",
    "requested_rewrite": "Edits that are made together: `subject`, `prompt`, `target_true`, `target_new`",
    "paraphrase_prompts": "Rewordings, which should give the new target",
    "neighborhood_prompts": "Prompts about other subjects, which should still give the true target",
    "locality_prompts": "Prompts whose own answers should not change",
    "portability_prompts": "Prompts whose own answers follow from the edit",
    "multi_hop_prompts": "Questions whose answer follows from a chain of facts",
    "generation_prompts": "Prompts to continue freely",
    "text_prompts": "Ordinary passages, for perplexity",
}
_PUBLIC_SOURCE = ("url", "repository", "revision", "sha256", "left_out")  # never a path on this disk


def card(task: Task, workload: Workload, columns: Sequence[str]) -> str:
    section = task.model_dump(include=set(SECTION_KEYS), exclude_defaults=True)
    top = {
        "pretty_name": task.task,
        "license": task.license.lower(),
        "task_categories": ["text-generation"],
        "tags": ["knowledge-editing"],
        "configs": [{"config_name": "default", "data_files": [{"split": "test", "path": DATA}]}],
        SECTION: section | {"metric_list": task.metrics_for(workload.cases)},
    }
    source = {key: value for key, value in workload.info.source.items() if key in _PUBLIC_SOURCE}
    origin = {"Credit": task.credit, "Licence": task.license} | {
        f"Source's {k}": v for k, v in source.items()
    }
    from_copy = task.data_dir_file and "path" in workload.info.source
    blocks = [
        f"---\n{yaml.safe_dump(top, sort_keys=False, allow_unicode=True)}---",
        f"# {_as_text(task.task)}",
        _as_text(task.metadata.description),
        _as_text(task.metadata.note),
        "Made from a local copy, which may hold only part of the original." if from_copy else "",
        f"{len(workload.cases):,} editing case(s), in the split `test`. With this folder as `DIR`:",
        "```sh\neditsuite run --task DIR --editor ft\n```",
        '```python\nfrom datasets import load_dataset\n\ncases = load_dataset("DIR", split="test")\n```',
        "## Credit and licence",
        "\n".join(f"- {name.replace('_', ' ')}: {_as_text(text)}" for name, text in origin.items() if text),
        "## Columns",
        "| Column | Meaning |\n|---|---|\n"
        + "\n".join(f"| {_as_text(name)} | {_MEANINGS.get(name, 'A label')} |" for name in columns),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _as_text(text: str) -> str:
    """Keeps Markdown from reading links, HTML or tables into it."""
    return re.sub(r"[\\`*\[\]<>|#&~$]|(?<!\w)_|_(?!\w)|^[-+]", r"\\\g<0>", " ".join(text.split()))
