"""Draws each conclusion again under other ways to make one number of a target's tokens."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from editsuite.contracts import Analysis, Analyzer, LabelledRun, Row, Skip, Table, format_cell
from editsuite_plugins.analyzers.correlation import paper_correlation
from editsuite_plugins.analyzers.family import Family, Outcome, where
from editsuite_plugins.analyzers.levels import compare_levels
from editsuite_plugins.analyzers.mediation import mediate
from editsuite_plugins.analyzers.units import Unit, after_edit, before_edit, grouped

DEFINITIONS = {  # the columns' suffix, and what is controlled for
    "mean": ("", ()),
    "sum": ("_sum", ()),
    "first token": ("_first", ()),
    "mean at equal length": ("", ("target_new_tokens",)),
}
VERDICTS = {1: "positive", -1: "negative", 0: "not significant"}
NOTE = (
    "The NLL of a target is the mean over its tokens (the paper's), their sum, or the first token's; at "
    "equal length, the number of tokens is a covariate. Each row is computed as in the main table, and "
    "p Holm is corrected over the rows of one definition. Two sums can correlate just because both "
    "grow with the target's length."
)
Measure = Callable[[Unit, str, Sequence[str]], Row]
Outcomes = Mapping[str, Outcome[Unit]]
"""A unit's, by definition."""


class Sensitivity(Analyzer):
    headline = True

    def analyze(self, runs: Sequence[LabelledRun]) -> Analysis:
        before, after = before_edit(runs), after_edit(runs)
        gap = "The difference of abstract from specific facts in"
        parts = [
            _redraw(
                "correlation", "The correlation of perplexingness and efficacy", after, _correlation, "r"
            ),
            _redraw("perplexingness", f"{gap} perplexingness", before, partial(_gap, "perplexingness")),
            _redraw("efficacy", f"{gap} efficacy", after, partial(_gap, "efficacy")),
            _redraw("mediation", "The path through perplexingness", after, mediate, "indirect"),
        ]
        analysis = Analysis.joined(parts)
        tried = [
            key for key in DEFINITIONS if any(row["NLL"] == key for t in analysis.tables for row in t.rows)
        ]
        unchanged = f"No conclusion changes between the {_listed(tried)} as a target's NLL."
        findings = analysis.findings or [unchanged] * (len(tried) > 1)
        return replace(analysis, findings=[*findings, *_papers_test(before)])


def _redraw(
    name: str, subject: str, units: Sequence[Unit], measure: Measure, tested: str = "difference"
) -> Analysis:
    """One conclusion under every definition, with a finding if it changes."""
    families = {key: _family(units, measure, key, tested) for key in DEFINITIONS}
    outcomes = _by_unit(families)
    shown = {"model", "task", "editor", "n", tested, "p", "p Holm", "p paper"}
    rows = [
        {
            "NLL": key,
            **{heading: cell for heading, cell in families[key].row(outcome).items() if heading in shown},
        }
        for each in outcomes.values()
        for key, outcome in each.items()
    ]
    table = Table(subject, rows, NOTE, name, keys=("model", "task", "editor", "NLL"))
    return Analysis(list(_changes(subject, outcomes)), [table], skipped=list(_skipped(name, families)))


def _correlation(unit: Unit, suffix: str, controls: Sequence[str]) -> Row:
    r, n = paper_correlation(unit, suffix, controls)
    return {"n": n, "r": r}


def _gap(column: str, unit: Unit, suffix: str, controls: Sequence[str]) -> Row:
    return compare_levels(unit, column + suffix, controls)


def _family(units: Sequence[Unit], measure: Measure, definition: str, tested: str) -> Family[Unit]:
    return Family(units, lambda unit: measure(unit, *DEFINITIONS[definition]), tested)


def _by_unit(families: Mapping[str, Family[Unit]]) -> dict[Unit, dict[str, Outcome[Unit]]]:
    outcomes: dict[Unit, dict[str, Outcome[Unit]]] = {}
    for definition, family in families.items():
        for outcome in family.outcomes:
            outcomes.setdefault(outcome.unit, {})[definition] = outcome
    return outcomes


def _skipped(name: str, families: Mapping[str, Family[Unit]]) -> Iterator[Skip]:
    """A unit that fails under the paper's definition gives that reason alone."""
    failed = {skip.scope for skip in families["mean"].skipped}
    for key, family in families.items():
        for skip in family.skipped:
            if key == "mean" or skip.scope not in failed:
                news = skip.applicable and key != "mean"  # the main analysis has said that already
                yield Skip(f"{name}, with the {key}: {skip.reason}", skip.scope, news)


def _changes(subject: str, outcomes: Mapping[Unit, Outcomes]) -> Iterator[str]:
    patterns = {unit: _pattern(each) for unit, each in outcomes.items()}
    if changing := [unit for unit, pattern in patterns.items() if len(pattern) > 1]:
        distinct = {"; ".join(patterns[unit]) for unit in changing}
        detail = f" It is {distinct.pop()}." if len(distinct) == 1 else ""
        yield f"{subject} depends on the definition of the NLL{where(changing, len(outcomes))}.{detail}"


def _pattern(outcomes: Outcomes) -> list[str]:
    """A phrase for each verdict, with the definitions that give it."""

    def sign(definition: str) -> int:
        # One-token targets give one effect under every definition. Only the other rows move its Holm p.
        return next(each.sign for each in outcomes.values() if each.effect == outcomes[definition].effect)

    groups = grouped(outcomes, sign)
    return [f"{VERDICTS[outcomes[group[0]].sign]} with the {_listed(group)}" for group in groups]


def _listed(names: Sequence[str]) -> str:
    return " and the ".join(filter(None, [", the ".join(names[:-1]), *names[-1:]]))


def _papers_test(units: Sequence[Unit]) -> Iterator[str]:
    measure = partial(_gap, "perplexingness")
    plain = [key for key, (_, controls) in DEFINITIONS.items() if not controls]
    for unit, each in _by_unit({key: _family(units, measure, key, "difference") for key in plain}).items():
        values = [f"{format_cell(outcome.cells['p paper'])} with the {key}" for key, outcome in each.items()]
        yield (
            f"The paper's test that specific facts are less perplexing (one-sided, uncorrected) "
            f"gives{where([unit], 1)} p = {', '.join(values)}."
        )
