"""The ripple analyzer on runs with planted shifts."""

import numpy as np
import pytest

from analysis.synthetic import analysed, rows, table
from editsuite.report.figures import render

SPREADING = {"edit": 10, "descendant_1": 6, "descendant_2": 3, "ancestor_1": 2, "sibling_1": 1}
SPREADING |= {"sibling_2": 0.5, "reverse": 0, "unrelated": 0}
EVERYWHERE = dict.fromkeys(SPREADING, 6) | {"ancestor_1": 0, "reverse": 0}


def rippled(shifts):
    """Only every other chain has a second descendant, and all of its descendants shift 2 further."""
    random, found = np.random.default_rng(0), rows()
    for row in found:
        own = {kind: shift + 0.3 * random.normal() for kind, shift in shifts.items()}
        if row["chain"] % 2:
            del own["descendant_2"]
        elif shifts is SPREADING:
            own |= {kind: own[kind] + 2 for kind in ("descendant_1", "descendant_2")}
        for kind, shift in own.items():
            row |= {f"ripple.{kind}.before": -4.0, f"ripple.{kind}.after": shift - 4}
        row["descendant_ripple"] = row["ripple.descendant_1.net"] = own["descendant_1"] - own["sibling_1"]
        row["ancestor_ripple"] = row["ripple.ancestor_1.net"] = own["ancestor_1"]
        row |= {"sibling_leak": own["sibling_1"], "reverse_leak": own["reverse"]}
    return found


def test_planted_shifts_are_found_by_distance(make):
    analysis = analysed("ripple", make(rippled(SPREADING)))
    found = {row["statement"].replace(" ", "_"): row for row in table(analysis, "distance")}
    assert list(found) == list(SPREADING)
    shifts = {kind: row["shift"].value for kind, row in found.items()}
    assert shifts == pytest.approx(SPREADING | {"descendant_1": 7, "descendant_2": 5}, abs=0.2)
    near, far = found["descendant_1"], found["descendant_2"]
    assert (near["n"], near["before"], near["after"], far["n"]) == (120, 0, 1, 60)
    assert near["net"].value == pytest.approx(6, abs=0.2)
    assert far["less distance 1"].value == pytest.approx(-3, abs=0.2)  # the unpaired means differ by 2
    assert [finding.split(" (")[0] for finding in analysis.findings] == [
        "Descendants follow the edit further than siblings do",
        "The subject gains more than its siblings toward the new target's ancestors",
        "The edit leaks to siblings",
        "The edit does not clearly move the reversed statement",
    ]
    assert render(analysis.figures[0])["png"]


def test_raising_the_target_everywhere_is_a_leak_and_no_ripple(make):
    findings = analysed("ripple", make(rippled(EVERYWHERE))).findings
    assert findings[0].startswith("Descendants do not clearly follow")
    assert findings[2].startswith("The edit leaks to siblings")


def test_copies_of_a_case_in_its_chain_do_not_narrow_the_interval(make):
    once = rippled(SPREADING)
    twice = once + [row | {"case_id": row["case_id"] + len(once)} for row in once]
    first, second = (table(analysed("ripple", make(s)), "sibling_leak")[0] for s in (once, twice))
    assert (first["n"], second["n"]) == (120, 240)
    assert second["mean"].high == pytest.approx(first["mean"].high)


@pytest.mark.parametrize(("samples", "editor"), [(rows(6), "rome"), (rippled(SPREADING), "none")])
def test_other_runs_are_skipped_quietly(make, samples, editor):
    analysis = analysed("ripple", make(samples, editor=editor))
    assert not (analysis.findings or analysis.tables or analysis.figures)
    assert {skip.applicable for skip in analysis.skipped} == {False}
