"""What `run` and `analyze` return."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from editsuite.analysis import overview
from editsuite.contracts import Analysis, LabelledRun, flatten
from editsuite.report import Report, Section, files, terminal


class Results:
    """Runs and their analyses."""

    def __init__(self, runs: Sequence[LabelledRun], sections: Sequence[Section]) -> None:
        self.runs = runs
        self.analyses = {section.name: section.analysis for section in sections}
        self._sections = sections

    def __repr__(self) -> str:
        return f"<Results of {len(self.runs)} runs: {len(self.samples)} cases, {self.failed} failed>"

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every run's rows, the failed ones too, led by the columns model, task, editor and seed."""
        frames = [run.samples.assign(**overview.identity(run)) for run in self.runs]
        samples = pd.concat(frames, ignore_index=True)
        return samples[list(dict.fromkeys([*overview.KEYS, *samples.columns]))]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each run and score, with its mean, standard error and n."""
        return pd.DataFrame(
            overview.means(self.runs), columns=[*overview.KEYS, "score", "mean", "stderr", "n"]
        )

    @property
    def failed(self) -> int:
        return sum(run.failed for run in self.runs)

    def to_json(self) -> dict[str, Any]:
        """The analyses by name, without their figures."""
        return {name: _to_json(analysis) for name, analysis in self.analyses.items()}

    def show(self, full: bool = False, whole: Sequence[str] = ()) -> None:
        """Prints the main tables and findings; with `full` all of them, or all tables of those in `whole`."""
        terminal.show(self._report(), full, whole)

    def write(self, folder: str | Path) -> Path:
        """Writes report.html, tables/ and figures/ into `folder`, and returns the page's path."""
        return files.write(self._report(), Path(folder))

    def _report(self) -> Report:
        identities = [overview.identity(run) for run in self.runs]
        return Report(
            runs=len(self.runs),
            shared={
                key: value for key, value in identities[0].items() if all(i[key] == value for i in identities)
            },
            caveats=list(overview.caveats(self.runs)),
            sections=[
                Section("overview", "Overview", Analysis(tables=overview.tables(self.runs))),
                *self._sections,
            ],
            cases=self.samples,
            main_columns={"case_id", *overview.KEYS, *self.summary["score"]},
        )


def _to_json(analysis: Analysis) -> dict[str, Any]:
    return {
        "findings": list(analysis.findings),
        "tables": [
            {
                "name": table.name,
                "title": table.title,
                "note": table.note,
                "rows": list(map(flatten, table.rows)),
            }
            for table in analysis.tables
        ],
        "skipped": list(map(asdict, analysis.skipped)),
        "error": analysis.error,
    }
