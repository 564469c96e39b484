"""Files that an earlier release wrote still open, whole."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

import editsuite
import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Bias, Dense, LowRank, Request
from editsuite.engine import SavedEdit, tensor_file

STORED = Path(__file__).parent / "stored/1"
REQUEST = Request("The Louvre is in", "Oslo", None, "The Louvre", 10)
MLP, ATTENTION = "transformer.h.0.mlp.c_proj", "transformer.h.1.attn.c_attn"


def pattern(salt, *shape):
    """From whole numbers, so that it is the same in every torch."""
    values = [((i + salt) ** 3 * 31 + 7 * i) % 251 - 125 for i in range(math.prod(shape))]
    return torch.tensor(values).view(shape) / 256


def stored_model():
    sizes = {"n_embd": 8, "n_inner": 16, "n_layer": 2, "n_head": 2, "n_positions": 2048, "vocab_size": 257}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    for name, weight in model.named_parameters():
        weight.data = pattern(sum(name.encode()), *weight.shape) + ("ln_" in name and "weight" in name)
    return model.eval().to(tiny.DEVICE)


def stored_tokenizer():
    """A token for each byte."""
    vocabulary = ["</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({token: i for i, token in enumerate(vocabulary)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="</s>")


def stored_deltas():
    return (
        LowRank(MLP, pattern(1, 16, 2), pattern(2, 2, 8)),
        Dense(ATTENTION, pattern(3, 8, 24)),
        Bias(MLP, pattern(4, 8)),
    )


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def assert_holds(found, stored):
    """A later release may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == (pytest.approx(stored, rel=1e-9) if isinstance(stored, float) else stored)


@pytest.mark.parametrize(("name", "checkpoints"), [("independent", 0), ("sequential", 6)])
def test_a_run_folder_gives_its_stored_numbers(name, checkpoints):
    stored = json.loads((STORED / name / "results.json").read_text("utf-8"))
    results = editsuite.analyze(STORED / name, analyzers=stored["config"]["task"]["analyzers"], quiet=True)
    [run] = results.runs
    assert (len(run.samples), len(run.checkpoints), run.failed) == (4, checkpoints, stored.pop("failed"))
    assert_holds(run.record.model_dump(mode="json"), stored)
    for table, file in [(run.samples, "samples.jsonl"), (run.checkpoints, "checkpoints.jsonl")]:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        assert_holds(rows, lines(STORED / name / file))

    assert stored["aggregates"]["efficacy"]["mean"] == pytest.approx(run.ok["efficacy"].mean())
    analyses = results.to_json()
    assert any(analysis["tables"] for analysis in stored["analyses"].values())
    for analyzer, analysis in stored["analyses"].items():  # the numbers, and not the wording around them
        for found, table in zip(analyses[analyzer]["tables"], analysis["tables"], strict=True):
            assert_holds(found["rows"], table["rows"])


def test_a_sequences_edit_gives_its_stored_scores():
    model, tokenizer, rows = stored_model(), stored_tokenizer(), lines(STORED / "sequential/samples.jsonl")
    origin = SavedEdit.load(STORED / "sequential").origin
    assert [request.target_new for request in origin.requests] == [row["target_new"] for row in rows]
    with editsuite.applied(STORED / "sequential", model):
        for row in rows:
            ids = torch.tensor([tokenizer.encode(f"{row['prompt']} {row['target_new']}")], device=tiny.DEVICE)
            labels = ids.clone()
            labels[0, : len(tokenizer.encode(row["prompt"]))] = -100
            assert model(ids, labels=labels).loss.item() == pytest.approx(row["efficacy_at_end"], abs=1e-3)
    assert max(abs(row["efficacy_at_end"] - row["perplexingness"]) for row in rows) > 0.05


def test_a_saved_edit_loads_and_applies():
    saved, (low_rank, dense, bias) = SavedEdit.load(STORED / "edit"), stored_deltas()
    origin = saved.origin
    assert (origin.model.name, origin.editor.name, origin.seed) == ("GPT2LMHeadModel", "rome", 7)
    assert origin.requests == [REQUEST] and origin.editor.hparams["v_lr"] == 0.2
    assert [(type(d), d.module) for d in saved.edit.deltas] == [(type(d), d.module) for d in stored_deltas()]

    model, expected = stored_model(), stored_model().cpu().state_dict()
    expected[f"{MLP}.weight"] += low_rank.down @ low_rank.up
    expected[f"{ATTENTION}.weight"] += dense.weight
    expected[f"{MLP}.bias"] += bias.bias
    with editsuite.applied(saved, model):
        torch.testing.assert_close(model.state_dict(), expected, atol=0, rtol=0, check_device=False)


def test_an_hparams_file_gives_the_settings_that_it_gave():
    fact = {"prompt": REQUEST.prompt, "subject": REQUEST.subject, "target_new": REQUEST.target_new}
    options = {"tokenizer": stored_tokenizer(), "hparams": STORED / "rome.yaml", "quiet": True}
    made = editsuite.edit("rome", stored_model(), **fact, **options)
    assert_holds(made.origin.editor.hparams, SavedEdit.load(STORED / "edit").origin.editor.hparams)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(STORED / "independent/samples.jsonl", tmp_path / "run")
    (tmp_path / "run/results.json").write_text('{"format_version": 99}')
    with pytest.raises(EditSuiteError, match=r"has format 99 .* upgrade editsuite"):
        editsuite.analyze(tmp_path / "run")
    tensor_file.write(tmp_path / "edit.safetensors", {"new": torch.ones(1)}, {"format_version": 99})
    with pytest.raises(EditSuiteError, match=r"has format 99 .* upgrade editsuite"):
        SavedEdit.load(tmp_path)
