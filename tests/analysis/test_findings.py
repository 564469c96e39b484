"""The sentences say what was planted, and no more than the corrected tests allow."""

import numpy as np
import pytest
from pytest import approx
from statsmodels.stats.multitest import multipletests

from analysis.synthetic import analysed, rows, table


@pytest.mark.parametrize(
    ("analyzer", "planted", "start"),
    [
        ("correlation", {"slope": 0.3}, "More perplexing facts are edited less well"),
        ("correlation", {"slope": -0.3}, "More perplexing facts are edited better"),
        ("correlation", {"slope": 0}, "There is no clear linear relation"),
        ("levels", {"gap": 1.5}, "Abstract facts are more perplexing"),
        ("levels", {"gap": -1.5}, "Abstract facts are less perplexing"),
        ("levels", {"gap": 0.3}, "Specific and abstract facts do not clearly differ"),
        ("mediation", {"slope": 0.3}, "The data are consistent with a path"),
        ("mediation", {"slope": 0, "direct": 2}, "There is no clear evidence of a path"),
    ],
)
def test_the_claim_follows_the_planted_effect(make, analyzer, planted, start):
    assert analysed(analyzer, make(rows(**planted))).findings[0].startswith(start)


def test_an_effect_that_the_correction_removes_is_not_claimed(make):
    runs = [make(rows(slope=0.045 * (seed == 0), seed=seed), editor=f"e{seed}") for seed in range(6)]
    analysis = analysed("correlation", *runs)
    p, adjusted = ([row[heading] for row in table(analysis)] for heading in ("p", "p Holm"))
    assert adjusted == approx(multipletests(p, method="holm")[1])
    assert min(p) < 0.05 < min(adjusted)
    assert [finding.split(" (")[0] for finding in analysis.findings] == [
        "There is no clear linear relation between perplexingness and efficacy in any of the 6 tests"
    ]


def test_ranks_get_a_sentence_where_one_wrecked_edit_hides_the_relation(make):
    samples = rows()
    samples[0]["efficacy"] = 500.0
    linear, ranked = analysed("correlation", make(samples)).findings
    assert linear.startswith("There is no clear linear relation")
    assert ranked.startswith("By rank, however, more perplexing facts are edited less well")


def test_a_conclusion_that_depends_on_the_definition_is_named(make):
    samples = [{**row, "perplexingness_sum": -row["perplexingness"]} for row in rows()]
    findings = analysed("sensitivity", make(samples, editor="none")).findings
    assert "in perplexingness depends on the definition" in findings[0]
    assert findings[0].endswith("negative with the sum.")


def test_conclusions_that_hold_under_every_definition(make):
    copies = [
        (f"{name}{suffix}", name) for name in ("perplexingness", "efficacy") for suffix in ("_sum", "_first")
    ]
    samples = [{**row, **{copy: row[name] for copy, name in copies}} for row in rows()]
    assert analysed("sensitivity", make(samples)).findings[0].startswith("No conclusion changes")


def test_one_token_targets_never_depend_on_the_definition(make):
    def copied(row, **instead):
        names = [(name + end, name) for name in ("perplexingness", "efficacy") for end in ("_sum", "_first")]
        return row | {copy: row[name] for copy, name in names} | {"target_new_tokens": 1} | instead

    # This run's p lies between 0.025 and 0.05, so its Holm verdict follows the other run's p.
    for slope in np.arange(0, 0.2, 0.002):
        borderline = make([copied(row) for row in rows(slope=slope, labels=False)], editor=f"a{slope}")
        if 0.025 < table(analysed("correlation", borderline))[0]["p"] < 0.05:
            break
    unrelated = rows(slope=0, seed=1, labels=False)
    other = make([copied(row, efficacy_sum=row["perplexingness"] + row["efficacy"]) for row in unrelated])
    analysis = analysed("sensitivity", borderline, other)
    own = [row["p Holm"] < 0.05 for row in table(analysis, "correlation") if row["editor"] != "rome"]
    assert own == [False, True, False]
    assert "depends on the definition of the NLL in 1 of 2 tests: rome" in analysis.findings[0]


def test_edits_that_did_not_take_are_counted(make):
    samples = [{**row, "search_converged": float(row["case_id"] >= 7)} for row in rows()]
    lost = sum(row["efficacy"] >= 5.5 for row in samples)
    assert analysed("outcomes", make(samples)).findings == [
        f"The new target does not beat the true one after {lost} of 120 edits.",
        "The value search did not converge in 7 of 120 edits.",
    ]


def test_seeds(make):
    samples = [rows(seed=seed) for seed in range(3)]
    found = table(analysed("seeds", *(make(each, seed=seed) for seed, each in enumerate(samples))))
    by_score = {row["score"]: (row["seeds"], row["mean"], row["SD"]) for row in found}
    values = np.array([[(row["perplexingness"], row["efficacy"]) for row in each] for each in samples])
    means, correlations = (
        values[..., 1].mean(axis=1),
        np.array([np.corrcoef(each.T)[0, 1] for each in values]),
    )
    assert by_score["efficacy"] == approx((3, means.mean(), means.std(ddof=1)))
    assert by_score["correlation"] == approx((3, correlations.mean(), correlations.std(ddof=1)))


def test_a_sweep_is_ordered_by_value_and_leaves_out_runs_that_differ_in_more(make):
    samples = {weight: rows(slope=weight / 1e5) for weight in (20000, 500, 2000)}
    runs = [make(each, hparams={"weight": weight, "layers": [1]}) for weight, each in samples.items()]
    analysis = analysed("sweep", *runs, make(rows(), hparams={"weight": 7, "layers": [2]}))
    (swept,) = analysis.tables
    assert [row["weight"] for row in swept.rows] == ["500", "2000", "20000"]
    for row in swept.rows:
        x, y = zip(*((r["perplexingness"], r["efficacy"]) for r in samples[int(row["weight"])]), strict=True)
        assert (row["efficacy"].value, row["correlation"].value) == approx(
            (np.mean(y), np.corrcoef(x, y)[0, 1])
        )
        assert row["level effect"].value == approx(np.mean(y[1::2]) - np.mean(y[::2]))
