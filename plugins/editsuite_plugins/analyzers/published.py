"""Sets each number of ours beside the paper's, and says where the two are not like for like."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from pathlib import PurePath
from typing import Literal

from pydantic import BaseModel

from editsuite.contracts import (
    Analysis,
    Analyzer,
    Cell,
    LabelledRun,
    PValue,
    Row,
    Skip,
    Table,
    format_cell,
    read_yaml,
)
from editsuite_plugins.analyzers import pairs
from editsuite_plugins.analyzers.correlation import paper_correlation
from editsuite_plugins.analyzers.family import attempt
from editsuite_plugins.analyzers.levels import compare_levels
from editsuite_plugins.analyzers.sensitivity import DEFINITIONS
from editsuite_plugins.analyzers.units import Unit, after_edit, before_edit, grouped

NUMBERS_SPELT_OUT = 3
PAPERS_TEXT = ("mom2_dataset", "wikipedia")  # which its presets leave out, to need no download
DIFFERENCES = "not like for like"
NOTE = "Ours is computed as the paper's is, so no p is corrected."
SETTINGS = "The paper prints no hyperparameters; its preset is inferred from the authors' code."


class PaperTable(BaseModel):
    name: str
    title: str
    place: str
    task: str
    statistic: Literal[
        "correlation", "perplexingness by level", "efficacy by level", "perplexingness by model"
    ]
    row_heading: str = "editor"
    note: str = ""
    values: dict[str, list[float | None] | None]

    def published(self, key: str) -> dict[str, float]:
        """One row's values, by model."""
        kind = float if self.statistic == "correlation" else PValue
        values = zip(paper().models, self.values[key] or (), strict=False)
        return {model: kind(value) for model, value in values if value is not None}


class Paper(BaseModel):
    models: list[str]
    cases: dict[str, int]
    editions: dict[str, str]
    tables: list[PaperTable]

    def task_of(self, unit: Unit | LabelledRun) -> str:
        return self.editions.get(unit.config.task.name, unit.config.task.name)


@cache
def paper() -> Paper:
    return Paper.model_validate(read_yaml(files(__package__) / "published.yaml"))


@dataclass(frozen=True)
class Ours:
    table: PaperTable
    key: str
    model: str
    value: Cell
    n: Cell
    differences: str


class Published(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        if not any(paper().task_of(run) in paper().cases for run in runs):
            return Analysis(skipped=[Skip("no run is on a task of the paper", applicable=False)])
        before, after = before_edit(runs), after_edit(runs)
        tables, skipped, numbers = [], [], []
        for table in paper().tables:
            rows: list[Row] = []
            edited = table.row_heading == "editor"
            for key in table.values:
                units = _units(table, key, after if edited else before)
                measured, reasons = attempt(units, partial(_measure, table, key)) if units else ({}, [])
                rows += _rows(table, key, list(measured.values()), tried=set(map(_model, units)))
                numbers += [ours for ours in measured.values() if table.published(key)]
                skipped += reasons
            title = f"The paper's {table.place}: {table.title}"
            note = " ".join(filter(None, [NOTE, SETTINGS if edited else "", table.note]))
            tables.append(Table(title, rows, note, table.name, keys=(table.row_heading, "source")))
        return Analysis(list(_findings(numbers)), tables, skipped=skipped)


def _findings(numbers: Sequence[Ours]) -> Iterator[str]:
    alike = [ours for ours in numbers if not ours.differences]
    if len(alike) > NUMBERS_SPELT_OUT:
        yield f"Of our numbers, {len(alike)} compare like for like with the paper's."
    else:
        for ours in alike:
            theirs = ours.table.published(ours.key)[ours.model]
            yield (
                f"The paper's {ours.table.place} has {format_cell(theirs)} for {ours.model} ({ours.key}), "
                f"and ours is {format_cell(ours.value)}."
            )
    if unlike := len(numbers) - len(alike):
        share = f"{unlike} of our {len(numbers)} numbers do" if alike else "Our numbers do"
        yield f"{share} not compare like for like with the paper's; the report's last tables say why."


def _units(table: PaperTable, key: str, units: Sequence[Unit]) -> Sequence[Unit]:
    """Those that belong in one row of the paper's table."""
    units = [unit for unit in units if paper().task_of(unit) == table.task]
    if table.row_heading == "editor":
        return [unit for unit in units if unit.config.editor.name == key]
    if table.row_heading == "model":
        ordered = sorted(units, key=lambda unit: _model(unit) != key)
        rivals = pairs.pairs(ordered, "model", lambda unit: unit.config.task.name)
        return [pair for pair in rivals if _name(pair) == key != _name(pair.rival)]
    return units


def _measure(table: PaperTable, key: str, unit: Unit) -> Ours:
    value: Cell
    n: Cell
    if isinstance(unit, pairs.Pair):
        n, value = pairs.compare(unit, "perplexingness")["n"], pairs.paired_t(unit, "perplexingness")
    elif table.statistic == "correlation":
        r, n = paper_correlation(unit)
        value = r.value
    else:
        column = (
            "efficacy" if table.statistic == "efficacy by level" else "perplexingness" + DEFINITIONS[key][0]
        )
        row = compare_levels(unit, column)
        n, value = row["n"], row["p paper"]
    return Ours(table, key, _model(unit), value, n, "; ".join(_differences(table, unit, n)))


def _differences(table: PaperTable, unit: Unit, n: Cell) -> Iterator[str]:
    config, editor = unit.config, unit.config.editor
    if _model(unit) not in paper().models:
        yield "other model"
    models = [unit, unit.rival] if isinstance(unit, pairs.Pair) else [unit]
    yield from sorted({each.config.model.dtype for each in models} - {"float32"})
    if config.task.name != table.task:
        yield "our edition of the data"
    if n != paper().cases[table.task]:
        yield f"{n} cases, not {paper().cases[table.task]}"
    if not unit.cases["case_id"].isin(range(paper().cases[table.task])).all():
        yield "cases that the paper lacks"
    if table.row_heading != "editor":
        return
    if not editor.preset.endswith(".paper"):
        yield f"preset {editor.preset}"
    yield from (f"{key}={value}" for key, value in editor.overrides.items() if (key, value) != PAPERS_TEXT)
    if editor.hparams.get("mom2_adjustment") and editor.hparams.get("mom2_dataset") == "model":
        yield "covariance of sampled text, not Wikipedia"
    if config.edits_per_update != 1:
        yield f"{config.edits_per_update} edits per update"
    if config.sequential:
        yield "sequential"


def _name(unit: Unit) -> str:
    name = PurePath(unit.config.model.name).name
    return name.lower() if name.lower() in paper().models else unit.runs[0].label["model"]


def _model(unit: Unit) -> str:
    """The column that a unit's number goes in."""
    return _name(unit.rival if isinstance(unit, pairs.Pair) else unit)


def _rows(table: PaperTable, key: str, measured: Sequence[Ours], tried: set[str]) -> Iterator[Row]:
    """The paper's row, then ours. Numbers of ours share a row where the same remark holds for them."""
    theirs = table.published(key)
    start = {table.row_heading: key, "source": "ours", **dict.fromkeys(paper().models)}
    if theirs:
        yield {**start, "source": "paper", **theirs}
    done = {ours.model for ours in measured}
    missing = {
        model: "not computed" if model in tried else "not run" for model in theirs if model not in done
    }
    # Two numbers for one model must not overwrite each other.
    turn = {
        id(ours): place for same in grouped(measured, lambda o: o.model) for place, ours in enumerate(same)
    }
    for group in grouped(measured, lambda ours: (ours.n, ours.differences, turn[id(ours)])):
        values = {ours.model: ours.value for ours in group}
        remark = {DIFFERENCES: group[0].differences} if group[0].differences else {}
        yield {**start, **missing, **values, "n": group[0].n, **remark}
    if missing and not measured:
        yield {**start, **missing}
