"""Tells the effect of abstraction from that of what goes with it: frequency, length and distance."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from editsuite.contracts import Analysis, Analyzer, Cell, LabelledRun, Row, Skip, Table
from editsuite_plugins.analyzers.estimators import mean_or_bare, regression
from editsuite_plugins.analyzers.family import METHOD, Family
from editsuite_plugins.analyzers.panels import per_task
from editsuite_plugins.analyzers.rungs import draw_rungs
from editsuite_plugins.analyzers.units import NotApplicable, Unit, after_edit, before_edit

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

GROUPS = {
    "frequency": ("subject_frequency", "target_frequency"),
    "length": ("subject_tokens", "target_new_tokens"),
    "distance": ("distance", "other_category", "target_depth"),
}
EVERY_CONTROL = tuple(column for group in GROUPS.values() for column in group)
CONTROLS = {"none": (), **GROUPS, "all": EVERY_CONTROL}
OPENINGS = {"none": "Without controls", "all": "At equal frequency, length and distance"}
CLAIMS = {
    "perplexingness": (
        "more abstract facts are more perplexing",
        "more abstract facts are less perplexing",
        "perplexingness does not clearly change with abstraction",
    ),
    "efficacy": (
        "more abstract facts are edited less well",
        "more abstract facts are edited better",
        "efficacy does not clearly change with abstraction",
    ),
}
NOTE = (
    "The slope is the change for one step up a chain, in nats, by least squares within chains. The controls "
    f"are {'; '.join(f'{name}: ' + ', '.join(group) for name, group in GROUPS.items())}. {METHOD} "
    "Each set of controls is a family of its own. A control removes only a linear effect of its columns."
)
MEANS_NOTE = (
    "Depth 1 is the most abstract. Means without controls, with 95% jackknife intervals unless the cases are "
    "too few or all alike. They show whether one slope describes all the steps."
)


class Depth(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        return Analysis.joined(
            [_analyze("perplexingness", before_edit(runs)), _analyze("efficacy", after_edit(runs))]
        )


def _analyze(column: str, units: Sequence[Unit]) -> Analysis:
    raw = Family(units, partial(_slope, column=column, controls=()), "slope")
    families = {"none": raw} | {
        name: Family(raw.units, partial(_slope, column=column, controls=controls), "slope")
        for name, controls in CONTROLS.items()
        if controls
    }
    rows = {
        unit: {name: f.row(o) for name, f in families.items() for o in f.outcomes if o.unit is unit}
        for unit in raw.units
    }
    findings = []
    for name, opening in OPENINGS.items():
        positive, negative, unclear = (f"{opening}, {claim}" for claim in CLAIMS[column])
        findings += families[name].findings(positive, negative, unclear)
    slopes = [{"controls": name, **row} for each in rows.values() for name, row in each.items()]
    means = [row for unit in raw.units for row in _means(unit, column)]
    keys = ("model", "task", "editor")
    tables = [
        Table(f"The effect of abstraction on {column}", slopes, NOTE, column, (*keys, "controls")),
        Table(f"Mean {column} by depth", means, MEANS_NOTE, f"{column}_means", (*keys, "depth")),
    ]

    def draw(axes: Axes, unit: Unit) -> None:
        cells: list[Cell] = [row["slope"] for row in rows[unit].values()]
        draw_rungs(axes, list(rows[unit]), cells, ["C0" if n in OPENINGS else "C5" for n in rows[unit]])

    caption = (
        f"The change in {column} for one step up a chain, by what is controlled for, with 95% intervals."
    )
    x = f"{column.capitalize()} per step up (nats)"
    figures = per_task(raw.units, draw, caption, column, x, "Controls", single_size=(3.4, 2))
    # Where the raw slope stands, a reader must learn that the controlled one is missing.
    uncontrolled = [
        Skip(f"{column} with the controls '{name}': {skip.reason}", skip.scope)
        for name, family in families.items()
        if name != "none" and raw.units
        for skip in family.skipped
    ]
    return Analysis(findings, tables, figures, [*raw.skipped, *uncontrolled])


def _chains(unit: Unit, *columns: str) -> pd.DataFrame:
    """The cases of the chains that have several depths."""
    cases = unit.having("depth", "chain", *columns)
    for label in ("depth", *columns):
        if cases[label].dtype.kind not in "iuf":
            raise NotApplicable(f"{label} is not a number")
    return cases[cases.groupby("chain")["depth"].transform("nunique") > 1]


def _slope(unit: Unit, column: str, controls: Sequence[str]) -> Row:
    cases = _chains(unit, column, *controls)
    cases = cases.assign(abstraction=-cases["depth"])
    chains = cases.groupby("chain")
    # What no chain varies in is already held equal.
    varying = [control for control in controls if (chains[control].nunique() > 1).any()]
    # A cluster holds whole chains, so leaving one out changes no other chain's means.
    within = {
        name: cases[name] - chains[name].transform("mean") for name in ("abstraction", column, *varying)
    }
    return {"n": len(cases), "slope": regression(cases.assign(**within), "abstraction", column, varying)}


def _means(unit: Unit, column: str) -> list[Row]:
    return [
        {**unit.label, "depth": f"{depth:g}", "n": len(group), "mean": mean_or_bare(group, column)}
        for depth, group in _chains(unit, column).groupby("depth")
    ]
