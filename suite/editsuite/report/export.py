"""A table as CSV and as LaTeX."""

import csv
import io
import re
from collections.abc import Sequence

from editsuite.contracts import Table, flatten
from editsuite.report.layout import headings, lay_out, printable

ROWS_ON_A_PAGE = 45
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # In braces, since `\\` would take either as its option at the start of a row.
    | {"[": "{[}", "*": "{*}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


def to_csv(table: Table) -> str:
    rows = [flatten(row) for row in table.rows]
    header = headings(rows)
    text = io.StringIO()
    lines: list[Sequence[object]] = [header, *([row.get(heading) for heading in header] for row in rows)]
    csv.writer(text).writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell


def to_latex(table: Table) -> str:
    layout = lay_out(table, known={})
    alignment = "".join("r" if column.numeric else "l" for column in layout.columns)
    caption = rf"\caption{{{_escape(f'{layout.title}. {table.note}'.strip())}}}"
    setters = [_number if column.numeric else _escape for column in layout.columns]
    head = [
        r"\toprule",
        " & ".join(_escape(column.heading) for column in layout.columns) + r" \\",
        r"\midrule",
    ]
    body = [
        " & ".join(set_(cell) for set_, cell in zip(setters, row, strict=True)) + r" \\"
        for row in layout.rows
    ]
    if len(body) > ROWS_ON_A_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{alignment}}}",
            *(caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead", *body, r"\bottomrule"),
            r"\end{longtable}}",
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            *(r"\begin{table}", r"\centering", caption),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule", r"\end{tabular}}"),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)


def _number(text: str) -> str:
    powers = re.sub(r"(?<=\d)e-0?(\d+)\b", r"$\\times10^{-\1}$", _escape(text))
    return re.sub(r"(?<![\w{])-(?=\d)", "$-$", powers)
