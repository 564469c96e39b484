"""Built-in datasets."""

from editsuite import Plugin, hookimpl


@hookimpl
def editsuite_datasets() -> list[Plugin]:
    return [
        Plugin(
            "counterfact",
            "A .json or .jsonl file in CounterFact's schema, with a requested_rewrite in each record",
            f"{__name__}.counterfact:CounterFactFile",
        ),
        Plugin(
            "records",
            "Any file, dataset folder or Hub dataset that a task's YAML describes",
            f"{__name__}.records:Records",
        ),
    ]
