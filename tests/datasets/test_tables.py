"""A researcher's own facts, in CSV, TSV, xlsx and Parquet."""

import csv
import io
import json
from datetime import date

import pandas as pd
import pytest
from openpyxl import Workbook

from editsuite.contracts import Case, Probe, Request

HEADER = ["case_id", "subject", "prompt", "target_true", "target_new", "paraphrase", "topic"]
ROWS = [
    ["4", "The Louvre", "{} is in", "Paris", "Oslo", "{} lies in", "art, old"],
    ["9", "007", "007 was born in", "NA", "1.50", "", "None"],
]
CASES = [
    Case(
        4,
        (Request("The Louvre is in", "Oslo", "Paris", "The Louvre", 10),),
        {"paraphrase": (Probe("The Louvre lies in", "Oslo"),)},
        {"topic": "art, old"},
    ),
    Case(9, (Request("007 was born in", "1.50", "NA", "007", 3),), {}, {"topic": "None"}),
]
TITLED = [["My edits, first draft; prompt them"], [], HEADER, [""] * 7, ROWS[0], [], HEADER, ROWS[1]]


@pytest.fixture
def table(tmp_path):
    """Writes rows in the format that the name's suffix says."""

    def table(rows, name="a.csv", lead="", **dialect):
        path = tmp_path / name
        if path.suffix == ".xlsx":
            book = Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        else:
            csv.writer(text := io.StringIO(), **dialect).writerows(rows)
            path.write_bytes((lead + text.getvalue()).encode())
        return path

    return table


@pytest.fixture
def one_case(table, load):
    """The case of a CSV row with these further columns."""

    def one_case(*columns):
        facts = [("subject", "Ann"), ("prompt", "{} is in"), ("target_true", "Rome"), ("target_new", "Oslo")]
        return load(table(list(zip(*facts, *columns, strict=True)))).cases[0]

    return one_case


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([HEADER, *ROWS], {}),
        ([HEADER, *ROWS], {"name": "a.TSV", "delimiter": "\t"}),
        ([HEADER, *ROWS], {"name": "a.xlsx"}),
        (TITLED, {"name": "a.xlsx"}),
        (TITLED, {"delimiter": ";", "lead": "\ufeffsep=;\r\n"}),
        ([[name.replace("_", " ").title() + " " for name in HEADER], *ROWS], {"quoting": csv.QUOTE_ALL}),
        ([["", *HEADER], *([str(n), *row] for n, row in enumerate(ROWS))], {"lineterminator": "\r"}),
        ([HEADER, *([*row, ""] for row in ROWS)], {}),
    ],
)
def test_a_table_as_it_is_saved_gives_the_same_cases(rows, options, table, load):
    assert load(table(rows, **options)).cases == CASES


def test_parquet_and_json_give_them_too(tmp_path, write, load):
    frame = pd.DataFrame(ROWS, columns=HEADER, index=["x", "y"])
    frame.to_parquet(tmp_path / "a.parquet")
    assert load(tmp_path / "a.parquet").cases == CASES
    assert load(write("a.json", frame.to_json(orient="records"))).cases == CASES


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_task_file_reads_a_table(name, table, write, load):
    table([["Capitals"], ["Country", "New Capital"], ["Peru", "Oslo"]], name)
    keys = "doc_to_text: '{{ Country }} is run from'\ndoc_to_target_new: new_capital"
    [case] = load(write("t.yaml", f"task: t\ndataset_path: {name}\n{keys}")).cases
    assert case.requests == (Request("Peru is run from", "Oslo"),)
    table(TITLED, name)
    assert load(write("t.yaml", f"task: t\ndataset_path: {name}")).cases == CASES


@pytest.mark.parametrize(
    "columns",
    [
        [("paraphrases", "{} lives in\r\n\r\nAnn's home is")],
        [("Paraphrase Prompts", "{} lives in | Ann's home is")],
        [("paraphrase", json.dumps(["{} lives in", "Ann's home is"]))],
        [("paraphrase", repr(["{} lives in", "Ann's home is"]))],
        [("Paraphrase 1", "{} lives in"), ("Paraphrase 2", ""), ("Paraphrase 3", "Ann's home is")],
        [("paraphrase", "{} lives in"), ("paraphrase", "Ann's home is")],
    ],
)
def test_ways_to_type_several_paraphrases(columns, one_case):
    case = one_case(*columns)
    assert case.probes == {"paraphrase": (Probe("Ann lives in", "Oslo"), Probe("Ann's home is", "Oslo"))}
    assert case.labels == {}


@pytest.mark.parametrize("heading", ["rephrase_prompt", "paraphrase_1"])
def test_a_column_of_single_prompts_is_not_split(heading, one_case):
    text = "News | a;\nAnn is in"
    assert one_case((heading, text)).probes["paraphrase"] == (Probe(text, "Oslo"),)


def test_prompts_are_paired_with_their_answers(one_case):
    case = one_case(
        ("neighbours", "Bo is in"),
        ("locality_prompt", "Two and two is\nSnow is"),
        ("locality_answer", "4\nwhite"),
        ("portability_prompt_1", "{} pays in"),
        ("portability_answer_1", "kroner"),
        ("portability_aliases_1", "NOK | crowns"),
        ("multi-hop questions", "Who rules Ann? | Who is Ann's king?"),
        ("multi-hop answer", "Harald"),
        ("text_prompts", "A set {} is empty;\nor not."),
    )
    assert case.probes == {
        "neighborhood": (Probe("Bo is in", "Rome"),),
        "locality": (Probe("Two and two is", "4"), Probe("Snow is", "white")),
        "portability": (Probe("Ann pays in", "kroner", ("NOK", "crowns")),),
        "multi_hop": (Probe("Who rules Ann?", "Harald"), Probe("Who is Ann's king?", "Harald")),
        "text": (Probe("A set {} is empty;\nor not."),),
    }


def test_ordinary_headings_are_labels(one_case):
    names = ["subject_id", "object", "location", "loc", "src", "text", "generation", "label_promt", "sure?"]
    assert one_case(*((name, "007") for name in names)).labels == dict.fromkeys(names, "007")


@pytest.mark.parametrize(
    ("headings", "cells", "cause"),
    [
        ("target_ture", "x", "'target_ture' looks like 'target_true'"),
        ("target", "x", "'target' looks like 'target_true'"),
        ("subjcet", "x", "'subjcet' looks like 'subject'"),
        ("parafrases", "x", "looks like 'paraphrase'"),
        ("paraphrased_version", "x", "looks like 'paraphrase'"),
        ("prompt_2", "x", "looks like 'prompt'"),
        ("Prompt", "x", "line 1: the heading 'Prompt' is given twice"),
        ("target_true,ground_truth", "x,y", "both give the target_true"),
        ("locality_answer", "x", "needs one column of locality prompts"),
        ("locality_prompt", "x", "line 2: locality_prompt: the prompt 'x' has no answer"),
        ("locality_prompt,locality_answer", ",x", "an answer without a prompt"),
        ("locality_prompt,locality_answer", "a|b,x", "2 prompts and 1 answer"),
        ("paraphrase", "a; b", "put | between two"),
        ("paraphrase", "['a' 'b']", "is not a list"),
        ("note", "a, b", "4 values for 3 columns"),
        ("note,topic", "a", "line 2: there are 3 value(s) for 4 columns"),
        ("note", "a,", "4 values for 3 columns"),
        (",note", "a,b", "the value 'a' has no heading"),
        ("note", '"Yes" he said', "line 2: a quote must enclose"),
        ("note", '"open\nb,c,d', "line 2: a quote must enclose"),
    ],
)
def test_what_could_be_misread_is_refused(headings, cells, cause, write, refusal):
    assert cause in refusal(write("a.csv", f"prompt,target_new,{headings}\nAnn is in,Oslo,{cells}\n"))


def test_ids_that_pandas_wrote_as_floats_are_numbers(write, load):
    cases = load(write("a.csv", "id,prompt,target_new\n9.0,A,1.0\n10.0,B,x\n")).cases
    assert ([case.case_id for case in cases], cases[0].requests[0].target_new) == ([9, 10], "1.0")


def test_lines_count_from_the_top_of_the_file(write, refusal):
    path = write("a.csv", 'Title\n\nprompt,target_new\n"Two\nlines",x\nAnn is in,\n')
    assert refusal(path) == "a.csv, line 6: target_new is missing."


def test_a_workbooks_cells_are_the_text_that_they_show(tmp_path, load):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Facts")
    sheet.append(["prompt", "target_new", "added"])
    for value, shown in [
        (1999, "General"),
        (7, "000"),
        (1.5, "0.00"),
        (0.1 + 0.2, "General"),
        (True, "General"),
    ]:
        sheet.append(["It is", value])
        sheet.cell(sheet.max_row, 2).number_format = shown
    sheet["C2"] = date(2020, 1, 2)
    sheet.merge_cells("C2:C6")
    book.save(tmp_path / "a.xlsx")
    cases = load(tmp_path / "a.xlsx").cases
    assert [case.requests[0].target_new for case in cases] == ["1999", "007", "1.50", "0.3", "TRUE"]
    assert [case.labels for case in cases] == [{"added": "2020-01-02"}] * 5


def test_cells_whose_text_is_unknown_are_named(table, refusal):
    rows = [["prompt", "target_new"], ["a", date(2020, 1, 2)], ["b", "=1+1"], ["c", "#N/A"]]
    assert refusal(table(rows, "a.xlsx")).split("\n  ")[1:] == [
        "a.xlsx, row 2: target_new: expected text, found 2020-01-02 00:00:00; store it as text.",
        "a.xlsx, row 3: the formula in B3 has no result; save the file in Excel.",
        "a.xlsx, row 4: B4 holds the error #N/A.",
    ]


def test_one_of_two_sheets_must_be_named(tmp_path, write, load, refusal):
    book = Workbook()
    for title in ("old", "new"):
        sheet = book.create_sheet(title)
        sheet.append(["prompt", "target_new"])
        sheet.append(["It is", title])
    book.save(tmp_path / "a.xlsx")
    assert "on the sheets 'old', 'new'" in refusal(tmp_path / "a.xlsx")
    [case] = load(write("t.yaml", "task: t\ndataset_path: a.xlsx\ndataset_name: new")).cases
    assert case.requests[0].target_new == "new"


def test_a_slot_is_filled_beside_a_word_that_holds_the_subject(write, load):
    text = 'subject,prompt,target_new,paraphrase\nJava,{} is by,Ann,"Unlike JavaScript, {} is by"\n'
    [case] = load(write("a.csv", text)).cases
    assert case.probes == {"paraphrase": (Probe("Unlike JavaScript, Java is by", "Ann"),)}


def test_a_cell_may_list_true_targets_and_mix_bars_with_lines(write, load):
    text = """prompt,target_new,target_true,paraphrase\nA,x,"['Paris', 'Lutetia']","B |\nC | D"\n"""
    [case] = load(write("a.csv", text)).cases
    assert case.requests[0].target_true == "Paris"
    assert [probe.prompt for probe in case.probes["paraphrase"]] == ["B", "C", "D"]


@pytest.mark.parametrize("name", ["samples/mquake.json", "counterfact_complete.json"])
def test_a_benchmark_saved_by_pandas_keeps_its_labels(name, shared_data, load, tmp_path):
    pd.read_json(shared_data / name).head(5).to_csv(tmp_path / "a.csv")
    assert load(tmp_path / "a.csv").cases == load(shared_data / name).cases[:5]
