import json
import re
from copy import deepcopy
from pathlib import Path

import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import editsuite
import tiny
from editsuite.analysis import Results
from editsuite.contracts import Bias, Dense, Edit, InPlace
from editsuite.engine import Engine, WorkingCopy
from editsuite.runner import sequential
from editsuite.runner.examiner import Examiner
from editsuite.runner.ledger import Ledger
from editsuite_plugins.editors.none import Unedited
from editsuite_plugins.metrics import perplexity
from naive import Stock

LAYER = "transformer.h.1.mlp.c_proj"


@pytest.fixture
def sequence(run, monkeypatch):
    """A sequential run, scored by what is quick."""
    monkeypatch.setattr(perplexity, "PASSAGES", ["The dog is old. Everyone knows the author."])

    def sequence(editor="rome", **options):
        defaults = {"sequential": True, "checkpoints": "2,4", "metrics": "efficacy,efficacy_score"}
        return run(editor, **defaults | options).runs[0]

    return sequence


@pytest.fixture
def editing(monkeypatch):
    """Has the editor `none` make the edit that a function gives for the case's index."""

    def editing(make):
        def edit(self, groups):
            return [make(tiny.REQUESTS.index(group.requests[0])) for group in groups]

        monkeypatch.setattr(Unedited, "edit", edit)

    return editing


@pytest.fixture
def stopping(monkeypatch):
    """Runs something up to its nth write of rows, with a waypoint after every update if asked."""

    def stopping(start, writes, waypoints):
        add, left = Ledger.add, iter(range(writes - 1, -1, -1))

        def add_and_stop(*args):
            add(*args)
            if not next(left):
                raise KeyboardInterrupt

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Ledger, "add", add_and_stop)
            patch.setattr(sequential, "SECONDS_BETWEEN_WAYPOINTS", 0 if waypoints else 1e9)
            patch.setattr(sequential, "monotonic", lambda: 0)
            start()

    return stopping


def nudge(index, size=0.05):
    noise = torch.randn(tiny.MLP_WIDTH, tiny.WIDTH, generator=torch.Generator().manual_seed(index))
    return Edit((Dense(LAYER, size * noise),))


def failing_at(*indices):
    return lambda index: 1 / 0 if index in indices else nudge(index)


def assert_same_run(found, expected):
    for name in ("samples", "checkpoints"):
        pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name), atol=1e-3, rtol=1e-4)
    stored = editsuite.analyze(found.path, analyzers=[], quiet=True).runs[0]
    assert stored.samples.equals(found.samples) and stored.checkpoints.equals(found.checkpoints)
    assert {file.name for file in found.path.iterdir()} - {"errors.log"} == {
        file.name for file in expected.path.iterdir()
    } - {"errors.log"}


def analysis(*paths):
    found = editsuite.analyze(*paths, analyzers=["sequence"], quiet=True).to_json()["sequence"]
    assert found["error"] is None
    return " ".join(found["findings"]), [row for table in found["tables"] for row in table["rows"]]


def efficacy(stock, index):
    return stock.nlls(tiny.REQUESTS[index].prompt, tiny.REQUESTS[index].target_new).mean().item()


@pytest.mark.parametrize(("name", "size", "checkpoints"), [("rome", 1, [2, 4, 7]), ("memit", 3, [3, 6, 7])])
def test_rows_equal_those_of_a_stock_model_edited_again_and_again(sequence, name, size, checkpoints):
    found, stock = sequence(name, edits_per_update=size), Stock(tiny.engine())
    editor, original = tiny.editor(name, tiny.engine()), Stock(tiny.engine())
    at_once, later = [], []
    for group in tiny.groups(size):
        editor.engine = Engine(deepcopy(stock.model), tiny.tokenizer())
        stock.merge(editor.edit([group])[0])
        applied = len(at_once) + len(group.requests)
        pairs = [[s.mlp(i).weight for s in (stock, original)] for i in tiny.SETTINGS[name]["layers"]]
        change = (
            sum((a - b).square().sum() for a, b in pairs) / sum(b.square().sum() for _, b in pairs)
        ) ** 0.5
        rows = [(i, applied, efficacy(stock, i), change.item()) for i in range(applied)]
        at_once += rows[len(at_once) :]
        later += rows if applied in checkpoints else []

    columns = ["case_id", "edits_applied", "efficacy", "weight_change"]
    for frame, expected in ((found.samples, at_once), (found.checkpoints, later)):
        tiny.assert_same(torch.tensor(frame[columns].to_numpy()), torch.tensor(expected))
    assert list(found.samples["efficacy_at_end"]) == pytest.approx([row[2] for row in later[-7:]], abs=1e-3)
    tiny.assert_differ(*(torch.tensor(found.samples[c]) for c in ("efficacy", "efficacy_at_end")))
    assert found.record.aggregates["efficacy_at_end"].mean == found.samples["efficacy_at_end"].mean()


def test_an_edit_that_a_later_one_undoes_is_reported_both_ways(sequence, tmp_path):
    facts = [("{} is in", "The Louvre", "Oslo", "Lima"), ("{} is in", "The Louvre", "Lima", "Oslo")]
    settings = {"layers": [3], "num_steps": 40, "lr": 0.02, "norm_constraint": False}
    found = sequence("ft", task=tiny.write_task(tmp_path, facts), editor_args=settings)
    means = found.record.aggregates
    assert (means["efficacy_score"].mean, means["efficacy_score_at_end"].mean) == (1, 0.5)
    assert "after 2 edits: efficacy_score 1.000 at once and 0.500 then" in analysis(found.path)[0]


@pytest.mark.parametrize(
    ("gain", "says"),
    [(1, None), (5, "went from"), (1e4, "no longer finite"), (torch.nan, "no longer finite")],
)
def test_a_collapse_is_flagged_once_at_its_edit(sequence, editing, gain, says):
    def sharpen(model):
        model.transformer.ln_f.weight.data *= gain
        return model

    editing(lambda index: InPlace(sharpen if index == 2 else lambda model: model))
    findings, rows = analysis(sequence("none", limit=4, metrics="efficacy,exact_match").path)
    assert re.findall(r"COLLAPSED by edit (\d+)", findings) == (["3"] if says else [])
    assert (says or "") in findings
    last = (4, 0, 4) if says == "no longer finite" else (4, 4, 0)
    assert [(row["edits_applied"], row["n"], row["failed"]) for row in rows] == [(2, 2, 0), last]


@pytest.mark.parametrize("name", ["alphaedit", "lora", "in_context", "in place"])
def test_a_sequence_resumes_from_every_point(sequence, editing, stopping, monkeypatch, name):
    def in_place(index):
        def apply(model):
            weight = model.get_parameter(f"{LAYER}.weight")
            weight.data += 0.05 * torch.randn_like(weight)
            return model

        return InPlace(apply, seed=index)

    editing(in_place)
    options = {"editor": name.replace("in place", "none"), "limit": 3, "checkpoints": 2}
    options["editor_args"] = {
        k: 2 if "steps" in k else v for k, v in tiny.SETTINGS[options["editor"]].items()
    }
    monkeypatch.setattr(Results, "write", lambda *_: None)  # the page is most of such a run's time
    expected, made, apply = sequence(**options), [], sequential.Sequential._apply
    monkeypatch.setattr(sequential.Sequential, "_apply", lambda *args: made.append(args) or apply(*args))
    keeps_waypoints = name in ("alphaedit", "lora")
    # Rows are written for cases 0 and 1, a checkpoint, case 2 and the last checkpoint.
    for waypoints in (False, True) if keeps_waypoints else (True,):
        for writes, passed in enumerate([0, 1, 1, 2, 2], 1):
            options["output_path"] = f"{waypoints}{writes}"
            stopping(lambda: sequence(**options), writes, waypoints)
            made.clear()
            assert_same_run(sequence(**options), expected)
            assert len(made) == 3 - (passed if waypoints and keeps_waypoints else 0)
    made.clear()
    assert_same_run(sequence(**options), expected)
    assert not made


def flip_a_bit(folder):
    content = bytearray((folder / "waypoint.safetensors").read_bytes())
    content[-1] ^= 64
    (folder / "waypoint.safetensors").write_bytes(content)


def without_first_line(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes().partition(b"\n")[2])


@pytest.mark.parametrize(
    "harm",
    [
        flip_a_bit,
        lambda folder: (folder / "waypoint.safetensors").write_bytes(b""),
        without_first_line("samples.jsonl"),
        without_first_line("checkpoints.jsonl"),
    ],
)
def test_a_waypoint_that_is_damaged_or_ahead_of_the_rows_is_not_used(sequence, editing, stopping, harm):
    editing(nudge)
    stopping(lambda: sequence("none"), 7, waypoints=True)
    harm(next(Path("results").rglob("waypoint.safetensors")).parent)
    assert_same_run(sequence("none"), sequence("none", output_path="undisturbed"))


def test_a_prefix_outlasts_a_resume_and_a_failed_update(sequence, editing, stopping):
    editing(lambda index: 1 / 0 if index == 2 else Edit(prefix="The dog is old. "))
    stopping(lambda: sequence("none", limit=3, checkpoints=3), 3, waypoints=True)
    expected = sequence("none", limit=3, checkpoints=3, output_path="undisturbed")
    assert_same_run(sequence("none", limit=3, checkpoints=3), expected)


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: Edit((Bias(LAYER, torch.full([32], torch.nan)),))])
def test_a_failed_update_is_left_out_counted_and_tried_again(sequence, editing, fault):
    editing(lambda index: fault() if index == 3 else nudge(index))
    found, stock = sequence("none"), Stock(tiny.engine())
    others = [0, 1, 2, 4, 5, 6]
    for index in others:
        stock.merge(nudge(index))
    assert list(found.errors) == [3] and json.loads((found.path / "results.json").read_bytes())["failed"] == 1
    assert list(found.ok["edits_applied"]) == [1, 2, 3, 4, 5, 6]
    assert list(found.ok["efficacy_at_end"]) == pytest.approx([efficacy(stock, i) for i in others], abs=1e-3)
    assert [(row["edits_applied"], row["n"]) for row in analysis(found.path)[1]] == [(2, 2), (3, 3), (6, 6)]
    editing(nudge)
    assert sequence("none").failed == 1
    assert_same_run(sequence("none", retry_failed=True), sequence("none", output_path="undisturbed"))


def test_a_case_that_fails_only_at_a_checkpoint_is_counted_and_tried_again(sequence, editing, monkeypatch):
    editing(nudge)
    rows, seen = Examiner.rows, []

    def second_time(self, batch, notes):
        seen.append([case.case_id for _, cases in batch for case in cases])
        if len(seen) > 1 and seen[-1] in ([0], [0, 1]):
            raise ValueError("injected")
        return rows(self, batch, notes)

    with monkeypatch.context() as patch:
        patch.setattr(Examiner, "rows", second_time)
        found = sequence("none")
    assert (len(found.ok), found.failed) == (7, 1)
    assert [(row["n"], row["failed"]) for row in analysis(found.path)[1]] == [(1, 1), (4, 0), (7, 0)]
    assert_same_run(sequence("none", retry_failed=True), sequence("none", output_path="undisturbed"))


def test_a_retry_that_is_stopped_leaves_no_number_of_the_attempt_before(sequence, editing, stopping):
    editing(failing_at(3))
    folder = sequence("none").path
    editing(nudge)
    stopping(lambda: sequence("none", retry_failed=True), 1, waypoints=False)
    record = json.loads((folder / "results.json").read_bytes())
    assert {each["mean"] for each in record["aggregates"].values()} == {None}
    assert not (folder / "edit.safetensors").exists()


def test_an_edit_that_cannot_be_made_again_stops_the_resume(sequence, editing, stopping):
    editing(nudge)
    stopping(lambda: sequence("none"), 2, waypoints=False)
    editing(failing_at(1))
    with pytest.raises(editsuite.EditSuiteError, match="case 1 succeeded before and fails now"):
        sequence("none")


def test_an_edit_that_runs_out_of_memory_halfway_in_is_not_added_twice(sequence, editing, monkeypatch):
    apply, faults = WorkingCopy.apply, [torch.OutOfMemoryError("injected")]

    def apply_and_fail(self, edit):
        apply(self, edit)
        if faults:
            raise faults.pop()

    editing(nudge)
    monkeypatch.setattr(WorkingCopy, "apply", apply_and_fail)
    with pytest.raises(editsuite.EditSuiteError, match="half changed"):
        sequence("none")
    assert_same_run(sequence("none"), sequence("none", output_path="undisturbed"))


def test_the_analysis_of_several_runs_has_each_ones_means(sequence, editing):
    editing(nudge)
    runs = {"none": sequence("none"), "ft": sequence("ft")}
    rows = analysis("results")[1]
    assert [(row["editor"], row["n"]) for row in rows] == [(e, n) for e in ("ft", "none") for n in (2, 4, 7)]
    for row in rows:
        run = runs[row["editor"]]
        then = run.checkpoints[run.checkpoints["edits_applied"] == row["n"]]
        for column in ("efficacy", "efficacy_score", "perplexity", "weight_change"):
            assert row[column] == pytest.approx(then[column].mean())
        assert row["efficacy at once"] == pytest.approx(run.samples["efficacy"][: row["n"]].mean())
    [figure] = editsuite.analyze("results", analyzers=["sequence"], quiet=True).analyses["sequence"].figures
    figure.draw(canvas := Figure())
    assert [list(line.get_ydata()) for line in canvas.axes[-1].lines] == [
        [row["weight_change"] for row in part] for part in (rows[:3], rows[3:])
    ]


def test_an_unfinished_run_shows_every_score_and_no_checkpoint_that_it_stopped_in(
    sequence, editing, stopping
):
    editing(nudge)
    stopping(lambda: sequence("none"), 6, waypoints=False)
    [path] = Path("results").rglob("checkpoints.jsonl")
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    assert analysis("results")[1] == analysis(sequence("none", output_path="undisturbed").path)[1][:1]


def test_sequential_and_independent_runs_are_never_pooled_or_namesakes(run, tmp_path):
    run("ft", sequential=True)
    run("ft")
    run("ft", sequential=True, model=tiny.save(tmp_path / "other", seed=1))
    results = editsuite.analyze("results", quiet=True)
    assert not [name for name, each in results.analyses.items() if each.error]
    counted = results.analyses["outcomes"].tables[0].rows
    assert [(row["model"], row["editor"], row["n"]) for row in counted] == [
        ("other", "ft (sequential)", 7),
        ("tiny-gpt2", "ft (independent)", 7),
        ("tiny-gpt2", "ft (sequential)", 7),
    ]
    assert not results.analyses["seeds"].tables and not results.analyses["sweep"].tables


def test_a_late_update_does_as_much_arithmetic_as_an_early_one(sequence, tmp_path, monkeypatch):
    from torch.utils.flop_counter import FlopCounterMode

    advance, counts = sequential.Sequential.advance, []

    def counted(*args):
        with FlopCounterMode(display=False) as counter:
            done = advance(*args)
        counts.append(counter.get_total_flops())
        return done

    monkeypatch.setattr(sequential.Sequential, "advance", counted)
    settings = tiny.SETTINGS["alphaedit"] | {"v_num_grad_steps": 2}
    sequence(
        "alphaedit", task=tiny.write_task(tmp_path, tiny.FACTS[:1] * 6), editor_args=settings, checkpoints=6
    )
    assert counts[1] == counts[4] > 0
