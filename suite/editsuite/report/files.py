"""Writes the report's files into a folder that may hold others."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from editsuite.contracts import describe, replacing
from editsuite.report import export, figures, page
from editsuite.report.content import Report

PAGE = "report.html"
MANIFEST = ".report-files"


def write(report: Report, folder: Path) -> Path:
    files: dict[str, bytes] = {}
    images: dict[str, bytes] = {}
    for section in report.sections:
        for table in section.analysis.tables:
            files[f"tables/{section.stem(table)}.csv"] = export.to_csv(table).encode()
            files[f"tables/{section.stem(table)}.tex"] = export.to_latex(table).encode()
        for figure in section.analysis.figures:
            stem = section.stem(figure)
            try:
                formats = figures.render(figure)
            except Exception as error:  # a plugin's drawing code, which must not cost the rest
                failure = f"The figure {stem} could not be drawn: {describe(error)}"
                print(failure, file=sys.stderr)
                report = replace(report, caveats=[*report.caveats, failure])
            else:
                files |= {f"figures/{stem}.{suffix}": content for suffix, content in formats.items()}
                images[stem] = formats["png"]
    files[PAGE] = page.to_html(report, images).encode()
    _remove_outdated(folder, keep=files)
    for name, content in {MANIFEST: "\n".join(files).encode(), **files}.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    return folder / PAGE


def _remove_outdated(folder: Path, keep: Collection[str]) -> None:
    """An earlier report's tables and figures would pass for this one's."""
    manifest = folder / MANIFEST
    outdated = set(manifest.read_text("utf-8").splitlines()) - set(keep) if manifest.exists() else set()
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        if path.relative_to(folder).as_posix() in outdated:
            path.unlink()
