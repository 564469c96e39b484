"""A table as CSV and as LaTeX."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from editsuite.contracts import Table, flatten
from editsuite.report.layout import TextColumn, blocks, headings, lay_out, printable

ROWS_ON_A_PAGE, COLUMNS_ON_A_PAGE = 45, 7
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
    split = len(layout.keys[:-1]) if len(layout.columns) > COLUMNS_ON_A_PAGE else 0
    columns = layout.columns[split:]
    alignment = "".join("r" if c.numeric else "p{5cm}" if c.is_prose else "l" for c in columns)
    caption = rf"\caption{{{_escape(f'{layout.title}. {table.note}'.strip())}}}"
    head = [r"\toprule", " & ".join(_escape(column.heading) for column in columns) + r" \\", r"\midrule"]
    body = list(_body(layout.keys[:split], columns))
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
            *(r"\begin{table}", r"\centering", caption, r"\smallskip"),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule", r"\end{tabular}}"),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _body(broad: Sequence[TextColumn], columns: Sequence[TextColumn]) -> Iterator[str]:
    for subheading, rows in blocks(broad, columns):
        if subheading:
            yield rf"\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{_escape(subheading)}}}}} \\"
        for row in rows:
            cells = zip(row, columns, strict=True)
            yield (
                " & ".join(_number(cell) if column.numeric else _escape(cell) for cell, column in cells)
                + r" \\"
            )


def _escape(text: str) -> str:
    return printable(text).translate(_LATEX_ESCAPES)


def _number(text: str) -> str:
    powers = re.sub(r"(?<=\d)e-0?(\d+)\b", r"$\\times10^{-\1}$", _escape(text))
    return re.sub(r"(?<![\w{])-(?=\d)", "$-$", powers)
