import json
from itertools import islice
from pathlib import Path

import pytest

import editsuite
import tiny
from editsuite import EditSuiteError, registry
from editsuite.results import load_runs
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
            "target_true": "Paris",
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
    facts = write_facts(f"{letter}{number}" for letter in "Ss" for number in range(20))  # each subject twice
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
    assert tuned.trials.sort_values("strength")["error"].fillna("").tolist() == ["", "", "", "", "too strong"]
    assert [(v.met, v.least, v.start.mean, v.tuned.mean, v.tuned.n) for v in tuned.verdicts] == [
        (True, 0.9, 0, 1, 20),
        (True, 0.95, 1, 1, 20),
    ]
    tried, reported = ({subject[1:] for _, subject in part} for part in (seen()[:-40], seen()[-40:]))
    assert (len(tried), len(reported), tried & reported) == (10, 10, set())


def test_a_missed_goal_is_said(dial):
    tuned = dial(sweep="strength=1,2")
    assert "took 0.000 ± 0.000 MISSES its goal of 0.900" in tuned.path.read_text("utf-8")


def test_settings_gain_nothing_from_cases_that_fail(dial):
    tuned = dial(sweep="strength=6,2,2", goals="took=0.9")
    assert (tuned.hparams["strength"], len(tuned.trials)) == (6, 2)
    assert (tuned.verdicts[0].tuned.mean, tuned.verdicts[0].met) == (1, False)
    assert "cases failed) MISSES" in str(tuned)
    trials = tuned.trials.set_index("strength")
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
    assert len(dial(minutes=0.25).trials) == 2


def test_one_trial_is_no_search(dial):
    with pytest.raises(EditSuiteError, match=r"Only the starting settings could run.*too strong"):
        dial(sweep="strength=1,5")
    assert not Path("tuned/hparams.yaml").exists()


def test_the_preset_gives_the_winners_scores(cli, tune, model_folder):
    fixed = "v_num_grad_steps=8,v_lr=5,layers=0,context_templates=['{}'],mom2_adjustment=false"
    Path("wild.yaml").write_text("clamp_norm_factor: 9")  # at that rate, it wrecks the tiny model
    options = ("--task", "many.jsonl", "--editor", "rome", "--model", model_folder)
    search = ("--hparams=wild.yaml", "--sweep=clamp_norm_factor=0.001,9", "--goals=efficacy_score=0.9")
    said = cli("tune", *options, *search, "--editor_args", fixed, "--output_path", "tuned").output
    assert "after 2 trials. On 20 held-out cases" in said
    cli("run", *options, "--hparams", "tuned/hparams.yaml")
    [again] = load_runs(["results"])
    by_clamp = {r.config.editor.hparams.get("clamp_norm_factor"): r for r in load_runs(["tuned/held_out"])}
    winner = by_clamp[0.001]
    expected, found = (run.samples.set_index("case_id")["efficacy_magnitude"] for run in (winner, again))
    assert again.config.editor.hparams == winner.config.editor.hparams
    assert found[expected.index].tolist() == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minutes": 0}, "--minutes takes a number above 0"),
        ({"goals": "efficacy_score=95"}, "takes a share below 1"),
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
    with pytest.raises(EditSuiteError, match="gives 15 and 15"):
        tune(editor="rome", task=write_facts(f"S{number}" for number in range(30)))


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
        for efficacy, neighbours in ((0.9501, 0.7501), (1, 0.749))
    )
    assert balanced < lopsided


def test_the_search_closes_in_on_a_minimum_without_repeating_itself():
    places, candidates = [], {"x": list(range(20)), "y": list(range(20))}
    for proposal in islice(proposals(candidates, {"x": 2, "y": 3}, seed=0), 14):
        places.append(tuple(proposal.settings.values()))
        proposal.promising(abs(places[-1][0] - 13) + abs(places[-1][1] - 8), 8)
    assert places[0] == (2, 3)
    assert len(set(places)) == 14
    assert min(abs(x - 13) + abs(y - 8) for x, y in places) <= 1


def test_time_goes_to_more_cases_and_a_third_is_kept_for_the_report(monkeypatch):
    time = budget.TimeBudget(1200, 500)
    assert [time.cases_per_trial(*given) for given in ((5, 500), (0.5, 500), (0.5, 50))] == [16, 128, 50]
    monkeypatch.setattr(budget.TimeBudget, "spent", 700)
    assert [time.allows(seconds, pace=5) for seconds in (40, 41)] == [True, False]
    assert [time.cases_held_out(pace) for pace in (0.1, 10, 100)] == [500, 44, 16]
