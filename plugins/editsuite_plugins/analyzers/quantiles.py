"""Shows the shape of the relation that one correlation sums up."""

from collections.abc import Sequence

import pandas as pd

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Row, Table
from editsuite_plugins.analyzers.clusters import FEWEST_CLUSTERS
from editsuite_plugins.analyzers.estimators import mean_or_bare
from editsuite_plugins.analyzers.family import attempt
from editsuite_plugins.analyzers.units import Undefined, Unit, after_edit

GROUPS = 5
NOTE = (
    "Quintile 1 holds the least perplexing facts. Efficacy is the mean, with its 95% jackknife interval "
    "unless the cases are too few or all alike."
)


class Quantiles(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        measured, skipped = attempt(after_edit(runs), _quintiles)
        rows = [row for rows in measured.values() for row in rows]
        table = Table("Efficacy by quintile", rows, NOTE, keys=("model", "task", "editor", "quintile"))
        return Analysis(tables=[table], skipped=skipped)


def _quintiles(unit: Unit) -> list[Row]:
    cases = unit.having("perplexingness", "efficacy")
    if len(cases) < GROUPS * FEWEST_CLUSTERS:
        raise Undefined(f"too few cases (n = {len(cases)}; it takes {GROUPS * FEWEST_CLUSTERS})")
    quintile = pd.qcut(cases["perplexingness"], GROUPS, labels=False, duplicates="drop")
    if quintile.nunique() < GROUPS:
        raise Undefined(f"too many cases have the same perplexingness (n = {len(cases)})")
    return [
        {
            **unit.label,
            "quintile": number,
            "n": len(group),
            "from": group["perplexingness"].min(),
            "to": group["perplexingness"].max(),
            "efficacy": mean_or_bare(group, "efficacy"),
            "median": group["efficacy"].median(),
        }
        for number, (_, group) in enumerate(cases.groupby(quintile), 1)
    ]
