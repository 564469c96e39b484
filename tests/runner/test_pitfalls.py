"""Faults that users of other editing tools report, where no test of one part covers them."""

import re
from itertools import count

import pandas as pd
import pytest
import torch

import editsuite
import tiny
from editsuite.engine import Engine, Progress, covariance, progress
from editsuite.engine.corpus import LONGEST_ROW, Corpus
from editsuite.engine.memory import Budget
from editsuite.engine.network import Network
from naive import Stock


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each pass through the model."""
    sizes, run = [], Network.run

    def counted(self, pack, *args, **options):
        sizes.append(sum(map(len, pack.tokens)))
        return run(self, pack, *args, **options)

    monkeypatch.setattr(Network, "run", counted)
    return sizes


def long_model():
    model = tiny.model("qwen2")
    model.config.max_position_embeddings = 131_072
    return model


def test_the_covariance_of_all_layers_takes_one_pass_and_shows_the_time_left(
    fresh_cache, tmp_path, passes, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "perf_counter", count(step=60).__next__)
    monkeypatch.setattr(Budget, "bytes", 2_000_000)
    shown = Progress(quiet=False)
    shown._bars.get_time = count().__next__
    engine = Engine(tiny.model(), tiny.tokenizer(), shown)
    tiny.write_corpus(tmp_path / "text.txt")
    passes.clear()
    found = covariance.covariances(engine, [0, 1, 2], Corpus("file", str(tmp_path / "text.txt")))
    assert sum(passes) == found[0].tokens
    assert re.search(
        r"Computing the covariance \(tokens\): [\d,]+ of [\d,]+, \d+ s left", capsys.readouterr().err
    )


def test_a_model_without_a_preset_gets_settings_marked_as_derived(cli_run):
    result = cli_run("--editor", "rome", "--editor_args", "v_num_grad_steps=2", "--limit", 2)
    assert "settings derived from the model's shape" in result.stderr
    found = editsuite.analyze("results", analyzers=["outcomes"], quiet=True)
    editor = found.runs[0].config.editor
    assert (editor.preset, editor.hparams["layers"]) == ("derived", [tiny.DEPTH // 6])
    assert "The value search did not converge in 2 of 2 edits." in found.analyses["outcomes"].findings


def test_passes_stay_within_the_budget_however_many_or_long_the_cases(run, tmp_path, passes, monkeypatch):
    monkeypatch.setattr(Budget, "bytes", 20_000_000)
    model, long = long_model(), " ".join(["dog"] * 300)
    assert len(tiny.tokenizer().encode(long)) >= 300
    facts = [("{} is in", f"{i}", long if i % 100 == 0 else "Oslo", "Paris") for i in range(2000)]
    results = run("none", task=tiny.write_task(tmp_path, facts), model=model, tokenizer=tiny.tokenizer())
    assert (len(results.samples), results.failed) == (2000, 0)
    engine = Engine(model, tiny.tokenizer())
    assert 300 < max(passes) <= engine.budget.bytes / engine.budget.cost(1) < sum(passes) / 3


def test_one_huge_document_is_cut_up_even_for_a_model_that_could_read_it(tmp_path):
    (tmp_path / "text.txt").write_text("The dog is old. " * 2000)
    rows = list(Corpus("file", str(tmp_path / "text.txt")).rows(Engine(long_model(), tiny.tokenizer())))
    assert max(map(len, rows)) == LONGEST_ROW and sum(map(len, rows)) >= 10_000


def test_token_accuracy_exact_match_and_preference_can_all_differ(run, tmp_path):
    """The model says "old dog", and the new target "great dog" shares its last token."""
    stock, ids = (
        Stock(tiny.engine()),
        torch.tensor([tiny.tokenizer().encode("It is old dog")], device=tiny.DEVICE),
    )
    other = torch.tensor([tiny.tokenizer().encode("It is great dog")], device=tiny.DEVICE)
    optimiser = torch.optim.Adam(stock.model.requires_grad_().parameters(), 0.01)
    for _ in range(30):
        optimiser.zero_grad()
        last = stock.model(other).logits[0, -2].log_softmax(-1)[other[0, -1]]
        (stock.model(ids, labels=ids).loss - last).backward()
        optimiser.step()
    task = tiny.write_task(tmp_path, [("{} is", "It", "great dog", "old dog")])
    metrics = ["token_accuracy", "exact_match", "efficacy_score"]
    row = run("none", task=task, model=stock.model, tokenizer=tiny.tokenizer(), metrics=metrics).samples
    assert list(row[metrics].iloc[0]) == [0.5, 0, 0]


def test_a_row_is_the_same_alone_after_a_failure_and_after_another_model(run, tmp_path, before_edit):
    def row_of_second(results):
        return results.runs[-1].ok.query("case_id == 1").dropna(axis="columns").reset_index(drop=True)

    alone = row_of_second(run(task=tiny.write_task(tmp_path / "alone", tiny.FACTS[1:2], [1])))
    models = [tiny.save(tmp_path / "first", seed=1), tiny.save(tmp_path / "second")]
    before_edit(lambda groups: [1 / (group.requests[0] != tiny.REQUESTS[0]) for group in groups])
    results = run(model=models, limit=2)
    assert results.failed == 2
    pd.testing.assert_frame_equal(row_of_second(results), alone, atol=1e-3, rtol=0, check_dtype=False)
