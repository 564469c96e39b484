"""One test made in several units: a table, corrected for multiple comparisons, and what it allows to say."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from editsuite.contracts import Cell, PValue, Row, Skip, format_cell
from editsuite_plugins.analyzers.estimators import ALPHA, Effect, holm
from editsuite_plugins.analyzers.units import NotApplicable, Undefined, Unit, grouped

T = TypeVar("T")
U = TypeVar("U", bound=Unit)
NAMES_SHOWN = 4
METHOD = (
    "Brackets are 95% intervals. They and the two-sided p come from a jackknife over clusters of cases that "
    "share a chain or a subject; p Holm is corrected over the rows."
)


def attempt(units: Sequence[U], measure: Callable[[U], T]) -> tuple[dict[U, T], list[Skip]]:
    """What could be measured, and the reasons for the rest."""
    measured, skipped = {}, [] if units else [Skip("no run made an edit", applicable=False)]
    for unit in units:
        try:
            measured[unit] = measure(unit)
        except Undefined as reason:
            skipped.append(Skip(str(reason), unit.name, not isinstance(reason, NotApplicable)))
    return measured, skipped


@dataclass(frozen=True)
class Outcome(Generic[U]):
    unit: U
    cells: Row
    effect: Effect
    adjusted: PValue

    @property
    def sign(self) -> int:
        """The effect's direction; 0 unless it is significant after the correction."""
        return 0 if self.adjusted >= ALPHA else 1 if self.effect.value > 0 else -1


class Family(Generic[U]):
    """`measure` gives a unit's cells: its `n`, and under the heading `tested` the `Effect` to test."""

    def __init__(self, units: Sequence[U], measure: Callable[[U], Row], tested: str) -> None:
        measured, self.skipped = attempt(units, measure)
        effects = [cell for cells in measured.values() if isinstance(cell := cells[tested], Effect)]
        adjusted = holm([effect.p for effect in effects])
        self.tested = tested
        self.outcomes = [
            Outcome(unit, cells, effect, PValue(p))
            for (unit, cells), effect, p in zip(measured.items(), effects, adjusted, strict=True)
        ]

    @property
    def units(self) -> list[U]:
        return [outcome.unit for outcome in self.outcomes]

    @property
    def rows(self) -> list[Row]:
        return [self.row(outcome) for outcome in self.outcomes]

    def row(self, outcome: Outcome[U]) -> Row:
        row: dict[str, Cell] = dict(outcome.unit.label)
        for heading, cell in outcome.cells.items():
            row[heading] = cell
            if heading == self.tested:
                row |= {"p": PValue(outcome.effect.p), "p Holm": outcome.adjusted}
        return row

    def findings(
        self, positive: str, negative: str, unclear: str, only: Container[U] | None = None
    ) -> list[str]:
        """The claim that fits each sign, with its evidence, for all units or `only` some."""
        claims = {1: positive, -1: negative, 0: unclear}
        chosen = (outcome for outcome in self.outcomes if only is None or outcome.unit in only)
        groups = grouped(chosen, lambda outcome: outcome.sign)
        sentences = []
        for group in sorted(groups, key=lambda group: not group[0].sign):
            sign = group[0].sign
            scope = where([each.unit for each in group], len(self.outcomes), "each" if sign else "any")
            sentences.append(f"{claims[sign]}{scope} ({self.evidence(group)}).")
        return sentences

    def evidence(self, group: Sequence[Outcome[U]]) -> str:
        """The numbers behind a claim about outcomes of one sign."""
        first, p = group[0], "p" if len(self.outcomes) == 1 else "Holm p"
        if len(group) == 1:
            effect, adjusted = format_cell(first.effect), format_cell(first.adjusted)
            return f"{self.tested} {effect}, {p} = {adjusted}, n = {first.cells['n']}"
        values = sorted(outcome.effect.value for outcome in group)
        span = f"from {format_cell(values[0])} to {format_cell(values[-1])}"
        return f"{self.tested} {span}, {'each' if first.sign else 'no'} {p} under {ALPHA}"


def where(units: Sequence[Unit], tests: int, quantifier: str = "each") -> str:
    """Which of the tests a claim is about, as a phrase to follow it."""
    names = [unit.name for unit in units]
    if tests == 1:
        return f" for {names[0]}" if names[0] else ""
    if len(names) == tests:
        return f" in {quantifier} of the {tests} tests"
    return f" in {len(names)} of {tests} tests" + (
        f": {'; '.join(names)}" if len(names) <= NAMES_SHOWN else ""
    )
