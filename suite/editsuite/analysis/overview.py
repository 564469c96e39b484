"""What a report says of the runs themselves, whichever analyzers are installed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from editsuite.contracts import Aggregate, Cell, Column, LabelledRun, Row, Run, Table, format_cell
from editsuite.results import aggregate

KEYS = ("model", "task", "editor", "seed")
ERRORS_SHOWN = 3
_DIRECTIONS = {True: "higher", False: "lower", None: ""}
_ABILITIES = "lm-eval's scores of the unedited model, and of the model with all of the run's edits."
_CHANGE = ("n", "before", "before stderr", "after", "after stderr")


def identity(run: LabelledRun) -> dict[str, str | int]:
    return {**run.label, "seed": run.config.seed}


def aggregates(run: Run) -> Mapping[str, Aggregate]:
    """The stored means. An unfinished run has none yet, so they are taken of the rows that it has."""
    if run.record.finished:
        return run.record.aggregates
    named = [Column(name, a.description, a.higher_is_better) for name, a in run.record.aggregates.items()]
    columns = named or [Column(name, "") for name in run.ok.select_dtypes("float").columns]
    return {column.name: aggregate(run, column) for column in columns if column.name in run.ok}


def means(runs: Sequence[LabelledRun]) -> list[Row]:
    return [
        {**identity(run), "score": name, "mean": each.mean, "stderr": each.stderr, "n": each.n}
        | {"better": _DIRECTIONS[each.higher_is_better]}
        for run in runs
        for name, each in aggregates(run).items()
    ]


def tables(runs: Sequence[LabelledRun]) -> list[Table]:
    meanings = {name: each.description for run in runs for name, each in run.record.aggregates.items()}
    note = "Means over the cases that succeeded; the standard errors take cases as independent."
    if any(run.config.sequential for run in runs):
        note += (
            " In a sequence, a score is taken right after its case's edit unless its name ends in _at_end."
        )
    note += "".join(f" {name}: {text.rstrip('.')}." for name, text in meanings.items() if text)
    brief = ("mean", "stderr", "n", "better") if len(runs) == 1 else ()
    abilities = [
        {**identity(run), "lm-eval task": a.task, "metric": a.metric, "n": a.after.n}
        | {"before": a.before.mean, "before stderr": a.before.stderr}
        | {"after": a.after.mean, "after stderr": a.after.stderr}
        for run in runs
        for a in run.record.abilities
    ]
    found = [
        Table("Means", means(runs), note, "means", (*KEYS, "score"), brief),
        Table(
            "General ability", abilities, _ABILITIES, "abilities", (*KEYS, "lm-eval task", "metric"), _CHANGE
        ),
        Table("Runs", [_settings(run) for run in runs], name="runs", keys=KEYS),
    ]
    if len(runs) > 1:
        rows = [_means_in_a_row(run) for run in runs]
        headings = [heading for row in rows for heading in row]
        found.insert(0, Table("Means ± standard errors", rows, name="by_run", keys=KEYS, brief=headings))
    return [table for table in found if table.rows]


def caveats(runs: Sequence[LabelledRun]) -> Iterator[str]:
    """What a reader must know before trusting a number."""
    for run in runs:
        name = (
            "The run" if len(runs) == 1 else "{model}, {task}, {editor}, seed {seed}".format(**identity(run))
        )
        if not run.record.finished:
            yield (
                f"{name} is unfinished: its numbers cover {len(run.samples)} of {run.config.task.cases} "
                "cases. The same command resumes it."
            )
        if run.failed:
            errors = Counter(run.errors.values())
            reasons = [f"{error} ({count})" for error, count in errors.most_common(ERRORS_SHOWN)]
            reasons += ["and others"] * (len(errors) > ERRORS_SHOWN)
            later = run.failed > len(run.samples) - len(run.ok)
            yield (
                f"{name} has {run.failed} of {len(run.samples)} cases failed, which enter no statistic"
                f"{' of the checkpoints where they failed' if later else ''}: {'; '.join(reasons)}."
            )
    tasks = (run.config.task for run in runs)
    yield from dict.fromkeys(f"{task.name}: {task.note.strip()}" for task in tasks if task.note)


def _means_in_a_row(run: LabelledRun) -> Row:
    row: dict[str, Cell] = {**identity(run), "n": len(run.ok)}
    for name, each in aggregates(run).items():
        if each.n:
            fewer = f" (n={each.n})" if each.n != len(run.ok) else ""
            row[name] = f"{format_cell(each.mean)} ± {format_cell(each.stderr)}{fewer}"
    return row


def _settings(run: LabelledRun) -> Row:
    editor = run.config.editor
    return {
        **identity(run),
        "cases": len(run.samples),
        "failed": run.failed,
        "dtype": run.config.model.dtype,
        "edits per update": run.config.edits_per_update,
        "sequential": "yes" if run.config.sequential else None,
        "preset": editor.preset,
        "overrides": ", ".join(f"{key}={value}" for key, value in editor.overrides.items()) or None,
        "folder": run.path.resolve().name,
    }
