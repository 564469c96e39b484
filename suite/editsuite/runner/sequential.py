"""Sequential editing: each update is made on what the ones before it left, and all are scored again later.

Rows are written after every update, and the weights and the editor's state only now and then. A resumed run
loads the last of those and makes the updates since then again, without scoring them twice.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile
from time import monotonic
from typing import Any

from editsuite.contracts import (
    AT_END,
    EDITS_APPLIED,
    WEIGHT_CHANGE,
    Column,
    Edit,
    EditSuiteError,
    Group,
    InPlace,
    Run,
    State,
    describe,
)
from editsuite.engine import Engine, SavedEdit, WorkingCopy, saved_edit
from editsuite.engine.memory import OUT_OF_MEMORY
from editsuite.engine.tensor_file import Damaged
from editsuite.results import CHECKPOINTS, SAMPLES
from editsuite.runner import rows, waypoint
from editsuite.runner.examiner import Cases, Notes, notes_by_case
from editsuite.runner.loop import Loop
from editsuite.runner.rows import Row

SECONDS_BETWEEN_WAYPOINTS = 30


class Sequential(Loop):
    engine: WorkingCopy

    def __init__(self, engine: Engine, *args: Any) -> None:
        super().__init__(WorkingCopy(engine), *args)
        self.state: State = {}
        self.waypoint = self.ledger.folder.path / waypoint.FILE
        self._next_waypoint = monotonic() + SECONDS_BETWEEN_WAYPOINTS
        self._starts = [0, *accumulate(map(len, self.updates))]  # each update's first case, and the end
        self._checkpoints = frozenset(self.config.checkpoints or ())  # each is the end of an update
        measured = (column for metric in self.examiner.metrics for column in metric.columns)
        self._scores = [column for column in measured if column.higher_is_better is not None]

    def run(self) -> Run:
        run = super().run()
        self.waypoint.unlink(missing_ok=True)  # only now, or a kill at the very end would cost every edit
        return run

    def resume(self) -> Sequence[Cases]:
        """Everything after a failed case depends on it, so it is tried again only when that is asked for."""
        ledger = self.ledger
        kept, checked = ledger.rows[SAMPLES], ledger.rows[CHECKPOINTS]
        if ledger.record.finished:
            if self.job.protocol.retry_failed and ledger.run().failed:
                self.waypoint.unlink(missing_ok=True)
                kept = list(takewhile(lambda row: row["status"] == "ok", kept))
                checked = [row for row in checked if row["status"] == "ok"]
            elif self._scored_up_to(self._starts[-1]):
                return []
        (ledger.folder.path / saved_edit.FILE).unlink(missing_ok=True)
        ids = (case.case_id for case in self.job.workload.cases)
        in_order = sum(takewhile(bool, (row["case_id"] == i for row, i in zip(kept, ids, strict=False))))
        kept = kept[: max(start for start in self._starts if start <= in_order)]
        reached = {_applied(kept[:count]) for count in self._checkpoints if count <= len(kept)}
        ends = {column.name + AT_END for column in self._scores}
        # In this order, so that a kill leaves no checkpoint of edits that the samples no longer have.
        ledger.replace(CHECKPOINTS, [row for row in checked if row[EDITS_APPLIED] in reached])
        ledger.replace(SAMPLES, [{k: v for k, v in row.items() if k not in ends} for row in kept])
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
        if not self._scored_up_to(self._starts[done]):  # rows were deleted by hand
            self.waypoint.unlink()
            return pending
        self.engine.apply(total)
        self.state = state
        return pending[done:]

    def advance(self, pending: Sequence[Cases]) -> int:
        update, index = pending[0], len(self.updates) - len(pending)
        first, last = self._starts[index : index + 2]
        if not (stored := self.ledger.rows[SAMPLES][first:last]):
            self.ledger.add(SAMPLES, self._edit_and_score(update))
        elif stored[0][EDITS_APPLIED] is not None and isinstance(error := self._attempt(update), Exception):
            raise EditSuiteError(
                f"The edit of case {update[0].case_id} succeeded before and fails now ({describe(error)}), "
                "so the sequence cannot be resumed."
            ) from error
        if last in self._checkpoints:
            self._checkpoint(last)
        if len(pending) == 1:
            self._conclude()
        elif monotonic() >= self._next_waypoint and self._held_by_deltas:
            started = monotonic()
            waypoint.write(self.waypoint, index + 1, self.engine.total, self.state)
            # A large model's waypoint takes a while, and should cost a twentieth of the time at most.
            self._next_waypoint = monotonic() + max(SECONDS_BETWEEN_WAYPOINTS, 20 * (monotonic() - started))
        return 1

    def finish(self) -> None:
        """Sets each case's scores at the end beside those right after its edit."""
        super().finish()
        samples, checked = self.ledger.rows[SAMPLES], self.ledger.rows[CHECKPOINTS]
        place, applied = {row["case_id"]: i for i, row in enumerate(samples)}, _applied(samples)
        self.ledger.replace(
            CHECKPOINTS, sorted(checked, key=lambda r: (r[EDITS_APPLIED], place[r["case_id"]]))
        )
        final = {row["case_id"]: row for row in checked if row[EDITS_APPLIED] == applied}
        ends = [
            {c.name + AT_END: final.get(row["case_id"], {}).get(c.name) for c in self._scores}
            for row in samples
        ]
        self.ledger.replace(SAMPLES, [row | end for row, end in zip(samples, ends, strict=True)])

    def columns(self) -> list[Column]:
        return super().columns() + [
            replace(c, name=c.name + AT_END, description=f"{c.name} after all edits") for c in self._scores
        ]

    @property
    def _held_by_deltas(self) -> bool:
        """Whether a file can hold the edits so far. Otherwise a resumed run makes them all again."""
        return self.engine.changed_in_place is None and not self.engine.total.prefix

    def _apply(self, update: Cases) -> Notes:
        with self.progress.timed("edit"):
            edit, state = self.editor.edit_next(Group.of(update, self.config.seed), self.state)
            before = self.engine.total
            try:
                self.engine.apply(edit)
            except Exception as error:
                if isinstance(edit, InPlace) or self.engine.total is not before:
                    raise _HalfChanged(
                        f"The edit of case {update[0].case_id} failed ({describe(error)}), and may have left "
                        "the weights half changed. The sequence stops; the same command tries it again."
                    ) from error
                raise
        self.state = state
        return notes_by_case(edit, update)

    def _attempt(self, update: Cases) -> Notes | Exception:
        def attempt() -> Notes | Exception:
            try:
                return self._apply(update)
            except (*OUT_OF_MEMORY, _HalfChanged):
                raise
            except Exception as error:
                return error

        return self.engine.budget.retrying(attempt)

    def _edit_and_score(self, update: Cases) -> list[Row]:
        """An update that fails is left out, and the sequence goes on."""
        if isinstance(notes := self._attempt(update), Exception):
            return [rows.raised(case, notes) | {EDITS_APPLIED: None} for case in update]
        return self._score(update, _applied(self.ledger.rows[SAMPLES]) + len(update), notes)

    def _scored_up_to(self, reached: int) -> bool:
        """Whether every row is there that so many cases give."""
        earlier = (count for count in self._checkpoints if count <= reached)
        return reached <= len(self.ledger.rows[SAMPLES]) and not any(map(self._unscored, earlier))

    def _unscored(self, checkpoint: int) -> Cases:
        samples = self.ledger.rows[SAMPLES][:checkpoint]
        applied = _applied(samples)
        done = {row["case_id"] for row in self.ledger.rows[CHECKPOINTS] if row[EDITS_APPLIED] == applied}
        due = {row["case_id"] for row in samples if row[EDITS_APPLIED] is not None} - done
        return [case for case in self.job.workload.cases[:checkpoint] if case.case_id in due]

    def _checkpoint(self, reached: int) -> None:
        if not (cases := self._unscored(reached)):
            return
        applied = _applied(self.ledger.rows[SAMPLES][:reached])
        size = 4 * self.engine.budget.cases_in_flight()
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
        if engine.total.deltas and self._held_by_deltas:
            pairs = zip(self.job.workload.cases, self.ledger.rows[SAMPLES], strict=True)
            requests = [r for case, row in pairs if row[EDITS_APPLIED] is not None for r in case.requests]
            origin = saved_edit.Origin(
                model=config.model, editor=config.editor, seed=config.seed, requests=requests
            )
            SavedEdit.of(engine.total, origin, engine.unedited.model).save(self.ledger.folder.path)
        if self.job.protocol.abilities:
            self.ledger.record.abilities = self.job.protocol.abilities.compare(engine)


class _HalfChanged(EditSuiteError):
    pass


def _applied(samples: Sequence[Row]) -> int:
    return next((row[EDITS_APPLIED] for row in reversed(samples) if row[EDITS_APPLIED] is not None), 0)
