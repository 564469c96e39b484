"""Run folders with planted effects, written as the runner writes them."""

import numpy as np

from editsuite.analysis import analyze_runs
from editsuite.contracts import Column, EditorInfo, ModelInfo, Record, RunConfig, TaskInfo, digest
from editsuite.results import RunFolder, aggregate, load_run

COLUMNS = [
    Column("perplexingness", "NLL of the new target before the edit"),
    Column("efficacy", "NLL of the new target after the edit", False),
    Column("efficacy_score", "The new target beats the true one", True),
]


def rows(chains=60, gap=1.5, slope=0.3, direct=0.0, shift=0.0, facts=0, seed=0, labels=True):
    """Abstract facts are `gap` more perplexing; efficacy = 3 + slope * perplexingness + direct * abstract.

    `facts` seeds what holds before the edit and `seed` what holds after it. Two chains in ten
    share their abstract subject, as some do in the paper's data.
    """
    before, after = np.random.default_rng([0, facts]), np.random.default_rng([1, seed])
    found = []
    for chain in range(chains):
        common = before.normal()
        for abstract, level in enumerate(["specific", "abstract"]):
            tokens = int(before.integers(1, 4))
            perplexingness = 6 + shift + gap * abstract + common + before.normal()
            efficacy = 3 + slope * perplexingness + direct * abstract + 0.3 * after.normal()
            row = {
                "case_id": len(found),
                "status": "ok",
                "subject": f"{level} {chain - (abstract and chain % 10 == 1)}",
                "prompt": f"{level} {chain} is a kind of",
                "target_true": "true",
                "target_new": f"new {chain}",
                **({"chain": chain, "level": level, "category": f"kind {chain % 4}"} if labels else {}),
                "target_new_tokens": tokens,
                "true_nll_before": 4 + before.normal(),
                "efficacy_score": float(efficacy < 5.5),
            }
            for name, value in {"perplexingness": perplexingness, "efficacy": efficacy}.items():
                row |= {name: value, f"{name}_sum": value * tokens, f"{name}_first": value + tokens - 1}
            found.append(row)
    return found


def fail(row, error="the loss is NaN"):
    kept = ("case_id", "subject", "prompt", "target_true", "target_new", "chain", "level", "category")
    return {**{key: row[key] for key in kept if key in row}, "status": "failed", "error": error}


def write_run(
    root, samples, model="gpt2", task="facts", editor="rome", seed=0, finished=True, note="", file="", **info
):
    """`file` is the data's hash. `info` goes to the editor: its preset, overrides and hparams."""
    cases = digest([file, sorted(repr((row["case_id"], row["prompt"])) for row in samples)])
    labels = [label for label in ("chain", "level", "category") if any(label in row for row in samples)]
    config = RunConfig(
        model=ModelInfo(name=model, fingerprint=digest(model.split("/")[-1])),
        task=TaskInfo(
            name=task,
            digest=cases,
            cases=len(samples) * (1 if finished else 2),
            note=note,
            labels=labels,
            source={"sha256": file},
        ),
        editor=EditorInfo(name=editor, package="editsuite", version="1", **info),
        metrics=[],
        seed=seed,
    )
    folder = RunFolder(root, config)
    with folder.locked():
        folder.write_record(Record(config=config))
        folder.append_rows(samples)
        if finished:
            means = {column.name: aggregate(load_run(folder.path), column) for column in COLUMNS}
            folder.write_record(Record(config=config, finished=True, aggregates=means))
    return load_run(folder.path)


def analysed(analyzer, *runs):
    analysis = analyze_runs(runs, [analyzer]).analyses[analyzer]
    assert analysis.error is None
    return analysis


def table(analysis, name=""):
    """The rows of one table."""
    return next(table.rows for table in analysis.tables if table.name == name)


def reasons(analysis):
    return [skip.reason for skip in analysis.skipped]
