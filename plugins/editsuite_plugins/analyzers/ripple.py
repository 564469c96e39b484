"""How far edits reach: what should follow from them, and what should stay as it was."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from editsuite.contracts import Analysis, Analyzer, Cell, LabelledRun, Row, Table
from editsuite_plugins.analyzers.estimators import mean, mean_or_bare
from editsuite_plugins.analyzers.family import METHOD, Family, attempt
from editsuite_plugins.analyzers.panels import per_task
from editsuite_plugins.analyzers.rungs import draw_rungs
from editsuite_plugins.analyzers.units import Unit, after_edit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLAIMS = {
    "descendant_ripple": (
        "Descendants follow the edit further than siblings do",
        "Descendants follow the edit less far than siblings do",
        "Descendants do not clearly follow the edit further than siblings do",
    ),
    "ancestor_ripple": (
        "The subject gains more than its siblings toward the new target's ancestors",
        "The subject gains less than its siblings toward the new target's ancestors",
        "The subject does not clearly gain more than its siblings toward the new target's ancestors",
    ),
    "sibling_leak": (
        "The edit leaks to siblings",
        "The edit moves siblings away from the new target",
        "The edit does not clearly move siblings",
    ),
    "reverse_leak": (
        "The edit leaks to the reversed statement",
        "The edit makes the reversed statement less likely",
        "The edit does not clearly move the reversed statement",
    ),
}
COLOURS = {
    "edit": "C6",
    "descendant": "C0",
    "ancestor": "C0",
    "sibling": "C4",
    "reverse": "C4",
    "unrelated": "C4",
}
SHIFT = "A shift is a statement's log-odds against its rival after the edit less those before it, in nats."
NOTE = (
    f"{SHIFT} Before and after are the shares of cases in which the statement beats its rival. Net is the "
    "shift less that of the same two answers for a sibling, or for an unrelated subject in the row reverse. "
    "Rows hold different cases, so compare distances by 'less distance 1', which is paired. Brackets are 95% "
    "jackknife intervals over clusters, left out where the cases are too few or all alike. Nothing here is "
    "tested."
)
CAPTION = (
    f"The shift of each kind of statement, with 95% intervals. {SHIFT} Blue should follow the edit and red "
    "should stay at 0. A hollow mark is net of the shift of the same two answers for another subject."
)


class Ripple(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        measured, skipped = attempt(after_edit(runs), _by_kind)
        if not measured:
            return Analysis(skipped=skipped)
        units, rows = list(measured), [row for each in measured.values() for row in each]
        table = Table("Ripple by distance", rows, NOTE, "distance", ("model", "task", "editor", "statement"))
        figures = per_task(
            units, lambda axes, unit: _draw(axes, measured[unit]), CAPTION, x="Shift in log-odds (nats)"
        )
        return Analysis.joined([*(_test(c, units) for c in CLAIMS), Analysis([], [table], figures, skipped)])


def _test(column: str, units: Sequence[Unit]) -> Analysis:
    family = Family(units, partial(_mean, column=column), "mean")
    table = Table(column.replace("_", " ").capitalize(), family.rows, f"{SHIFT} {METHOD}", column)
    skipped = [replace(skip, reason=f"{column}: {skip.reason}") for skip in family.skipped]
    return Analysis(family.findings(*CLAIMS[column]), [table], skipped=skipped)


def _mean(unit: Unit, column: str) -> Row:
    cases = unit.having(column)
    return {"n": len(cases), "mean": mean(cases, column)}


def _by_kind(unit: Unit) -> list[Row]:
    cases = unit.having("ripple.edit.after")
    found = (re.fullmatch(r"ripple\.(([a-z]+)_?(\d*))\.after", column) for column in cases.columns)
    kinds = sorted((list(COLOURS).index(m[2]), int(m[3] or 0), m[2], m[1]) for m in found if m)
    shifts = {kind: cases[f"ripple.{kind}.after"] - cases[f"ripple.{kind}.before"] for *_, kind in kinds}
    rows: list[Row] = []
    for _, distance, relation, kind in kinds:
        stem = f"ripple.{kind}"
        each = cases.assign(
            before=(cases[f"{stem}.before"] > 0).astype(float),
            after=(cases[f"{stem}.after"] > 0).astype(float),
            shift=shifts[kind],
            net=cases.get(f"{stem}.net"),
            further=shifts[kind] - shifts[nearest] if (nearest := f"{relation}_1") in shifts else None,
        ).dropna(subset="shift")
        row: dict[str, Cell] = {**unit.label, "statement": kind.replace("_", " "), "n": len(each)}
        row |= {column: mean_or_bare(each, column) for column in ("before", "after", "shift")}
        if len(net := each.dropna(subset="net")):
            row |= {"net": mean_or_bare(net, "net"), "n net": len(net)}
        if distance > 1 and len(paired := each.dropna(subset="further")):
            row |= {"less distance 1": mean_or_bare(paired, "further"), "n paired": len(paired)}
        rows.append(row)
    return rows


def _draw(axes: Axes, rows: Sequence[Row]) -> None:
    names = [str(row["statement"]) for row in rows]
    colours = [COLOURS[name.split()[0]] for name in names]
    draw_rungs(axes, names, [row["shift"] for row in rows], colours)
    draw_rungs(axes, names, [row.get("net") for row in rows], colours, secondary=True)
