"""Repeated, partial and degenerate runs give a reason and an n, never a crash, a NaN or a double count."""

import json
import shutil

import pytest

from analysis.synthetic import analysed, fail, reasons, rows, table, write_run
from editsuite.analysis import analyze_runs
from editsuite.results import load_run


def altered(change, **planted):
    return [{**row, **change(row)} for row in rows(**planted)]


AWKWARD = {
    "no rows": [],
    "one case": rows()[:1],
    "two chains": rows(2),
    "six chains": rows(6),
    "all failed": [fail(row) for row in rows(6)],
    "half failed": [fail(row) if row["case_id"] % 2 else row for row in rows()],
    "constant efficacy": altered(lambda row: {"efficacy": 0.1}),
    "constant perplexingness": altered(lambda row: {"perplexingness": 0.1}),
    "one odd case": altered(lambda row: {"efficacy": 0.1 + (row["case_id"] == 3)}),
    "edit changes nothing": altered(lambda row: {"efficacy": row["perplexingness"]}),
    "level decides all": altered(
        lambda row: {"efficacy": row["case_id"] % 2, "target_new_tokens": row["case_id"] % 2}
    ),
    "one subject": altered(lambda row: {"subject": "x"}),
    "null columns": altered(lambda row: {"efficacy": None, "chain": None, "subject": None}),
    "mixed labels": altered(
        lambda row: {"category": [1, "a", None][row["chain"] % 3], "case_id": f"c{row['case_id']}"}
    ),
    "other levels": altered(lambda row: {"level": row["case_id"] % 3}),
    "no labels": rows(labels=False),
    "no metrics": [{"case_id": row["case_id"], "status": "ok", "prompt": "p"} for row in rows(6)],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", AWKWARD.values(), ids=AWKWARD)
def test_every_analyzer_gives_a_result_or_a_reason(make, samples):
    task = {"task": "hierarchydata_paper", "hparams": {"steps": 1}}
    runs = [
        make(samples, **task),
        make(samples, **task, seed=1),
        make(samples, **{**task, "hparams": {"steps": 2}}),
        make(rows(6), "gpt-j-6b", **task),
    ]
    results = analyze_runs(runs)
    json.dumps(results.to_json(), allow_nan=False)
    for name, analysis in results.analyses.items():
        assert analysis.error is None, name
        assert analysis.tables or analysis.skipped, name
        assert not any("nan" in finding.split() for finding in analysis.findings), name
    results.show()


@pytest.mark.parametrize(
    ("name", "analyzer", "reason"),
    [
        ("two chains", "correlation", "too few cases (n = 4; it takes 5 independent ones)"),
        ("six chains", "mediation", "too few cases (n = 12; it takes 10 independent chains)"),
        ("all failed", "correlation", "no case succeeded (n = 0)"),
        ("constant efficacy", "correlation", "efficacy is the same in all cases (n = 120)"),
        (
            "one odd case",
            "correlation",
            "perplexingness and efficacy do not vary separately in enough cases (n = 120)",
        ),
        ("half failed", "levels", "it takes cases of both levels, specific and abstract (n = 60)"),
        ("no labels", "levels", "no case has a value for level"),
    ],
)
def test_the_reason_is_stated(make, name, analyzer, reason):
    analysis = analysed(analyzer, make(AWKWARD[name]))
    assert (set(reasons(analysis)), analysis.tables) == ({reason}, [])


def test_a_failed_case_takes_its_chain_out_of_the_paired_test_only(make):
    run = make([fail(row) if row["case_id"] == 5 else row for row in rows()])
    assert table(analysed("correlation", run))[0]["n"] == 119
    assert table(analysed("levels", run), "efficacy")[0]["n"] == 118


def test_without_an_edit_only_perplexingness_is_analysed(make):
    run = make(AWKWARD["edit changes nothing"], editor="none")
    assert [table.name for table in analysed("levels", run).tables] == ["perplexingness"]
    assert reasons(analysed("correlation", run)) == ["no run made an edit"]


def test_seeds_copies_and_shorter_runs_are_not_counted_again(make, tmp_path):
    run = make(rows())
    copy = load_run(shutil.copytree(run.path, tmp_path / "copy"))
    repeats = [make(rows(seed=1), seed=1), copy, make(rows(20))]
    for analyzer in ("correlation", "levels", "mediation"):
        alone, together = (analysed(analyzer, *runs).tables for runs in ([run], [*repeats, run]))
        for first, second in zip(alone, together, strict=True):
            assert [{**row, "task": "facts"} for row in second.rows] == first.rows
    assert table(analysed("seeds", *repeats, run))[0]["seeds"] == 2


def test_perplexingness_is_tested_once_on_every_case_that_any_editor_kept(make):
    runs = [
        make([fail(row) if row["case_id"] == lost else row for row in rows()], editor=f"e{lost}")
        for lost in (0, 9)
    ]
    (row,) = table(analysed("levels", *runs), "perplexingness")
    assert (row["n"], row["p Holm"]) == (120, row["p"])


def test_the_order_of_the_rows_changes_nothing(tmp_path):
    runs = [write_run(tmp_path / str(step), rows()[::step]) for step in (1, -1)]
    forward, backward = (table(analysed("mediation", run)) for run in runs)
    assert forward == backward


def test_runs_over_different_cases_are_compared_on_those_in_common(make):
    first = make(rows(), editor="ft")
    assert table(analysed("editors", first, make(rows(20, seed=1))), "efficacy")[0]["n"] == 40
    unrelated = make(altered(lambda row: {"prompt": "other"})[:40])
    assert "efficacy: the two have no case in common (n = 0)" in reasons(
        analysed("editors", first, unrelated)
    )


@pytest.mark.parametrize("kept", [None, 30], ids=["whole", "limited"])
def test_runs_on_a_corrected_file_are_neither_merged_nor_paired_with_the_old(make, kept):
    old, new = make(rows(), file="old"), altered(lambda row: {"efficacy_score": 0.0})[:kept]
    counts = table(analysed("outcomes", old, make(new, file="new")))
    assert [row["not taken"] == row["n"] for row in counts] == [False, True]
    assert not analysed("editors", old, make(new, file="new", editor="ft")).tables
    assert analysed("editors", old, make(new, file="old", editor="ft")).tables
