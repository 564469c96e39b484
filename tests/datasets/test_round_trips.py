"""Random awkward values stay the text that was written, in every format."""

import csv
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

PIECES = [
    *("007", "NA", "None", "null", "nan", "true", "1.50", "1e3", "-0", "2020-01-02", "=1+1", "#N/A", "5%"),
    *(",", ";", "|", "\t", "\n", " ", '"', '""', "'", "\\", "\\n", "{x}", "{{ y }}", "&amp;", "<b>", "#"),
    *("Zoë", "Zoe\u0308", "北京", "😀", "\xa0", "\u2028", "\ufeff", "prompt", "target_new", "Ann"),
]


def awkward(draw):
    return "".join(draw.choices(PIECES, k=draw.choice([1, 1, 2, 6]))).strip() or "NA"


def as_csv(separator, **dialect):
    def write(path, records):
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, records[0], delimiter=separator, **dialect)
            writer.writeheader()
            writer.writerows(records)

    return write


def as_xlsx(path, records):
    book = Workbook()
    for row, values in enumerate([records[0], *(record.values() for record in records)], 1):
        for column, value in enumerate(values, 1):
            book.active.cell(row, column, value).data_type = "s"
    book.save(path)


WRITERS = {
    "commas.csv": as_csv(","),
    "semicolons.csv": as_csv(";", quoting=csv.QUOTE_ALL),
    "bars.csv": as_csv("|", lineterminator="\n"),
    "a.tsv": as_csv("\t"),
    "a.xlsx": as_xlsx,
    "a.parquet": lambda path, records: pq.write_table(pa.Table.from_pylist(records), path),
    "a.json": lambda path, records: path.write_text(json.dumps(records, indent=1)),
    "a.jsonl": lambda path, records: path.write_bytes(
        "\n".join(json.dumps(record, ensure_ascii=False) for record in records).encode()
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WRITERS)
def test_values_come_back_as_they_were_written(name, seed, tmp_path, load):
    draw = random.Random(seed)
    columns = ["subject", "prompt", "target_true", "target_new", "paraphrase_1", "topic"]
    draw.shuffle(columns)
    records = [{column: awkward(draw) for column in columns} for _ in range(100)]
    WRITERS[name](tmp_path / name, records)
    assert records == [
        {key: getattr(case.requests[0], key) for key in ("subject", "prompt", "target_true", "target_new")}
        | {"paraphrase_1": case.probes["paraphrase"][0].prompt, **case.labels}
        for case in load(tmp_path / name).cases
    ]
