"""report.html: one file that needs no network."""

import json
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from pandas.api.types import is_numeric_dtype

from editsuite.report.content import Report
from editsuite.report.layout import lay_out


def to_html(report: Report, images: Mapping[str, bytes]) -> str:
    """`images` are the PNG files of the figures that could be drawn, by stem."""
    loader = PackageLoader("editsuite.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("report.html.jinja").render(
        report=report,
        lay_out=lay_out,
        images={stem: b64encode(image).decode() for stem, image in images.items()},
        cases=_cases(report),
    )


def _cases(report: Report) -> dict[str, Any]:
    cases = report.cases.drop(columns=list(report.shared)).dropna(axis="columns", how="all")
    columns = []
    for name, values in cases.items():
        numeric = is_numeric_dtype(values)
        columns.append({"name": name, "numeric": numeric, "main": not numeric or name in report.main_columns})
    return {"columns": columns, "rows": json.loads(cases.to_json(orient="values", double_precision=9))}
