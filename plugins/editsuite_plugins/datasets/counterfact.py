"""A data file in CounterFact's schema, given as `--task`."""

from importlib.resources import files
from pathlib import Path

from editsuite.contracts import Task, read_yaml
from editsuite_plugins.datasets.json_file import JSON_SUFFIXES, read_json
from editsuite_plugins.datasets.records import Records
from editsuite_plugins.datasets.values import Row


class CounterFactFile(Records):
    @classmethod
    def task_for(cls, path: Path) -> Task | None:
        if path.suffix.lower() not in JSON_SUFFIXES or not _has_the_schema(path):
            return None
        tasks = files("editsuite.tasks")
        defaults, schema = read_yaml(tasks / "_defaults.yaml"), read_yaml(tasks / "_counterfact_schema.yaml")
        return Task(
            task=path.stem, dataset_path=str(path.absolute()), metric_list=defaults["metric_list"], **schema
        )


def _has_the_schema(path: Path) -> bool:
    """True also for a file without one readable record, so that loading can say what is wrong with it."""
    readable = False
    for row in read_json(path, path.name):
        if isinstance(row, Row):
            if isinstance(row.doc.get("requested_rewrite"), dict):
                return True
            readable = True
    return not readable
