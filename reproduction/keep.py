"""Copies finished runs into reproduction/runs without the datasets' text, which is not ours to pass on.

python reproduction/keep.py results
"""

import sys
from pathlib import Path

from editsuite.contracts import Run
from editsuite.results import SAMPLES, RunFolder, load_runs
from editsuite.results.reading import read_rows

KEPT = Path(__file__).with_name("runs")
TEXT = ["prompt", "target_true", "target_new", "error"]


def keep(run: Run, root: Path = KEPT) -> Path:
    """Subjects become numbers, since the intervals resample the cases of one subject together."""
    rows, subjects = read_rows(run.path / SAMPLES), dict[str, int]()
    rows = [{key: value for key, value in row.items() if key not in TEXT} for row in rows]
    rows = [row | {"subject": subjects.setdefault(row["subject"], len(subjects))} for row in rows]
    texts = {key for row in rows for key, value in row.items() if isinstance(value, str)}
    texts -= {"status", *run.config.task.labels}
    if texts or run.failed or not run.record.finished:
        sys.exit(f"{run.path} is unfinished, has failed cases or has more text: {', '.join(texts)}")

    # Paths say where the files lay on one machine. Their hashes stay.
    source = {key: value for key, value in run.config.task.source.items() if key == "sha256"}
    config = run.config.model_copy(
        update={"task": run.config.task.model_copy(update={"source": source, "given": {}})}
    )
    folder = RunFolder(root, config)
    folder.write_record(run.record.model_copy(update={"config": config, "analyses": {}}))
    folder.replace_rows(rows)
    return folder.path


if __name__ == "__main__":
    for finished in load_runs(sys.argv[1:]):
        print(keep(finished))
