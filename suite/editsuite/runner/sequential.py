"""Sequential editing: each update is made on what the ones before it left, and all are scored again later.

Rows are written after every update, and the weights and the editor's state only now and then. A resumed run
loads the last of those and makes the updates since then again, without scoring them twice.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from time import monotonic
from typing import Any

from editsuite.contracts import Column, Edit, EditSuiteError, Group, InPlace, State, describe
from editsuite.engine import Engine, SavedEdit, WorkingCopy
from editsuite.engine.memory import OUT_OF_MEMORY
from editsuite.engine.saved_edit import Origin
from editsuite.engine.tensor_file import Damaged
from editsuite.results import CHECKPOINTS, SAMPLES
from editsuite.runner import rows, waypoint
from editsuite.runner.examiner import Cases, Notes, notes_by_case
from editsuite.runner.loop import Loop
from editsuite.runner.rows import AT_END, EDITS_APPLIED, WEIGHT_CHANGE, Row

SECONDS_BETWEEN_WAYPOINTS = 30


class Sequential(Loop):
    engine: WorkingCopy

    def __init__(self, engine: Engine, *args: Any) -> None:
        super().__init__(WorkingCopy(engine), *args)
        self.state: State = {}
        self.waypoint = self.ledger.folder.path / waypoint.FILE
        self._next_waypoint = monotonic() + SECONDS_BETWEEN_WAYPOINTS
        self._starts = [0, *accumulate(map(len, self.updates))]  # each update's first case, and the end

    def resume(self) -> Sequence[Cases]:
        """Everything after a failed case depends on it, so it is tried again only once the run is through."""
        ledger, kept = self.ledger, self.ledger.rows[SAMPLES]
        if ledger.record.finished and len(kept) == self._starts[-1] and not ledger.run().failed:
            return []
        checked = ledger.rows[CHECKPOINTS]
        if ledger.record.finished:
            self.waypoint.unlink(missing_ok=True)
            kept = list(takewhile(lambda row: row["status"] == "ok", kept))
            checked = [row for row in checked if row["status"] == "ok"]
        ids = (case.case_id for case in self.job.workload.cases)
        in_order = sum(takewhile(bool, (row["case_id"] == i for row, i in zip(kept, ids, strict=False))))
        kept = kept[: max(start for start in self._starts if start <= in_order)]
        # In this order, so that a kill leaves no checkpoint of edits that the samples no longer have.
        ledger.replace(CHECKPOINTS, [row for row in checked if row[EDITS_APPLIED] <= _applied(kept)])
        ledger.replace(SAMPLES, [{k: v for k, v in row.items() if not k.endswith(AT_END)} for row in kept])
        return self.updates

    def prepare(self, pending: Sequence[Cases]) -> Sequence[Cases]:
        """Loads the waypoint only now, since an editor prepares on the unedited model."""
        super().prepare(pending)
        if not self.waypoint.exists():
            return pending
        try:
            done, total, state = waypoint.read(self.waypoint)
        except Damaged as error:
            self.progress.say(f"{error} The edits so far are made again.", "yellow")
            return pending
        if self._starts[done] > len(self.ledger.rows[SAMPLES]):  # rows were deleted by hand
            self.waypoint.unlink()
            return pending
        self.engine.apply(total)
        self.state = state
        return pending[done:]

    def advance(self, pending: Sequence[Cases]) -> int:
        update, index = pending[0], len(self.updates) - len(pending)
        first, last = self._starts[index : index + 2]
        if stored := self.ledger.rows[SAMPLES][first:last]:
            if stored[0][EDITS_APPLIED] is not None:
                self.engine.budget.retrying(lambda: self._apply(update))
        else:
            self.ledger.add(SAMPLES, self._edit_and_score(update))
        if any(first < checkpoint <= last for checkpoint in self.config.checkpoints or ()):
            self._checkpoint(last)
        if len(pending) == 1:
            self._conclude()
        elif monotonic() >= self._next_waypoint and self.engine.changed_in_place is None:
            started = monotonic()
            waypoint.write(self.waypoint, index + 1, self.engine.total, self.state)
            # A large model's waypoint takes a while, and should cost a twentieth of the time at most.
            self._next_waypoint = monotonic() + max(SECONDS_BETWEEN_WAYPOINTS, 20 * (monotonic() - started))
        return 1

    def finish(self) -> list[Column]:
        """Sets each case's scores at the end beside those right after its edit."""
        columns = super().finish()
        scores = [
            c for metric in self.examiner.metrics for c in metric.columns if c.higher_is_better is not None
        ]
        samples, applied = self.ledger.rows[SAMPLES], _applied(self.ledger.rows[SAMPLES])
        final = {
            row["case_id"]: row for row in self.ledger.rows[CHECKPOINTS] if row[EDITS_APPLIED] == applied
        }
        ends = [
            {c.name + AT_END: final.get(row["case_id"], {}).get(c.name) for c in scores} for row in samples
        ]
        self.ledger.replace(SAMPLES, [row | end for row, end in zip(samples, ends, strict=True)])
        self.waypoint.unlink(missing_ok=True)
        return columns + [
            replace(c, name=c.name + AT_END, description=f"{c.name} after all edits") for c in scores
        ]

    def _apply(self, update: Cases) -> Notes:
        with self.progress.timed("edit"):
            edit, state = self.editor.edit_next(Group.of(update, self.config.seed), self.state)
            try:
                self.engine.apply(edit)
            except Exception as error:
                if isinstance(edit, InPlace):
                    raise _HalfChanged(
                        f"The edit of case {update[0].case_id} failed ({describe(error)}), and may have left "
                        "the weights half changed. The sequence stops; the same command tries it again."
                    ) from error
                raise
        self.state = state
        return notes_by_case(edit, update)

    def _edit_and_score(self, update: Cases) -> list[Row]:
        """An update that fails is left out, and the sequence goes on."""

        def attempt() -> Notes | Exception:
            try:
                return self._apply(update)
            except (*OUT_OF_MEMORY, _HalfChanged):
                raise
            except Exception as error:
                return error

        if isinstance(notes := self.engine.budget.retrying(attempt), Exception):
            return [rows.raised(case, notes) | {EDITS_APPLIED: None} for case in update]
        return self._score(update, _applied(self.ledger.rows[SAMPLES]) + len(update), notes)

    def _checkpoint(self, reached: int) -> None:
        samples = self.ledger.rows[SAMPLES][:reached]
        applied = _applied(samples)
        done = {row["case_id"] for row in self.ledger.rows[CHECKPOINTS] if row[EDITS_APPLIED] == applied}
        edited = {row["case_id"] for row in samples if row[EDITS_APPLIED] is not None}
        cases = [
            case for case in self.job.workload.cases if case.case_id in edited and case.case_id not in done
        ]
        size = 4 * self.engine.budget.cases_in_flight
        with self.progress.bar(f"Scoring again after {applied:,} edits (cases)", len(cases)) as advance:
            for start in range(0, len(cases), size):
                self.ledger.add(CHECKPOINTS, self._score(part := cases[start : start + size], applied, {}))
                advance(len(part))

    def _score(self, cases: Cases, applied: int, notes: Notes) -> list[Row]:
        edit = Edit(prefix=self.engine.total.prefix)  # the deltas are in the weights
        found = self.engine.budget.retrying(lambda: self.examiner.rows_under(edit, cases, notes))
        state = {EDITS_APPLIED: applied, WEIGHT_CHANGE: self.engine.weight_change}
        return [row | state for row in found]

    def _conclude(self) -> None:
        engine, config = self.engine, self.config
        if engine.total.deltas and not engine.total.prefix:
            pairs = zip(self.job.workload.cases, self.ledger.rows[SAMPLES], strict=True)
            requests = [r for case, row in pairs if row[EDITS_APPLIED] is not None for r in case.requests]
            origin = Origin(model=config.model, editor=config.editor, seed=config.seed, requests=requests)
            SavedEdit.of(engine.total, origin, engine.unedited.model).save(self.ledger.folder.path)
        if self.job.protocol.abilities:
            self.ledger.record.abilities = self.job.protocol.abilities.compare(engine)


class _HalfChanged(EditSuiteError):
    pass


def _applied(samples: Sequence[Row]) -> int:
    return next((row[EDITS_APPLIED] for row in reversed(samples) if row[EDITS_APPLIED] is not None), 0)
