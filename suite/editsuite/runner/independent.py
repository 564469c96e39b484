"""Single and batch editing: every update is made on the unedited model, so many go at once."""

from collections.abc import Sequence
from contextlib import suppress

from editsuite.contracts import Edit, EditSuiteError, Group, InPlace
from editsuite.engine import WorkingCopy
from editsuite.results import SAMPLES
from editsuite.runner.abilities import Abilities
from editsuite.runner.examiner import Cases, isolating_failures, notes_by_case
from editsuite.runner.loop import Loop
from editsuite.runner.rows import Row


class Independent(Loop):
    _only_edit: Edit | InPlace | None = None
    """Kept for lm-eval, which needs the run to be one update."""

    def resume(self) -> Sequence[Cases]:
        """Keeps the updates whose cases all succeeded."""
        ok = {row["case_id"]: row for row in self.ledger.rows[SAMPLES] if row["status"] == "ok"}
        pending, kept = [], []
        for update in self.updates:
            if all(case.case_id in ok for case in update):
                kept += [ok[case.case_id] for case in update]
            else:
                pending.append(update)
        if pending:
            self.ledger.replace(SAMPLES, kept)
        return pending

    def advance(self, pending: Sequence[Cases]) -> int:
        team = self.engine.team
        if len(pending) < min(team.size, len(pending[0])):  # its cases keep more processes busy
            count, own = 1, self._together(pending[0])
        else:
            count = min(min(team.exchange(self._capacity())) * team.size, len(pending))
            own = self._alone(team.share(pending[:count]))
        self.ledger.add(SAMPLES, [row for rows in team.exchange(own) for row in rows])
        return count

    def _capacity(self) -> int:
        """How many updates one process takes at a time."""
        budget, shape, hparams = self.engine.budget, self.engine.architecture, self.job.hparams
        cases = self.batch_size or budget.cases_in_flight(
            hparams.operations(shape, 1) - hparams.operations(shape, 0)
        )
        count = int(cases * budget.share) // self.config.edits_per_update
        if self.batch_size is None and (held := self.editor.bytes_per_edit()):
            count = min(count, budget.bytes // held)
        return max(count, 1)

    def _alone(self, updates: Sequence[Cases], scored: Cases | None = None) -> list[Row]:
        """Rows for all of the updates' cases, or only for those in `scored`."""

        def wanted(update: Cases) -> Cases:
            return update if scored is None else scored

        def edit_and_score(batch: Sequence[Cases]) -> list[Row]:
            with self.progress.timed("edit"):
                edits = self.editor.edit([Group.of(update, self.config.seed) for update in batch])
            made = list(zip(edits, batch, strict=True))
            if self.job.protocol.abilities:
                self._only_edit = edits[0]
            notes = {key: value for pair in made for key, value in notes_by_case(*pair).items()}
            return self.examiner.rows([(edit, wanted(update)) for edit, update in made], notes)

        def next_batch() -> tuple[int, list[Row]]:
            batch = updates[start : start + self._capacity()]
            return len(batch), isolating_failures(batch, edit_and_score, wanted)

        start = 0
        done: list[Row] = []
        while start < len(updates):
            count, rows = self.engine.budget.retrying(next_batch)
            start, done = start + count, done + rows
        if (abilities := self.job.protocol.abilities) and self._only_edit and self.engine.team.leads:
            self._measure_abilities(abilities, self._only_edit)
        return done

    def _together(self, update: Cases) -> list[Row]:
        """Processes share out one update's value searches and its scoring. Each of them solves it."""
        engine, own = self.engine, self.engine.team.share(update)
        with self.progress.timed("edit"):
            known = set(engine.searched)
            with suppress(Exception):  # a fault comes up again in `edit`, where it is recorded
                engine.budget.retrying(lambda: self.editor.search(Group.of(own, self.config.seed).requests))
            engine.searched |= engine.team.pool({k: v for k, v in engine.searched.items() if k not in known})
        return self._alone([update], own) if own else []

    def _measure_abilities(self, abilities: Abilities, edit: Edit | InPlace) -> None:
        """Of the run's only update. It comes before the rows are written, since they mark it as done."""
        edited = WorkingCopy(self.engine)
        try:
            edited.apply(edit)
        except EditSuiteError:  # it is not finite or does not fit, as its cases' rows say
            return
        self.ledger.record.abilities = abilities.compare(edited)
        self.ledger.save()
