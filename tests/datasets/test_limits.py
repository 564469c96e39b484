"""Input that is too large is refused, by name, before it can use up the memory."""

import json
import os
import subprocess
import sys
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from editsuite_plugins.datasets.limits import DEPTH, RECORD_CHARACTERS, TEXT_CHARACTERS

CAPPED = """
import json, resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_AS, (700_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60,) * 2)
from editsuite.catalog.tasks import find_tasks, load_cases
from editsuite.contracts import read_yaml
from editsuite.runner.arguments import settings

for path in Path(sys.argv[1]).glob("[!_]*"):
    try:
        if path.suffix == ".args":
            settings(path.name, path.read_text())
        elif path.suffix == ".hparams":
            read_yaml(path)
        else:
            load_cases(*find_tasks(str(path)), None)
    except Exception as error:
        print(json.dumps([path.name, f"{type(error).__name__}: {error}"]))
"""
ALIASES = "[&a0 x, " + ", ".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)) + "]"
MERGES = "[&a0 {x: 1}, " + ", ".join(f"&a{n + 1} {{<<: [*a{n}, *a{n}]}}" for n in range(40)) + "]"
DEEP = "[" * 100_000 + "]" * 100_000
FACT = '{"prompt": "A", "target_new": "x", "more": '


def text(*pieces):
    """A piece is a text, or a text and how often it is repeated."""

    def write(path):
        path.write_text("".join(p if isinstance(p, str) else p[0] * p[1] for p in pieces))

    return write


def folder(name, content):
    def write(path):
        path.mkdir()
        (path / name).write_text(content)

    return write


def workbook(old, new, padding=0):
    """With `old` replaced in its sheet, which then gets megabytes of spaces."""

    def write(path):
        book = Workbook()
        book.active.append(["prompt", "target_new"])
        book.active.append(["A", "x"])
        book.save(plain := BytesIO())
        with ZipFile(plain) as source, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as target:
            for name in source.namelist():
                with target.open(name, "w") as part:
                    is_sheet = name.endswith("sheet1.xml")
                    part.write(source.read(name).replace(old.encode(), new.encode() if is_sheet else b""))
                    part.writelines(b" " * 10**6 for _ in range(padding * is_sheet))

    return write


def sparse(path):
    with path.open("wb") as file:
        file.truncate(10**9 + 1)


def includes(path):
    for n in range(40):
        path.with_name(f"_{n}.yaml").write_text(f"include: [_{n + 1}.yaml, _{n + 1}.yaml]")
    path.with_name("_40.yaml").write_text("tag: a")
    path.write_text("include: _0.yaml")


END = "</sheetData>"
WHOLE_SHEET = 'ref="C1:XFD1048576"'
INPUTS = {
    "aliases.yaml": (text(f"task: {ALIASES}"), "aliases written out"),
    "aliases.hparams": (text(f"layers: {ALIASES}"), "aliases written out"),
    "aliases.args": (text(f"layers={ALIASES}"), "aliases written out"),
    "aliases_card": (folder("README.md", f"---\nlicense: {ALIASES}\n---\n"), "aliases written out"),
    "second_card": (folder(".huggingface.yaml", f"tags: {ALIASES}"), "aliases written out"),
    "merges.hparams": (text(f"layers: {MERGES}"), "aliases written out"),
    "texts.hparams": (text("a: [&a ", ("x", 100_000), (", *a", 10_000), "]"), "aliases written out"),
    "cycle.yaml": (text("task: &a [*a]"), "a value that holds it"),
    "deep.yaml": (text(f"task: {DEEP}"), "nested more than 50 deep"),
    "deep.args": (text(f"revision={DEEP}"), "nested more than 50 deep"),
    "long.yaml": (sparse, "longer than 1,000,000 characters"),
    "includes.yaml": (includes, "includes more than 100 files"),
    "deep.json": (text(f"[{FACT}{DEEP}}}]"), "nested more than 50 deep"),
    "deep.jsonl": (text(f"{FACT}{DEEP}}}"), "nested more than 50 deep"),
    "record.json": (text(f"[{FACT}[", ("{},", 12_000_000), "0]}]"), "larger than 2,000,000"),
    "record.jsonl": (text(f"{FACT}[", ("{},", 12_000_000), "0]}"), "larger than 2,000,000"),
    "string.json": (text(f'[{FACT}"', ("x", 5_000_000), '"}]'), "larger than 2,000,000"),
    "record.csv": (text("prompt,target_new\n", ("ab,", 12_000_000)), "line 2: the record is larger"),
    "cell.csv": (text("prompt,target_new\n", ("x", 200_000), ",y"), "line 2: a text is longer than"),
    "columns.jsonl": (text(*(f'{{"c{n}": 1}}\n' for n in range(20_000))), "more than 1,000 columns"),
    "inflating.xlsx": (workbook(END, END, padding=260), "250,000,000 bytes when unpacked"),
    "far.xlsx": (workbook(END, f'<row r="1048576"><c r="XFD1048576"/></row>{END}'), "A1:XFD1048576"),
    "merged.xlsx": (workbook(END, f"{END}<mergeCells><mergeCell {WHOLE_SHEET}/></mergeCells>"), "000 cells"),
    "linked.xlsx": (workbook(END, f"{END}<hyperlinks><hyperlink {WHOLE_SHEET}/></hyperlinks>"), "000 cells"),
    "entity.xlsx": (workbook("<worksheet ", '<!DOCTYPE w [<!ENTITY a "b">]><worksheet '), "XML entities"),
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("needs a cap on memory")
    inputs = tmp_path_factory.mktemp("large")
    for name, (write, _) in INPUTS.items():
        write(inputs / name)
    workbook('ref="A1:B2"', 'ref="A1:XFD1048576"')(inputs / "declared.xlsx")
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread reserves memory
    done = subprocess.run([sys.executable, "-c", CAPPED, inputs], env=env, stdout=subprocess.PIPE, check=True)
    for path in inputs.glob("*.*"):
        path.unlink()
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("name", INPUTS)
def test_it_is_refused_under_a_memory_cap(name, errors):
    message = errors[name]
    assert message.startswith(("EditSuiteError", "BadRecords")) and len(message) < 500
    assert INPUTS[name][1] in message and name.removesuffix(".jsonl") in message


def test_a_range_that_a_sheet_only_declares_is_passed_over(errors):
    assert "declared.xlsx" not in errors


def test_texts_and_nesting_are_read_up_to_their_limits(write, load, refusal):
    def file(length, depth):
        nested = json.loads("[" * (depth - 1) + "0" + "]" * (depth - 1))
        return write("a.jsonl", [{"prompt": "x" * length, "target_new": "y", "more": nested}])

    assert len(load(file(TEXT_CHARACTERS, DEPTH)).cases[0].requests[0].prompt) == TEXT_CHARACTERS
    assert "line 1: prompt: a text is longer than" in refusal(file(TEXT_CHARACTERS + 1, DEPTH))
    assert "line 1: the record is nested" in refusal(file(1, DEPTH + 1))


def test_a_long_array_of_large_records_is_read_to_its_end(write, load, refusal):
    sizes = [RECORD_CHARACTERS * tenths // 10 for tenths in (4, 9, 0, 9, 5, 9)]
    lines = [json.dumps({"prompt": "A", "target_new": str(n), "more": ["x" * n]}) for n in sizes]
    array = "[\n" + ",\n".join(lines)
    assert [int(case.requests[0].target_new) for case in load(write("a.json", array + "]")).cases] == sizes
    assert "line 8: not valid JSON at column 7" in refusal(write("a.json", array + ',\n{"a": }]'))


@pytest.mark.parametrize(
    ("rows", "length"),
    [(200_000, 1), (1_000, 5_000)],
    ids=["many values", "a repeated text"],
)
def test_a_small_parquet_file_that_unpacks_to_too_much(rows, length, tmp_path, refusal, monkeypatch):
    monkeypatch.setattr("editsuite_plugins.datasets.arrow.FILE_BYTES", 1_500_000)
    pq.write_table(pa.table({"prompt": ["x" * length] * rows}), tmp_path / "a.parquet")
    assert "a.parquet has more than 1,500,000 bytes when unpacked" in refusal(tmp_path / "a.parquet")


def test_a_large_parquet_record_and_a_large_text_file(tmp_path, write, refusal, monkeypatch):
    pq.write_table(pa.table({"more": [["x" * RECORD_CHARACTERS]]}), tmp_path / "a.parquet")
    assert "a.parquet, record 1: the record is larger" in refusal(tmp_path / "a.parquet")
    monkeypatch.setattr("editsuite_plugins.datasets.values.FILE_BYTES", 10)
    assert "a.csv has more than 10 bytes" in refusal(write("a.csv", "prompt,target_new\nA,x\n"))
