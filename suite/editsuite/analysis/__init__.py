"""Runs the analyzer plugins over stored runs. It loads no model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from editsuite import registry
from editsuite.analysis.labels import in_reading_order, labelled
from editsuite.analysis.results import Results
from editsuite.contracts import Analysis, EditSuiteError, LabelledRun, Run, describe
from editsuite.report import Section
from editsuite.results import load_runs

__all__ = ["Results", "analyze", "analyze_runs"]


def analyze(
    *paths: str | Path,
    output_path: str | Path | None = None,
    analyzers: Sequence[str] | None = None,
    quiet: bool = False,
) -> Results:
    """Analyses the runs at or below `paths`, prints the summary and writes the report to `output_path`."""
    results = analyze_runs(in_reading_order(load_runs(paths)), analyzers)
    if not quiet:
        results.show()
    if output_path is not None:
        results.write(output_path)
    return results


def analyze_runs(runs: Sequence[Run], analyzers: Sequence[str] | None = None) -> Results:
    """Applies the named analyzers, or all installed. One that raises is reported and stops no other."""
    if not runs:
        raise EditSuiteError("There is no run to analyse.")
    if analyzers is None:
        analyzers = [entry.name for entry in registry.list_plugins() if entry.kind == "analyzer"]
    names = dict.fromkeys(map(str.strip, analyzers.split(",")) if isinstance(analyzers, str) else analyzers)
    entries = [registry.find("analyzer", name) for name in names]
    labelled_runs = labelled(runs)
    return Results(labelled_runs, [_apply(entry, labelled_runs) for entry in entries])


def _apply(entry: registry.Entry, runs: Sequence[LabelledRun]) -> Section:
    try:
        analyzer = entry.load()()
        analysis: Analysis = analyzer.analyze(runs)
        analysis = replace(analysis, tables=[table for table in analysis.tables if table.rows])
        return Section(entry.name, entry.summary, analysis, analyzer.headline)
    except Exception as error:
        return Section(entry.name, entry.summary, Analysis(error=describe(error)))
