import json
from itertools import count, islice
from pathlib import Path

import pytest

import editsuite
import tiny
from editsuite import EditSuiteError, registry
from editsuite.tuning import budget
from editsuite.tuning.goals import Goal, loss
from editsuite.tuning.search import proposals

# The scores follow from the settings alone, so the best are known: efficacy needs a strength of 3,
# and neighbours suffer above it. The editor's notes go over the metrics' unedited values.
DIAL = """
    from editsuite.contracts import Column, Edit, Editor, EditSuiteError, Hparams, Metric, Score

    SEEN = []

    class Settings(Hparams):
        strength: int = 1
        other: str = "kept"

        def candidates(self, architecture):
            return {"strength": [1, 2, 3, 4, 5]}

    class Dial(Editor):
        hparams_type = Settings

        def prepare(self):
            if self.hparams.strength == 5:
                raise EditSuiteError("too strong")
            return {}

        def edit(self, groups):
            SEEN.extend((self.hparams.strength, group.requests[0].subject) for group in groups)
            if self.hparams.strength == 6 and any(g.requests[0].subject[-1] in "02468" for g in groups):
                raise ValueError("even")
            return [Edit(notes=({"took": float(self.hparams.strength >= 3),
                                 "spared": 1 - 0.1 * (self.hparams.strength == 4)},)) for _ in groups]

    def metric(name, unedited):
        class Fixed(Metric):
            columns = (Column(name, "", higher_is_better=True),)

            def queries(self, case):
                return [Score("a", "b")]

            def compute(self, case, answers):
                return {name: unedited}

        return Plugin(name, "", Fixed)

    @hookimpl
    def editsuite_editors():
        return [Plugin("dial", "", Dial)]

    @hookimpl
    def editsuite_metrics():
        return [metric("took", 0.0), metric("spared", 1.0)]
"""


def write_facts(subjects):
    records = [
        {
            "prompt": f"{subject} is in",
            "subject": subject,
            "target_new": "Oslo",
            "target_true": "Lima",
            "paraphrase_prompts": [f"{subject} lies in"],
            "neighborhood_prompts": [f"X{number} is in"],
        }
        for number, subject in enumerate(subjects)
    ]
    Path("many.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "many.jsonl"


@pytest.fixture(autouse=True)
def no_analyzers(monkeypatch):
    from editsuite.analysis import analyze_runs

    monkeypatch.setattr("editsuite.runner.execution.analyze_runs", lambda runs, _: analyze_runs(runs, []))


@pytest.fixture
def tune(model_folder):
    # The last two facts repeat held-out subjects.
    facts = write_facts([*(f"S{number}" for number in range(38)), "S0", "s1"])
    defaults = {"task": facts, "model": model_folder, "output_path": "tuned", "quiet": True}
    return lambda **options: editsuite.tune(**defaults | options)


@pytest.fixture
def dial(install, tune):
    install("dial", DIAL)
    return lambda **options: tune(**{"editor": "dial", "goals": "took=0.9,spared=-0.05"} | options)


def seen():
    import dial

    return dial.SEEN


def test_it_finds_the_best_and_reports_on_subjects_that_it_never_tried(dial):
    tuned = dial()
    assert tuned.hparams == {"strength": 3, "other": "kept"}
    assert sorted(tuned.trials["strength"]) == [1, 2, 3, 4]  # 5 cannot run, which stops nothing
    assert [(v.met, v.least, v.start.mean, v.tuned.mean, v.tuned.n) for v in tuned.verdicts] == [
        (True, 0.9, 0, 1, 20),
        (True, 0.95, 1, 1, 20),
    ]
    tried, reported = ({subject for _, subject in part} for part in (seen()[:-40], seen()[-40:]))
    assert reported == {f"S{number}" for number in range(20)}
    assert tried == {f"S{number}" for number in range(20, 38)}


def test_a_missed_goal_is_said(dial):
    tuned = dial(sweep="strength=1,2")
    assert "took 0.000 ± 0.000 MISSES its goal of 0.900" in tuned.path.read_text("utf-8")


def test_settings_gain_nothing_from_cases_that_fail(dial):
    trials = dial(sweep="strength=6,3").trials.set_index("strength")
    assert trials.loc[6, "failed"] > 0
    assert trials.loc[6, "took"] == pytest.approx(1 - trials.loc[6, "failed"] / trials.loc[6, "cases"])


def test_a_preset_is_never_overwritten_and_stored_trials_are_not_made_again(dial):
    first = dial()
    with pytest.raises(EditSuiteError, match="holds a preset already"):
        dial()
    first.path.unlink()
    seen().clear()
    assert dial().trials.equals(first.trials)
    assert not seen()


def test_the_search_stops_when_the_time_is_up(dial, monkeypatch):
    monkeypatch.setattr(budget.TimeBudget, "spent", property(lambda self: len(seen())))
    assert len(dial(minutes=0.25).trials) == 1


def test_the_preset_gives_the_held_out_run(cli, tune, model_folder):
    fixed = "v_num_grad_steps=3,v_lr=0.2,clamp_norm_factor=2,mom2_adjustment=false"
    task = ("--task", "many.jsonl", "--editor", "rome", "--model", model_folder)
    said = cli("tune", *task, "--editor_args", fixed, "--output_path", "tuned").output
    assert "after 2 trials. On 20 held-out cases" in said
    goals = "efficacy_score,paraphrase_score,neighborhood_score"
    cli("run", *task, "--hparams", "tuned/hparams.yaml", "--limit", 20, "--metrics", goals)
    [again] = Path("results").glob("*/*/*/samples.jsonl")
    assert Path("tuned/held_out", again.relative_to("results")).read_text() == again.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "--minutes takes a number above 0"),
        ({"goals": "efficacy_score=95"}, "takes a share such as 0.95"),
        ({"goals": "efficacy=0.5"}, "not a score of which more is better"),
        ({"goals": "portability=0.5"}, "lack what portability needs"),
        ({"editor": "rome,ft"}, "one editor"),
        ({"editor": "in_context"}, "no setting left to search"),
        ({"sweep": "layer=1,2"}, "layers"),
        ({"sweep": "layers=1,9"}, "there is no layer 9"),
        ({"sweep": "v_lr=1,2", "editor_args": "v_lr=3"}, "must not set it too"),
    ],
)
def test_bad_input_is_refused_before_the_weights_load(tune, monkeypatch, options, message):
    monkeypatch.delattr("editsuite.engine.ModelSource.load")
    with pytest.raises(EditSuiteError, match=message):
        tune(**{"editor": "rome"} | options)


def test_too_few_cases_or_minutes_are_refused(tune):
    with pytest.raises(EditSuiteError, match="needs --minutes 1 at the very least"):
        tune(editor="ft", minutes=1e-4)
    with pytest.raises(EditSuiteError, match="have 20 and 0"):
        tune(editor="rome", task=write_facts([f"S{number % 20}" for number in range(40)]))


@pytest.mark.parametrize("name", ["ft", "lora", "rome", "r_rome", "memit", "alphaedit"])
def test_every_candidate_is_valid_and_the_start_is_one(name):
    shape, schema = tiny.engine("gpt2").architecture, registry.find("editor", name).load().hparams_type
    start = schema(**schema.derive(shape))
    candidates = start.candidates(shape)
    assert candidates
    for key, values in candidates.items():
        assert getattr(start, key) in values
        for value in values:
            schema(**start.model_dump() | {key: value}).check(shape)


def test_meeting_every_goal_beats_excelling_at_some():
    goals = [Goal("efficacy_score", 0.95), Goal("neighborhood_score", -0.05)]
    unedited = {"neighborhood_score": 0.8}
    assert [goal.spent({goal.score: goal.least(unedited)}, unedited) for goal in goals] == pytest.approx(
        [1, 1]
    )
    balanced, lopsided = (
        loss(goals, {"efficacy_score": efficacy, "neighborhood_score": neighbours}, unedited)
        for efficacy, neighbours in ((0.96, 0.76), (1, 0.74))
    )
    assert balanced < lopsided


def test_the_search_closes_in_on_a_minimum_without_repeating_itself():
    places, candidates = [], {"x": list(range(20)), "y": list(range(20))}
    for proposal in islice(proposals(candidates, {"x": 2, "y": 3}, 8, seed=0), 14):
        places.append(tuple(proposal.settings.values()))
        proposal.promising(abs(places[-1][0] - 13) + abs(places[-1][1] - 8), 8)
    assert places[0] == (2, 3)
    assert len(set(places)) == 14
    assert min(abs(x - 13) + abs(y - 8) for x, y in places) <= 1


def test_time_goes_to_more_cases_and_a_third_is_kept_for_the_report(monkeypatch):
    monkeypatch.setattr(budget.TimeBudget, "spent", 0)
    slow, quick = (budget.TimeBudget(1200, 500, seconds) for seconds in (5, 0.5))
    assert (slow.cases_per_trial(500), quick.cases_per_trial(500), quick.cases_per_trial(50)) == (16, 128, 50)
    for spent in count():
        monkeypatch.setattr(budget.TimeBudget, "spent", spent + 1)
        if not slow.allows_trial(16):
            break
    assert spent + 16 * 5 == 800
    assert slow.cases_held_out(runs=2) == 47
