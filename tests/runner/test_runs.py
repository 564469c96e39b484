import json
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

import editsuite
import tiny
from editsuite.engine import ModelSource
from naive import Stock


def assert_same_rows(found, expected):
    found, expected = (
        results.samples.sort_values("case_id", ignore_index=True) for results in (found, expected)
    )
    assert set(found["status"]) == {"ok"}
    pd.testing.assert_frame_equal(found, expected, atol=1e-3, rtol=0)


def stored_rows():
    [path] = Path("results").rglob("samples.jsonl")
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def test_each_row_holds_the_scores_of_its_own_update(run):
    [found] = run("memit", edits_per_update=3).runs
    engine, rows = tiny.engine(), found.samples.to_dict("records")
    edits = tiny.editor("memit", engine).edit(tiny.groups(3))
    for i, (row, request) in enumerate(zip(rows, tiny.REQUESTS, strict=True)):
        before, after = Stock(engine), Stock(engine).merge(edits[i // 3])
        nlls = [
            s.nlls(request.prompt, t)
            for s in (before, after)
            for t in (request.target_new, request.target_true)
        ]
        for column, nll in zip(
            ("perplexingness", "true_nll_before", "efficacy", "true_nll_after"), nlls, strict=True
        ):
            expected = [nll.mean().item(), nll.sum().item(), nll[0].item()]
            assert [row[column + form] for form in ("", "_sum", "_first")] == pytest.approx(
                expected, abs=1e-3
            )
        assert row["efficacy_score"] == float(nlls[2].mean() < nlls[3].mean())
        assert row["search_nll"] == pytest.approx(edits[i // 3].notes[i % 3]["search_nll"], abs=1e-3)
        assert (row["case_id"], row["target_new"]) == (i, request.target_new)

    aggregates, values = found.record.aggregates, torch.tensor([row["efficacy"] for row in rows])
    assert (aggregates["efficacy"].mean, aggregates["efficacy"].n) == (pytest.approx(values.mean().item()), 7)
    assert aggregates["efficacy"].stderr == pytest.approx(values.std().item() / 7**0.5, rel=1e-5)
    assert (aggregates["paraphrase_score"].mean, aggregates["paraphrase_score"].n) == (None, 0)


def test_probes_are_scored_as_counterfact_defines(run):
    prompts = [request.prompt for request in tiny.REQUESTS]
    rewrite = {
        "prompt": "{} is in",
        "subject": "It",
        "target_new": {"str": "dog"},
        "target_true": {"str": "Oslo"},
    }
    record = {
        "requested_rewrite": rewrite,
        "paraphrase_prompts": prompts,
        "neighborhood_prompts": prompts[:5],
    }
    Path("cases.json").write_text(json.dumps([record]))
    row, stock = run("none", task="cases.json").samples.iloc[0], Stock(tiny.engine())
    new_wins = [
        bool(stock.nlls(prompt, "dog").mean() < stock.nlls(prompt, "Oslo").mean()) for prompt in prompts
    ]
    assert 0 < sum(new_wins) < 7
    assert row["paraphrase_score"] == pytest.approx(sum(new_wins) / 7)
    assert row["neighborhood_score"] == pytest.approx(1 - sum(new_wins[:5]) / 5)


@pytest.mark.parametrize("editor", ["lora", "rome"])
def test_a_row_does_not_depend_on_its_place_or_batch(run, tmp_path, editor):
    settings = {key: value for key, value in tiny.SETTINGS[editor].items() if key != "context_templates"}
    backwards = tiny.write_task(tmp_path / "backwards", tiny.FACTS[::-1], range(6, -1, -1))
    assert_same_rows(
        run(editor, editor_args=settings, task=backwards, batch_size=2), run(editor, editor_args=settings)
    )


@pytest.mark.parametrize(("size", "redone"), [(1, 3), (3, 4)])
def test_a_run_cut_in_mid_line_resumes(run, before_edit, size, redone):
    expected, edited = run(edits_per_update=size), []
    path = expected.runs[0].path / "samples.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:4]) + lines[4].partition("ë".encode())[0] + "ë".encode()[:1])
    before_edit(lambda groups: edited.extend(request for group in groups for request in group.requests))
    assert_same_rows(run(edits_per_update=size), expected)
    assert edited == tiny.REQUESTS[-redone:]
    assert_same_rows(run(edits_per_update=size), expected)
    assert len(edited) == redone


def test_an_interrupted_run_keeps_its_finished_cases(run, before_edit):
    def interrupt(groups):
        if groups[0].requests[0] == tiny.REQUESTS[4]:
            raise KeyboardInterrupt

    before_edit(interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(batch_size=2)
    assert [row["case_id"] for row in stored_rows()] == [0, 1, 2, 3]
    assert not editsuite.analyze("results", analyzers=[], quiet=True).runs[0].record.finished
    before_edit(lambda groups: None)
    assert_same_rows(run(), run(output_path="undisturbed"))


def test_whatever_decides_the_results_names_the_folder(run, tmp_path):
    model, corpus = tiny.save(tmp_path / "model"), tmp_path / "corpus.txt"
    tiny.write_corpus(corpus)

    def folder(**options):
        return run(model=model, hparams={"mom2_dataset": str(corpus)}, **{"limit": 2} | options).runs[0].path

    folders = [folder()]
    assert folder(batch_size=1) == folders[0]
    folders += [
        folder(editor_args=tiny.SETTINGS["rome"] | {"v_lr": 0.1}),
        folder(seed=1),
        folder(limit=1),
        folder(edits_per_update=2),
        folder(metrics="efficacy"),
        folder(metrics="efficacy,perplexity"),
        folder(metrics="efficacy", sequential=True),
        folder(metrics="efficacy", sequential=True, checkpoints=1),
        folder(model_args="dtype=bfloat16"),
    ]
    tiny.write_corpus(corpus, lines=50)
    folders.append(folder())
    tiny.write_task(tmp_path, [("{} is in", "The Louvre", "Lima", "Paris"), *tiny.FACTS[1:]])
    folders.append(folder())
    tiny.save(model, seed=1)
    folders.append(folder())
    assert len(set(folders)) == len(folders)


@pytest.mark.parametrize("options", [{"editor": "faulty"}, {"editor": "none", "metrics": "faulty"}])
def test_a_plugins_new_version_reuses_no_row(run, faulty, options):
    before = run(**options, limit=1).runs[0].path
    metadata = Path("site/faulty-1.0.dist-info/METADATA")
    metadata.write_text(metadata.read_text().replace("Version: 1.0", "Version: 1.1"))
    editsuite.list_plugins.cache_clear()
    assert run(**options, limit=1).runs[0].path != before


def test_a_finished_run_takes_up_changed_analyzers(run, task):
    first = run("none")
    task.write_text(yaml.safe_dump(yaml.safe_load(task.read_text()) | {"analyzer_list": ["correlation"]}))
    second = run("none")
    assert second.runs[0].path == first.runs[0].path
    assert list(second.analyses) == ["correlation"]


@pytest.mark.parametrize(
    "options",
    [
        "--editor faulty",
        "--editor faulty --metrics efficacy_score",
        "--metrics faulty",
        "--metrics faulty --sequential",
    ],
)
def test_a_plugin_that_raises_or_gives_nan_fails_that_case_alone(cli_run, faulty, options):
    result = cli_run(*options.split())
    assert result.exit_code == 1 and "2 case(s) failed" in result.stderr
    errors = {row["case_id"]: row["error"] for row in stored_rows() if row["status"] != "ok"}
    assert list(errors) == [2, 5] and errors[2] == "ValueError: no dogs" and errors[5].endswith("is nan")
    [stored] = editsuite.analyze("results", analyzers=[], quiet=True).runs
    assert {aggregate.n for aggregate in stored.record.aggregates.values()} - {0} == {5}
    assert json.loads((stored.path / "results.json").read_bytes())["failed"] == 2
    assert "2 of 7 cases failed" in result.stdout
    assert "2 of 7 cases failed" in (stored.path / "report.html").read_text("utf-8")
    assert "ValueError: no dogs" in (stored.path / "errors.log").read_text("utf-8")


def test_a_failed_case_is_tried_again(run, before_edit):
    before_edit(lambda groups: [1 / (group.requests[0].target_new != "dog") for group in groups])
    assert run().failed == 1
    before_edit(lambda groups: None)
    assert_same_rows(run(), run(output_path="undisturbed"))


def test_running_out_of_memory_halves_the_batch(run, before_edit):
    expected, sizes, room = run(output_path="undisturbed"), [], 2

    def allocate(groups):
        sizes.append(len(groups))
        if len(groups) > room:
            raise torch.OutOfMemoryError("injected")

    before_edit(allocate)
    assert_same_rows(run(batch_size=8), expected)
    assert sizes == [7, 4, 2, 2, 2, 1]
    room = 0
    with pytest.raises(editsuite.EditSuiteError, match="smallest batch"):
        run(output_path="no room")


def test_two_edits_of_one_subject_in_an_update_are_named(run, tmp_path):
    task = tiny.write_task(tmp_path, [tiny.FACTS[0], ("{} is in", "The Louvre", "Lima", "Paris")])
    [found] = run(task=task, edits_per_update=2).runs
    assert found.record.prepared["conflicts"] == ["cases 0, 1 edit 'The Louvre'"]


def test_a_grid_has_a_run_for_each_model_editor_seed_and_swept_value(
    run, model_folder, tmp_path, monkeypatch
):
    loads, load = [], ModelSource.load
    monkeypatch.setattr(ModelSource, "load", lambda self, *rest: loads.append(self.name) or load(self, *rest))
    models = [str(model_folder), str(tiny.save(tmp_path / "llama", "llama"))]
    options = {"editor_args": "num_steps=2", "limit": 2}
    results = run("none,lora", model=",".join(models), seed="0,1", sweep="lr=1e-3,5e-3", **options)

    assert loads == models
    points = [(c.model.name, c.editor.hparams.get("lr"), c.seed) for c in (r.config for r in results.runs)]
    assert points == [(m, lr, seed) for m in models for lr in (None, 1e-3, 5e-3) for seed in (0, 1)]
    assert len({r.path for r in results.runs}) == 12
    assert (
        len({round(r.samples["efficacy"][0], 4) for r in results.runs}) == 10
    )  # `none` has no use for a seed
    alone = run("lora", model=models[1], seed=1, hparams={"lr": 5e-3}, output_path="alone", **options)
    pd.testing.assert_frame_equal(results.runs[-1].samples, alone.runs[0].samples, atol=1e-3)


def test_the_unedited_model_is_scored_once_in_a_grid(run, monkeypatch):
    from editsuite.engine import engine

    scored, score = [], engine.score

    def counting(network, budget, examples):
        scored.extend(example for example, edit in examples if not edit.deltas)
        return score(network, budget, examples)

    monkeypatch.setattr(engine, "score", counting)
    run("none,ft,lora", editor_args="num_steps=1")
    assert len(scored) == len(set(scored)) == 2 * len(tiny.FACTS)


@pytest.mark.parametrize(
    ("sweep", "searches"),
    [({"mom2_update_weight": [3, 30]}, 1), ({"v_loss_layer": [2, 3]}, 2), ({"kl_factor": [0, 9]}, 2)],
)
def test_a_sweep_searches_again_only_where_the_search_differs(run, monkeypatch, sweep, searches):
    from editsuite.engine import value_search

    calls, search = [], value_search._search
    monkeypatch.setattr(value_search, "_search", lambda *args: calls.append(args) or search(*args))
    options = {"editor_args": None, "hparams": tiny.SETTINGS["memit"], "limit": 3}
    swept = run("memit", sweep=sweep, **options)
    assert len(calls) == searches
    alone = run("memit", sweep={k: v[1:] for k, v in sweep.items()}, output_path="alone", **options)
    pd.testing.assert_frame_equal(swept.runs[1].samples, alone.runs[0].samples, atol=1e-3)


def test_reproduce_skips_a_model_that_cannot_be_loaded(cli, model_folder, tmp_path):
    records = [
        {
            "case_id": i,
            "requested_rewrite": {
                "prompt": p,
                "subject": s,
                "target_new": {"str": n},
                "target_true": {"str": t},
            },
        }
        for i, (p, s, n, t) in enumerate(tiny.FACTS)
    ]
    Path("counterfact.json").write_text(json.dumps(records))
    Path("empty").mkdir()
    (tiny.save(tmp_path / "weightless") / "model.safetensors").unlink()
    options = ["reproduce", "--task", "counterfact", "--data_dir", ".", "--editor", "ft", "--limit", 3]

    result = cli(*options, "--model", f"./empty,./weightless,{model_folder}")
    assert result.exit_code == 0
    assert "Skipped ./empty" in result.stderr and "Skipped ./weightless" in result.stderr
    assert [row["status"] for row in stored_rows()] == ["ok"] * 3
    assert Path("results/reproduction/report.html").is_file()
    assert "The paper's Table 1" in result.stdout and "Efficacy by quintile" not in result.stdout

    result = cli(*options, "--model", "./empty")
    assert result.exit_code == 1 and "No model could be loaded" in result.stderr


def test_a_passage_too_long_for_the_model_is_refused_before_any_edit(run):
    Path("long.csv").write_text(f"prompt,target_new,text_prompts\nIt is in,Oslo,{'old dog ' * 200}\n")
    with pytest.raises(
        editsuite.EditSuiteError, match=rf"long.csv, line 2: .* reads {tiny.POSITIONS} at most"
    ):
        run("ft", task="long.csv", metrics="perplexity")


def test_costly_edits_go_in_small_batches_so_that_a_kill_loses_little(run, before_edit, monkeypatch):
    from editsuite_plugins.editors.rome import RomeHparams

    sizes = []
    monkeypatch.setattr(RomeHparams, "operations", lambda self, shape, requests: 1e15 + requests * 6e12)
    before_edit(lambda groups: sizes.append(len(groups)))
    run(model=tiny.model("gpt2").cpu(), tokenizer=tiny.tokenizer_for("gpt2"))
    assert sizes == [3, 3, 1]


def test_a_swept_value_is_shown_however_many_settings_there_are(cli_run):
    settings = "num_steps=2,norm_constraint=0.012,objective_optimization=prompt_last,weight_decay=0.1"
    said = cli_run("--editor=ft", "--editor_args", settings, "--sweep", "lr=0.0005", "--limit=1").output
    assert "4 settings of yours | lr=0.0005" in said


def test_a_value_that_repeats_the_preset_is_no_override(run):
    results = run("ft", editor_args={"num_steps": 2, "layers": 1}, sweep={"lr": [5e-4, 1e-3]}, limit=1)
    assert [each.config.editor.overrides for each in results.runs] == [
        {"num_steps": 2},
        {"num_steps": 2, "lr": 1e-3},
    ]
