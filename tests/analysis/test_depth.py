"""The effect of abstraction, on runs where it is planted or only seems to be there."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.synthetic import analysed, fail, rows, table
from editsuite.report.figures import render

CONTROLS = {
    "subject_frequency": "frequency",
    "target_frequency": "frequency",
    "subject_tokens": "length",
    "target_new_tokens": "length",
    "distance": "distance",
    "other_category": "distance",
    "target_depth": "distance",
}


def deep(step=0.0, efficacy_step=0.0, confound=None, chains=60):
    """A `confound` grows with abstraction and moves both measures. Three chains share each top subject."""
    random, found = np.random.default_rng(0), []
    for chain in range(chains):
        common = random.normal()
        for up in range(4):
            labels = {name: random.normal() + up * (name == confound) for name in CONTROLS}
            base = 5 + common + labels.get(confound, 0)
            row = {"case_id": len(found), "status": "ok", "prompt": f"prompt {len(found)}", **labels}
            row |= {"subject": f"{up} {chain // 3 if up == 3 else chain}", "chain": chain, "depth": 4 - up}
            row["perplexingness"] = base + step * up + 0.3 * random.normal()
            found.append(row | {"efficacy": base + efficacy_step * up + 0.3 * random.normal()})
    return found


def slopes(analysis, column):
    return {row["controls"]: row["slope"] for row in table(analysis, column)}


def test_a_planted_effect_survives_the_controls(make):
    analysis = analysed("depth", make(deep(step=0.5, efficacy_step=-0.2)))
    for column, planted in {"perplexingness": 0.5, "efficacy": -0.2}.items():
        found = [slope.value for slope in slopes(analysis, column).values()]
        assert found == pytest.approx([planted] * 5, abs=0.05)
    assert "and distance, more abstract facts are more perplexing" in analysis.findings[1]
    assert "and distance, more abstract facts are edited better" in analysis.findings[3]
    means = {row["depth"]: row["mean"].value for row in table(analysis, "perplexingness_means")}
    assert means["1"] - means["4"] == pytest.approx(1.5, abs=0.15)
    assert render(analysis.figures[0])["png"]


@pytest.mark.parametrize(("confound", "group"), CONTROLS.items())
def test_an_effect_due_to_a_confound_goes_with_its_control_alone(make, confound, group):
    analysis = analysed("depth", make(deep(confound=confound), editor="none"))
    for controls, slope in slopes(analysis, "perplexingness").items():
        assert slope.value == pytest.approx(0 if controls in (group, "all") else 1, abs=0.15), controls
    assert analysis.findings[0].startswith("Without controls, more abstract facts are more perplexing")
    assert "and distance, perplexingness does not clearly change" in analysis.findings[1]


def test_the_interval_is_that_of_plain_refits_without_each_cluster(make):
    samples = deep(0.3, 0.3, "distance", chains=24)
    cases = pd.DataFrame([row for row in samples if row["case_id"] % 10])

    def refit(part):
        design = np.column_stack([-part["depth"], part[list(CONTROLS)], pd.get_dummies(part["chain"])])
        return np.linalg.lstsq(design.astype(float), part["efficacy"])[0][0]

    replicates = [refit(cases[cases["chain"] // 3 != cluster]) for cluster in range(8)]
    margin = stats.t.ppf(0.975, 7) * np.sqrt(7 * np.var(replicates))
    run = make([row if row["case_id"] % 10 else fail(row) for row in samples])
    slope = slopes(analysed("depth", run), "efficacy")["all"]
    assert (slope.value, slope.high - slope.value) == pytest.approx((refit(cases), margin))


def test_a_constant_control_is_held_equal_and_a_missing_one_is_reported(make):
    samples = [row | {"target_new_tokens": 1, "distance": None} for row in deep(0.5)]
    analysis = analysed("depth", make(samples))
    assert list(slopes(analysis, "efficacy")) == ["none", "frequency", "length"]
    assert all(finding.startswith("Without controls") for finding in analysis.findings)
    told = [skip.reason for skip in analysis.skipped if skip.applicable]
    assert "efficacy with the controls 'all': no case has a value for distance" in told


def test_a_control_that_is_depth_in_disguise_gives_no_slope(make):
    analysis = analysed("depth", make([row | {"distance": 2 * row["depth"]} for row in deep(0.5)]))
    assert list(slopes(analysis, "perplexingness")) == ["none", "frequency", "length"]
    assert any("do not vary separately" in skip.reason for skip in analysis.skipped)


@pytest.mark.parametrize("labels", [{}, {"depth": "shallow"}])
def test_other_runs_are_skipped_quietly(make, labels):
    analysis = analysed("depth", make([row | labels for row in rows(6)]))
    assert not (analysis.findings or analysis.tables or analysis.figures)
    assert {skip.applicable for skip in analysis.skipped} == {False}
