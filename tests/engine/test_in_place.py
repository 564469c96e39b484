import pytest
import torch
from torch import nn

import editsuite
import tiny
from editsuite.contracts import Edit, Generate, InPlace
from editsuite.engine import ModelSource
from naive import Stock


def meddle(model):
    block = model.transformer.h[1]
    block.mlp.c_proj.weight.data += 0.1 * torch.randn(tiny.MLP_WIDTH, tiny.WIDTH).to(tiny.DEVICE)
    block.mlp = nn.Sequential(block.mlp, nn.Tanh())
    block.register_forward_hook(lambda module, x, y: 2 * y)
    return model.requires_grad_(False).train()


def state(model):
    modules = [(n, type(m), m.training, len(m._forward_hooks)) for n, m in model.named_modules()]
    weights = [(n, p.requires_grad, p.grad, p.tolist()) for n, p in model.named_parameters()]
    return modules, weights, model.config.to_dict(), model.config._attn_implementation


def test_it_is_scored_as_applied_and_then_undone():
    engine, write = tiny.new_engine(), Generate("The Louvre is in", 5)
    before, expected = state(engine.model), Stock(engine)
    torch.manual_seed(7)
    meddle(expected.model).eval()
    edit = InPlace(meddle, seed=7)

    found = tiny.scores(engine, [edit, Edit(), InPlace(meddle, seed=7)])
    tiny.assert_same(found[0], expected.scores(), 2e-4)
    tiny.assert_same(found[1], Stock(engine).scores(), 2e-4)
    tiny.assert_same(found[2], found[0], 1e-6)
    tiny.assert_differ(found[0], found[1])
    assert engine.answer([(edit, [write])])[0][write] == expected.greedy(write.prompt, 5)
    assert state(engine.model) == before


def test_it_is_undone_after_an_exception():
    def fail(model):
        meddle(model)
        raise RuntimeError("half way")

    engine = tiny.new_engine()
    before = state(engine.model)
    with pytest.raises(RuntimeError, match="half way"):
        tiny.scores(engine, [InPlace(fail)])
    assert state(engine.model) == before
    tiny.assert_same(tiny.scores(engine, [Edit()])[0], Stock(tiny.engine()).scores(), 2e-4)


def test_a_model_in_memory_is_left_as_it_was(tmp_path):
    model = tiny.model().train()
    before = state(model)
    results = editsuite.run(
        tiny.write_task(tmp_path),
        "ft,lora,rome,memit",
        model,
        tokenizer=tiny.tokenizer(),
        editor_args={"num_steps": 2, "v_num_grad_steps": 2},
        limit=2,
        output_path=tmp_path,
        quiet=True,
    )
    assert (len(results.samples), results.failed) == (8, 0)
    assert state(model) == before
    # Its dropout was on, and must not have reached the scores.
    expected = Stock(tiny.engine()).nlls("The Louvre is in", "Oslo").mean().item()
    assert results.samples["perplexingness"][0] == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize("name", ["gpt2", "gemma2"])
def test_a_method_that_changes_nothing_scores_as_the_unedited_model(name, tmp_path):
    # From a folder, transformers chooses the attention, and SDPA would leave out Gemma 2's soft cap.
    engine = ModelSource(str(tiny.save(tmp_path, name))).load()
    for found in tiny.scores(engine, [InPlace(lambda model: model), Edit()]):
        tiny.assert_same(found, Stock(tiny.engine(name)).scores(), 2e-4)
