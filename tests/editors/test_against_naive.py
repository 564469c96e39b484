"""The batched editors against the methods as their papers state them."""

from functools import partial

import pytest

import naive
import tiny
from editsuite.contracts import Generate, Request
from editsuite.engine import ValueSearchHparams, WorkingCopy, search_values
from naive import Stock

# One pair of requests and a single one, so that the groups in a batch are uneven.
GROUPS = tiny.groups(2, tiny.REQUESTS[:3])


@pytest.fixture
def corpus(tmp_path):
    return str(tmp_path / "corpus.txt"), tiny.write_corpus(tmp_path / "corpus.txt", lines=25)


def moments(engine, layers, texts):
    return {
        layer: Stock(engine).moment(layer, engine.tokenizer.stock(texts)["input_ids"]) for layer in layers
    }


def compare_searches(engine, requests, site, layer, **settings):
    hparams, stock = ValueSearchHparams(layers=[layer], **settings), Stock(engine)
    found = search_values(engine, requests, tiny.TEMPLATES, hparams, layer, site)
    for i, request in enumerate(requests):
        initial, delta, steps = naive.search(stock, request, getattr(stock, site)(layer), hparams)
        tiny.assert_same(found.initial[i], initial, 1e-4)
        tiny.assert_same(found.delta[i], delta)
        assert found.steps[i] == steps
    return found


@pytest.mark.parametrize("site", ["mlp", "block"])
@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_the_value_search(name, site):
    settings = {"v_num_grad_steps": 5, "v_lr": 0.2, "kl_factor": 0.5, "v_weight_decay": 5}
    found = compare_searches(tiny.engine(name), tiny.REQUESTS[1:4], site, 1, **settings)
    assert found.delta.norm(dim=1).min() > 0.1


def test_the_value_search_is_clamped():
    found = compare_searches(
        tiny.engine(), tiny.REQUESTS[:2], "mlp", 1, v_num_grad_steps=5, clamp_norm_factor=0.3
    )
    tiny.assert_same(found.delta.norm(dim=1), 0.3 * found.initial.norm(dim=1))


@pytest.mark.parametrize("site", ["mlp", "block"])
def test_each_search_stops_by_itself(site):
    targets = ("planet", "plant", "animal")
    requests = [Request.parse("The author of {}", new, subject="Hamlet") for new in targets]
    settings = {"v_num_grad_steps": 20, "v_lr": 1, "kl_factor": 0, "v_weight_decay": 0.01}
    found = compare_searches(tiny.engine(), [*requests, tiny.REQUESTS[0]], site, tiny.DEPTH - 1, **settings)
    assert found.steps.min() < found.steps.max() == 19
    assert [note["search_converged"] for note in found.notes()] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpt2", {"mom2_adjustment": False}),
        ("gptj", {"layers": [0, 2]}),
        ("llama", {}),
        ("opt_post_norm", {}),
        ("gemma2", {"layers": [1, 2]}),
    ],
    ids=str,
)
def test_rome(name, settings, corpus):
    engine = tiny.engine(name)
    editor = tiny.editor("rome", engine, mom2_dataset=corpus[0], **settings)
    h = editor.hparams
    c = moments(engine, h.layers, corpus[1]) if h.mom2_adjustment else None
    for group, found in zip(GROUPS, tiny.scores(engine, editor.edit(GROUPS)), strict=True):
        tiny.assert_same(found, naive.rome(Stock(engine), group.requests, h, c).scores(), 5e-3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpt2", {"layers": [0, 1, 2]}),
        ("gpt2", {"v_loss_layer": 2}),
        ("neox", {"layers": [0, 2]}),
        ("llama", {"v_loss_layer": 2}),
        ("opt_post_norm", {"v_loss_layer": 2}),
        ("gemma2", {}),
    ],
    ids=str,
)
def test_memit(name, settings, corpus):
    engine = tiny.engine(name)
    editor = tiny.editor("memit", engine, mom2_dataset=corpus[0], **settings)
    c = moments(engine, editor.hparams.layers, corpus[1])
    for group, found in zip(GROUPS, tiny.scores(engine, editor.edit(GROUPS)), strict=True):
        tiny.assert_same(found, naive.memit(Stock(engine), group.requests, editor.hparams, c).scores())


@pytest.mark.parametrize(
    ("method", "name", "settings"),
    [
        ("r_rome", "gpt2", {"mom2_adjustment": False}),
        ("r_rome", "gemma2", {"layers": [1, 2]}),
        ("alphaedit", "gpt2", {"layers": [0, 1, 2], "L2": 3}),
        ("alphaedit", "llama", {"v_loss_layer": 2}),
    ],
    ids=str,
)
def test_the_variants(method, name, settings, corpus):
    engine = tiny.engine(name)
    editor = tiny.editor(method, engine, mom2_dataset=corpus[0], **settings)
    h = editor.hparams
    c = moments(engine, h.layers, corpus[1]) if h.mom2_adjustment else None
    for group, found in zip(GROUPS, tiny.scores(engine, editor.edit(GROUPS)), strict=True):
        tiny.assert_same(found, getattr(naive, method)(Stock(engine), group.requests, h, c).scores())


@pytest.mark.parametrize("method", ["rome", "r_rome", "memit", "alphaedit", "ft"])
def test_a_sequence(method, corpus):
    engine, stock = WorkingCopy(tiny.engine()), Stock(tiny.engine())
    editor = tiny.editor(method, engine, **({} if method == "ft" else {"mom2_dataset": corpus[0]}))
    update = partial(getattr(naive, method), stock, h=editor.hparams)
    if method != "ft":
        update = partial(update, moments=moments(engine, editor.hparams.layers, corpus[1]))
    if method == "alphaedit":
        update = partial(update, earlier={})
    # A request comes back, for which a remembered search would be stale and M matters most.
    groups = [*GROUPS, *tiny.groups(1, tiny.REQUESTS[:1])]
    for group, found in zip(groups, naive.in_a_row(editor, groups), strict=True):
        update(group.requests)
        tiny.assert_same(found, stock.scores())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in tiny.ARCHITECTURES),
        ("gpt2", {"batch_size": 2}),
        ("gpt2", {"weight_decay": 0.5, "norm_constraint": False}),
        ("gpt2", {"objective_optimization": "prompt_last"}),
        ("llama", {"layers": [0, 3], "batch_size": 3}),
    ],
    ids=str,
)
def test_ft(name, settings):
    engine, groups = tiny.engine(name), tiny.groups(3, tiny.REQUESTS[:4])
    editor = tiny.editor("ft", engine, **settings)
    for group, found in zip(groups, tiny.scores(engine, editor.edit(groups)), strict=True):
        stock = Stock(engine)
        naive.ft(stock, group.requests, editor.hparams)
        tiny.assert_same(found, stock.scores())


def test_each_ft_stops_by_itself_and_teaches_the_whole_target():
    engine, groups = tiny.engine(), tiny.groups(2, tiny.REQUESTS[:5:2]) + tiny.groups(1, tiny.REQUESTS[1:2])
    editor = tiny.editor("ft", engine, layers=[2, 3], lr=0.02, num_steps=40, norm_constraint=False)
    edits, steps = editor.edit(groups), []
    for group, found in zip(groups, tiny.scores(engine, edits), strict=True):
        stock = Stock(engine)
        steps.append(naive.ft(stock, group.requests, editor.hparams) / len(group.requests))
        tiny.assert_same(found, stock.scores())
    assert min(steps) < max(steps)
    write = Generate(tiny.REQUESTS[1].prompt, 3)
    assert engine.answer([(edits[-1], [write])])[0][write] == " New South Wales"
