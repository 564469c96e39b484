"""How far the numbers move when nothing changes but the seed."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Row, Skip, Table, format_cell
from editsuite_plugins.analyzers.estimators import point
from editsuite_plugins.analyzers.family import where
from editsuite_plugins.analyzers.scores import CORRELATION, CORRELATION_NOTE, side_by_side
from editsuite_plugins.analyzers.units import Unit, after_edit, succeeded

UNITS_SPELT_OUT = 4
NOTE = f"Each seed gives one value, on the n cases that succeeded under all of them. {CORRELATION_NOTE}"


class Seeds(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        repeated = {unit: seeds for unit in after_edit(runs) if len(seeds := _seeds(unit)) > 1}
        if not repeated:
            return Analysis(skipped=[Skip("it takes runs that differ only in the seed", applicable=False)])
        rows: list[Row] = []
        findings, skipped = [], []
        for unit, seeds in repeated.items():
            series, reasons = side_by_side(seeds)
            ranges = []
            for score, estimates in series.items():
                values = [point(estimate) for estimate, _ in estimates]
                spread = {"mean": fmean(values), "SD": stdev(values), "min": min(values), "max": max(values)}
                rows.append(
                    {**unit.label, "score": score, "seeds": len(seeds), "n": estimates[0][1], **spread}
                )
                if score in ("efficacy", CORRELATION):
                    ranges.append(
                        f"{score} lies between {format_cell(min(values))} and {format_cell(max(values))}"
                    )
            if ranges and len(repeated) <= UNITS_SPELT_OUT:
                findings.append(f"Over {len(seeds)} seeds{where([unit], 1)}, {'; '.join(ranges)}.")
            skipped += reasons
        keys, brief = ("model", "task", "editor", "score"), ("seeds", "n", "mean", "SD", "min", "max")
        return Analysis(
            findings, [Table("Spread over seeds", rows, NOTE, keys=keys, brief=brief)], (), skipped
        )


def _seeds(unit: Unit) -> list[Unit]:
    """The unit under each of its seeds. A run over other cases is no such repeat."""
    alike = [run for run in unit.runs if run.config.task.digest == unit.config.task.digest]
    by_seed = {run.config.seed: run for run in reversed(alike)}  # of two copies, the first
    return [replace(unit, runs=[run], cases=succeeded(run)) for run in by_seed.values()]
