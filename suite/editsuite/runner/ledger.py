"""A run's record and rows. They are the same in every process, and the leader keeps the folder in step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from editsuite.contracts import EditSuiteError, Record, Run
from editsuite.engine import Progress
from editsuite.engine.team import Team
from editsuite.results import CHECKPOINTS, SAMPLES, RunFolder, make_run
from editsuite.runner.rows import TRACEBACK, Row


class Ledger:
    record: Record
    rows: dict[str, list[Row]]
    """By file: `SAMPLES` and `CHECKPOINTS`."""

    def __init__(self, folder: RunFolder, team: Team, progress: Progress) -> None:
        self.folder, self.team, self.progress = folder, team, progress

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Only the leader reads and writes, so machines need not share a file system."""
        folder, team = self.folder, self.team
        if len(set(team.exchange(folder.path.name))) > 1:
            raise EditSuiteError(
                "The processes differ in their data, weights, settings or plugins' versions."
            )
        with folder.locked() if team.leads else nullcontext():
            files = {name: folder.rows(name) if team.leads else [] for name in (SAMPLES, CHECKPOINTS)}
            self.rows = team.exchange(files)[0]
            record = team.exchange(folder.record().model_dump(mode="json") if team.leads else None)[0]
            self.record = Record.model_validate(record)
            yield

    def replace(self, name: str, rows: Sequence[Row]) -> None:
        self.rows[name] = list(rows)
        if self.team.leads:
            self.folder.replace_rows(rows, name)

    def add(self, name: str, rows: Sequence[Row]) -> None:
        tracebacks = [f"case {row['case_id']}\n{row.pop(TRACEBACK)}" for row in rows if TRACEBACK in row]
        self.rows[name] += rows
        if self.team.leads:
            self.folder.append_rows(rows, name)
            self.folder.log(tracebacks)

    def save(self) -> None:
        """Writes the record, with the time that has passed since it was last written."""
        timings, seconds = self.record.timings, self.progress.seconds
        timings |= {phase: round(timings.get(phase, 0) + spent, 3) for phase, spent in seconds.items()}
        seconds.clear()
        if self.team.leads:
            self.record.failed = self.run().failed if self.record.finished else None
            self.folder.write_record(self.record)

    def run(self) -> Run:
        return make_run(self.folder.path, self.record, self.rows[SAMPLES], self.rows[CHECKPOINTS])
