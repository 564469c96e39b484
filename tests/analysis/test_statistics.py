"""Each statistic against scipy.stats, statsmodels or a plain loop over the clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

from analysis.synthetic import analysed, rows, table
from editsuite_plugins.analyzers.clusters import clusters
from editsuite_plugins.analyzers.estimators import holm, pearson, regression


def frame(samples):
    cases = pd.DataFrame(samples)
    # The synthetic chains 10k and 10k + 1 share a subject.
    return cases.assign(
        abstract=cases.level.eq("abstract") * 1.0, cluster=cases.chain - (cases.chain % 10 == 1)
    )


def jackknife(cases, statistic, back=float):
    """(value, low, high, p), by refitting without each cluster."""
    left_out = np.array([statistic(cases[cases.cluster != cluster]) for cluster in cases.cluster.unique()])
    count, value = len(left_out), statistic(cases)
    error = np.sqrt((count - 1) / count * ((left_out - left_out.mean()) ** 2).sum())
    low, high = stats.t.interval(0.95, count - 1, value, error)
    return approx(
        (back(value), back(low), back(high), 2 * stats.t.sf(abs(value / error), count - 1)), abs=0, rel=1e-6
    )


def parts(effect):
    return effect.value, effect.low, effect.high, effect.p


def coefficient(formula, term):
    return lambda cases: smf.ols(formula, cases).fit().params[term]


def test_chains_that_share_a_subject_are_one_cluster():
    cases = pd.DataFrame({"chain": [0, 1, 1, 2, 2, 3, None, None], "subject": [*"aabbcd", None, None]})
    assert list(clusters(cases.iloc[::-1])) == [0, 1, 2, 3, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("analyzer", "x"), [("correlation", "perplexingness"), ("original_fact", "true_nll_before")]
)
def test_correlations(make, analyzer, x):
    samples = rows(slope=0.1)
    cases, (row,) = frame(samples), table(analysed(analyzer, make(samples)))
    assert parts(row["r"]) == jackknife(
        cases, lambda c: np.arctanh(stats.pearsonr(c[x], c.efficacy)[0]), np.tanh
    )
    assert row["p classical"] == approx(stats.pearsonr(cases[x], cases.efficacy).pvalue, abs=0, rel=1e-6)
    assert row["slope"] == approx(stats.linregress(cases[x], cases.efficacy).slope)
    assert row["Spearman"].value == approx(stats.spearmanr(cases[x], cases.efficacy).statistic)
    # Ranking once, and not again in each resample, must cost the interval next to nothing.
    reranked = jackknife(cases, lambda c: np.arctanh(stats.spearmanr(c[x], c.efficacy)[0]), np.tanh).expected
    assert parts(row["Spearman"])[1:3] == approx(reranked[1:3], abs=0.01)
    assert row["n"] == 120


@pytest.mark.parametrize("column", ["perplexingness", "efficacy"])
def test_levels(make, column):
    samples = rows(gap=0.7)
    cases, (row,) = frame(samples), table(analysed("levels", make(samples)), column)
    specific, abstract = (cases[column][cases.level == level] for level in ("specific", "abstract"))
    assert (row["specific"], row["abstract"]) == approx((specific.mean(), abstract.mean()))
    assert row["p paper"] == approx(stats.ttest_ind(specific, abstract, alternative="less").pvalue)
    assert row["d"] == approx(
        (abstract.mean() - specific.mean()) / np.sqrt((specific.var() + abstract.var()) / 2)
    )
    within_chains = jackknife(cases, lambda c: c.groupby("chain")[column].diff().mean())
    assert parts(row["difference"]) == within_chains


def test_without_shared_subjects_the_levels_test_is_the_paired_t_test(make):
    samples = [{**row, "subject": str(row["case_id"])} for row in rows(gap=0.3)]
    values = frame(samples).perplexingness
    expected = stats.ttest_rel(values[1::2], values[::2])
    (row,) = table(analysed("levels", make(samples)), "perplexingness")
    assert parts(row["difference"])[1:] == approx((*expected.confidence_interval(), expected.pvalue))


def test_mediation(make):
    samples = rows(chains=30, direct=0.4)
    cases, (row,) = frame(samples), table(analysed("mediation", make(samples)))
    both = "efficacy ~ perplexingness + abstract"
    assert parts(row["a"]) == jackknife(cases, coefficient("perplexingness ~ abstract", "abstract"))
    assert parts(row["b"]) == jackknife(cases, coefficient(both, "perplexingness"))
    assert parts(row["direct"]) == jackknife(cases, coefficient(both, "abstract"))
    assert row["total"].value == approx(row["indirect"].value + row["direct"].value)
    assert row["p"] == max(row["a"].p, row["b"].p)

    blocks = [
        block[["perplexingness", "abstract", "efficacy"]].to_numpy() for _, block in cases.groupby("cluster")
    ]
    products = []
    for draw in np.random.default_rng(1).integers(len(blocks), size=(4000, len(blocks))):
        mediator, abstract, efficacy = np.concatenate([blocks[block] for block in draw]).T
        b = np.linalg.lstsq(np.column_stack([mediator, abstract, np.ones_like(abstract)]), efficacy)[0][0]
        products.append((mediator[abstract == 1].mean() - mediator[abstract == 0].mean()) * b)
    assert parts(row["indirect"])[1:3] == approx(
        np.quantile(products, [0.025, 0.975]), abs=0.15 * np.std(products)
    )


def test_sensitivity(make):
    samples = rows(chains=30)
    cases, analysis = frame(samples), analysed("sensitivity", make(samples))
    r, gap, path = (
        {row["NLL"]: row for row in table(analysis, name)}
        for name in ("correlation", "perplexingness", "mediation")
    )
    for definition, suffix in {"mean": "", "sum": "_sum", "first token": "_first"}.items():
        before, after = cases[f"perplexingness{suffix}"], cases[f"efficacy{suffix}"]
        assert r[definition]["r"].value == approx(stats.pearsonr(before, after).statistic)
        assert gap[definition]["p paper"] == approx(
            stats.ttest_ind(before[::2], before[1::2], alternative="less").pvalue
        )

    residuals = (
        smf.ols(f"{y} ~ target_new_tokens", cases).fit().resid for y in ("perplexingness", "efficacy")
    )
    a = coefficient("perplexingness ~ abstract + target_new_tokens", "abstract")
    b = coefficient("efficacy ~ perplexingness + abstract + target_new_tokens", "perplexingness")
    controlled = "mean at equal length"
    assert r[controlled]["r"].value == approx(stats.pearsonr(*residuals).statistic)
    assert parts(gap[controlled]["difference"]) == jackknife(cases, a)
    assert path[controlled]["indirect"].value == approx(a(cases) * b(cases))


def test_quintiles(make):
    samples = [{**row, "subject": None} for row in rows()]
    ordered = frame(samples).assign(cluster=lambda cases: cases.chain).sort_values("perplexingness")
    found = table(analysed("quantiles", make(samples)))
    assert [row["quintile"] for row in found] == [1, 2, 3, 4, 5]
    for row, start in zip(found, range(0, 120, 24), strict=True):
        fifth = ordered.iloc[start : start + 24]
        assert parts(row["efficacy"]) == jackknife(fifth, lambda c: c.efficacy.mean())
        assert (row["n"], row["from"], row["median"]) == (
            24,
            fifth.perplexingness.min(),
            fifth.efficacy.median(),
        )


def test_categories(make):
    samples = [{**row, "efficacy": row["efficacy"] + 0.5 * (row["category"] == "kind 2")} for row in rows()]
    means = frame(samples).groupby(["category", "cluster"]).efficacy.mean().rank().reset_index()
    fit = smf.ols("efficacy ~ category", means).fit()
    analysis = analysed("categories", make(samples))
    (row,) = table(analysis, "efficacy")
    share = row["share of rank variance"]
    assert (share.value, share.p) == approx((fit.rsquared_adj, fit.f_pvalue))
    bounds = [bound / (1 - bound) * len(means) for bound in (share.low, share.high)]
    assert stats.ncf.cdf(fit.fvalue, fit.df_model, fit.df_resid, bounds) == approx([0.975, 0.025], abs=1e-4)
    assert analysis.findings[1].startswith("Categories differ in efficacy")


def test_editors_are_paired_by_case_not_by_position(make):
    first, second = rows(seed=1), rows(seed=2, slope=0.35)
    analysis = analysed("editors", make(first, editor="ft"), make(second[::-1], editor="rome"))
    cases = frame(first).assign(difference=frame(first).efficacy - frame(second).efficacy)
    (row,) = table(analysis, "efficacy")
    assert parts(row["difference"]) == jackknife(cases, lambda c: c.difference.mean())
    assert row["d"] == approx(cases.difference.mean() / cases.difference.std())
    assert analysis.findings[0].startswith("ft has a better efficacy than rome")
    assert analysis.findings[1].startswith("ft has a better efficacy_score than rome")


def test_models(make):
    first = rows()
    second = [
        {**row, "perplexingness": other["perplexingness"]}
        for row, other in zip(first, rows(facts=1, shift=1), strict=True)
    ]
    analysis = analysed("models", make(first, "small"), make(second, "large"))
    (row,) = table(analysis)
    expected = stats.ttest_rel(frame(first).perplexingness, frame(second).perplexingness, alternative="less")
    assert (row["p paired t"], row["NLL"]) == (approx(expected.pvalue, abs=0, rel=1e-6), "mean")
    assert analysis.findings[0].startswith("small has a lower perplexingness than large")


def test_models_that_cut_targets_differently_are_compared_by_the_sum(make):
    first, second = rows(), rows(facts=1)
    (row,) = table(analysed("models", make(first, "a"), make(second, "b")))
    expected = (frame(first).perplexingness_sum - frame(second).perplexingness_sum).mean()
    assert (row["difference"].value, row["NLL"]) == (approx(expected), "sum")


def test_holm():
    p = [0.04, 0.001, 0.6, 0.03, 0.03, 0.9]
    assert holm(p) == approx(multipletests(p, method="holm")[1])


def test_false_positives_stay_near_five_percent_with_clustered_skewed_cases():
    random, rejected, textbook = np.random.default_rng(0), [], []
    for _ in range(400):
        x, y = random.normal(size=(2, 50)).repeat(4, axis=1) + 0.5 * random.normal(size=(2, 200))
        cases = pd.DataFrame({"chain": np.arange(200) // 4, "x": x, "y": np.exp(y)})
        rejected.append([test(cases, "x", "y").p < 0.05 for test in (pearson, regression)])
        textbook.append(stats.pearsonr(cases.x, cases.y).pvalue < 0.05)
    assert np.mean(rejected, axis=0).max() < 0.08 < 0.15 < np.mean(textbook)


def with_probes(samples):
    draw = np.random.default_rng(0)
    return [
        row | {"paraphrase_score": draw.integers(3) / 2, "neighborhood_score": draw.integers(3, 11) / 10}
        for row in samples
    ]


def test_the_harmonic_score_is_of_the_means(make):
    parts, samples = ["efficacy_score", "paraphrase_score", "neighborhood_score"], with_probes(rows())
    samples[4]["paraphrase_score"] = None
    [row] = table(analysed("harmonic_score", make(samples)))
    score, complete = row["score"], frame(samples).dropna(subset=parts)
    assert row["n"] == len(samples) - 1
    assert (score.value, score.low, score.high, score.p) == jackknife(
        complete, lambda cases: stats.hmean(cases[parts].mean())
    )


@pytest.mark.parametrize("constant", [0.0, 1.0])
def test_the_harmonic_score_takes_a_constant_part(make, constant):
    samples = [row | {"efficacy_score": constant} for row in with_probes(rows())]
    [row] = table(analysed("harmonic_score", make(samples, editor="none")))
    means = frame(samples)[["efficacy_score", "paraphrase_score", "neighborhood_score"]].mean()
    assert getattr(row["score"], "value", row["score"]) == approx(stats.hmean(means))


def test_scores_are_broken_down_by_each_label_that_forms_groups(make):
    analysis = analysed("labels", make(samples := rows()))
    assert [each.name for each in analysis.tables] == ["level", "category"]
    assert [skip.reason for skip in analysis.skipped] == ["chain has 60 value(s) among 120 cases"]
    for row in table(analysis, "level"):
        cases, found = frame(samples).query(f"level == '{row['value']}'"), row["efficacy"]
        cases = cases.assign(cluster=cases.subject)  # within a level, only a subject is shared
        assert row["n"] == len(cases)
        assert (found.value, found.low, found.high, found.p) == jackknife(cases, lambda c: c.efficacy.mean())
