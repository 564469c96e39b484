"""Our numbers stand beside the paper's, and none passes for like for like that is not."""

import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from analysis.synthetic import analysed, rows, table

PAPER = {"model": "openai-community/gpt2-large", "task": "hierarchydata_paper", "preset": "gpt2-large.paper"}
REMARK = "not like for like"


def row_of(analysis, name, key, source):
    (row,) = (row for row in table(analysis, name) if key in row.values() and row["source"] == source)
    return row


@pytest.mark.parametrize("model", ["openai-community/gpt2-large", "gpt2-large"])
def test_a_run_like_the_papers(make, model):
    samples = rows(99, gap=0.6)
    cases, analysis = pd.DataFrame(samples), analysed("published", make(samples, **{**PAPER, "model": model}))

    def one_sided(column):
        return stats.ttest_ind(cases[column][::2], cases[column][1::2], alternative="less").pvalue

    expected = {
        ("table_2", "mean"): (0.00728, one_sided("perplexingness")),
        ("table_3", "rome"): (0.167, stats.pearsonr(cases.perplexingness, cases.efficacy).statistic),
        ("table_4", "rome"): (0.113, one_sided("efficacy")),
    }
    for place, values in expected.items():
        theirs, ours = (row_of(analysis, *place, source) for source in ("paper", "ours"))
        assert (theirs["gpt2-large"], ours["gpt2-large"]) == approx(values)
        assert (ours["gpt2-xl"], ours["n"], ours.get(REMARK)) == ("not run", 198, None)
    assert row_of(analysis, "table_2", "sum", "ours")["gpt2-large"] == approx(one_sided("perplexingness_sum"))
    assert row_of(analysis, "table_1", "ft", "ours")["gpt2-large"] == "not run"
    assert analysis.findings[1].startswith("The paper's Table 3 has 0.167 for gpt2-large (rome), and ours")


@pytest.mark.parametrize(
    ("chains", "change", "remark"),
    [
        (99, {"model": "gpt2"}, "other model"),
        (20, {}, "40 cases, not 198"),
        (99, {"task": "hierarchydata"}, "our edition of the data"),
        (99, {"preset": "gpt2-large"}, "preset gpt2-large"),
        (99, {"overrides": {"v_lr": 1}}, "v_lr=1"),
        (99, {"hparams": {"mom2_adjustment": True, "mom2_dataset": "model"}}, "covariance of sampled text"),
    ],
)
def test_each_difference_is_named(make, chains, change, remark):
    settings = {**PAPER, **change}
    ours = row_of(analysed("published", make(rows(chains), **settings)), "table_3", "rome", "ours")
    assert ours[REMARK].startswith(remark) and ";" not in ours[REMARK]
    assert isinstance(ours[settings["model"].split("/")[-1]], float)


def test_too_few_cases_are_not_shown_as_not_run(make):
    ours = row_of(analysed("published", make(rows(2), **PAPER)), "table_3", "rome", "ours")
    assert (ours["gpt2-large"], ours["gpt2-xl"]) == ("not computed", "not run")


def test_the_test_between_models_has_the_papers_direction(make):
    large, j = rows(99), rows(99, facts=1, shift=-0.3)
    runs = make(large, **PAPER), make(j, **{**PAPER, "model": "EleutherAI/gpt-j-6B"})
    expected = stats.ttest_rel(
        *(pd.DataFrame(each).perplexingness for each in (j, large)), alternative="less"
    )
    ours = row_of(analysed("published", *runs), "models", "gpt-j-6b", "ours")
    assert (ours["gpt2-large"], ours["gpt2-xl"]) == (approx(expected.pvalue), "not run")


def test_the_papers_own_text_is_no_difference_and_other_cases_are_one(make):
    wikipedia = make(rows(99), **PAPER, overrides={"mom2_dataset": "wikipedia"})
    others = make([{**row, "case_id": row["case_id"] + 1} for row in rows(99)], **PAPER)
    remarks = [
        row_of(analysed("published", run), "table_3", "rome", "ours").get(REMARK)
        for run in (wikipedia, others)
    ]
    assert remarks == [None, "cases that the paper lacks"]
