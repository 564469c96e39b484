"""The paper's paired tests between models, and its heatmap of facts across models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from editsuite.contracts import Analysis, Analyzer, Figure, LabelledRun, Row, Skip, Table
from editsuite_plugins.analyzers import pairs
from editsuite_plugins.analyzers.family import Family
from editsuite_plugins.analyzers.panels import AXIS_LABELS
from editsuite_plugins.analyzers.units import Unit, before_edit, grouped, on_common_cases

if TYPE_CHECKING:
    import matplotlib.figure

SORTED_BY = "gpt2-large"
"""As in the paper, where that model is among the runs."""
NOTE = (
    f"{pairs.NOTE} p paired t is the textbook test that the first is lower: one-sided and uncorrected. Where "
    "two tokenizers cut targets differently, a mean per token does not compare, so the NLL is the sum."
)


class Models(Analyzer):
    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        units = before_edit(runs)
        rivals = pairs.pairs(units, "model", lambda unit: unit.config.task.name)
        if not rivals:
            return Analysis(skipped=[Skip("it takes two models on one task", applicable=False)])
        family = Family(rivals, _measure, "difference")
        scored = [unit for unit in units if "perplexingness" in unit.cases]
        tasks = [on_common_cases(task) for task in grouped(scored, lambda unit: unit.config.task.name)]
        return Analysis(
            pairs.findings(family, "model", "a lower perplexingness", higher_wins=False),
            [Table("Models compared: perplexingness", family.rows, NOTE, keys=("task", "pair"))],
            [_heatmap(task) for task in tasks if len(task) > 1 and len(task[0].cases)],
            family.skipped,
        )


def _measure(pair: pairs.Pair) -> Row:
    cut_alike = not pair.differences("target_new_tokens")["difference"].any()
    column = "perplexingness" if cut_alike else "perplexingness_sum"
    compared = pairs.compare(pair, column)
    return {**compared, "p paired t": pairs.paired_t(pair, column), "NLL": "mean" if cut_alike else "sum"}


def _heatmap(units: Sequence[Unit]) -> Figure:
    units = sorted(units, key=lambda unit: unit.label["model"] != SORTED_BY)
    models, task = [unit.label["model"] for unit in units], units[0].config.task.name
    order = units[0].cases["perplexingness"].sort_values().index

    def draw(canvas: matplotlib.figure.Figure) -> None:
        axes = canvas.subplots()
        values = [unit.cases.loc[order, "perplexingness"] for unit in units]
        image = axes.imshow(values, aspect="auto", interpolation="none")
        axes.set_yticks(range(len(models)), models)
        axes.set(title=task, xlabel=f"Facts, sorted by their perplexingness to {models[0]}")
        canvas.colorbar(image, label=AXIS_LABELS["perplexingness"], aspect=12, pad=0.02)

    caption = f"The perplexingness of the {len(order)} facts that every model scored. Task: {task}."
    return Figure(caption, draw, (6.5, 1.2 + 0.35 * len(units)), task)
