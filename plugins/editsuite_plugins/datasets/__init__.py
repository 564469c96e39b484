"""Built-in datasets."""

from editsuite import Plugin, hookimpl


@hookimpl
def editsuite_datasets() -> list[Plugin]:
    return [
        Plugin(
            "records",
            "Tables, JSON, Parquet and Hub datasets; knows CounterFact, zsRE, KnowEdit, MQuAKE and EasyEdit",
            f"{__name__}.records:Records",
        ),
    ]
