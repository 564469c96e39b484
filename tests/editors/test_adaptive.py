"""The editor `adaptive`: its peers, its solve and its strengths."""

import pytest
import torch

import naive
import tiny
from editsuite.contracts import Edit, LowRank, Request
from editsuite.engine import Engine
from editsuite_plugins.editors.peers import Peers
from naive import Stock


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_peers_swap_tokens_for_their_nearest_other_words(name):
    model, tokenizer = tiny.model(name), tiny.tokenizer_for(name)
    ids = {w: tokenizer.encode(f"a {w}")[-1] for w in ("old", "dog", "great", "state", "The", "the")}
    weight = model.get_input_embeddings().weight.data
    for word, like in [("great", "old"), ("state", "dog"), ("The", "the")]:
        weight[ids[word]] = weight[ids[like]] + 0.01
    requests = [Request.parse("Is {} a", "plant", subject=subject) for subject in ("old dog", "the")]
    two_words, one_word = Peers(Engine(model, tokenizer), 3).of(requests)
    assert [peer.prompt for peer in two_words] == ["Is old state a", "Is great dog a", "Is great state a"]
    assert len({peer.subject.lower() for peer in one_word} - {"the"}) == 3


# 12 peers give more keys than the MLP is wide, and some subjects have fewer.
@pytest.mark.parametrize(("name", "peers"), [("gpt2", 0), ("gpt2", 4), ("llama", 4), ("gpt2", 12)])
def test_the_solve(name, peers, tmp_path):
    engine, groups = tiny.engine(name), tiny.groups(3, tiny.REQUESTS[:4])
    texts = tiny.write_corpus(tmp_path / "corpus.txt", lines=25)
    settings = {"mom2_dataset": str(tmp_path / "corpus.txt"), "peers": peers, "strength_steps": 0}
    editor = tiny.editor("adaptive", engine, **settings)
    rows = engine.tokenizer.stock(texts)["input_ids"]
    moments = {layer: Stock(engine).moment(layer, rows) for layer in editor.hparams.layers}
    for group, found in zip(groups, tiny.scores(engine, editor.edit(groups)), strict=True):
        others = [peer for some in editor.peers.of(group.requests) for peer in some]
        assert min(peers, 4) <= len(others) / len(group.requests) <= peers
        expected = naive.adaptive(Stock(engine), group.requests, editor.hparams, moments, others)
        tiny.assert_same(found, expected.scores())


def test_a_peer_is_not_held_still_by_an_update_that_edits_it():
    editor, saturn = tiny.editor("adaptive", tiny.engine(), peers=1), tiny.REQUESTS[2]
    [[peer]] = editor.peers.of([saturn])
    shared, rows = Edit(), len(tiny.TEMPLATES)
    assert editor.keys([saturn, peer], 0, [shared, shared])[0, rows:].abs().sum() == 0
    assert editor.keys([saturn, peer], 0, [shared, Edit()])[0, rows:].abs().sum() > 0


def test_no_peer_has_half_a_character():
    requests = [Request.parse("{} is in", "Oslo", subject=subject) for subject in ("北京", "Zoë Quux")]
    names = [peer.subject for some in Peers(tiny.engine(), 12).of(requests) for peer in some]
    assert names
    assert "\N{REPLACEMENT CHARACTER}" not in "".join(names)


def test_each_fact_gets_the_least_strength_that_is_enough():
    engine, groups = tiny.engine(), tiny.groups()
    plain = tiny.editor("adaptive", engine, strength_steps=0).edit(groups)

    def scaled(edit, step):
        return Edit(tuple(LowRank(d.module, d.down, d.up * 1.2**step) for d in edit.deltas))

    @torch.no_grad()
    def nll(edit, request, step):
        stock = Stock(engine).merge(scaled(edit, step))
        prompts = [template.removesuffix("{}") + request.prompt for template in tiny.TEMPLATES]
        bare, *prefixed = (stock.nlls(prompt, request.target_new).mean().item() for prompt in prompts)
        return bare / 2 + sum(prefixed) / 4

    curves = [
        {step: nll(edit, request, step) for step in range(-3, 4)}
        for edit, request in zip(plain, tiny.REQUESTS, strict=True)
    ]
    target = sum(sorted(curve[0] for curve in curves)[3:5]) / 2
    expected = []
    for curve in curves:
        step = 0
        while step > -3 and max(curve[step], curve[step - 1]) < target:
            step -= 1
        while step < 3 and curve[step] >= target and curve[step + 1] < curve[step]:
            step += 1
        expected.append(step)
    assert min(expected) < 0 < max(expected)

    edits = tiny.editor("adaptive", engine, target_nll=target).edit(groups)
    assert [edit.notes[0]["strength"] for edit in edits] == pytest.approx([1.2**step for step in expected])
    tiny.assert_same(tiny.scores(engine, edits), tiny.scores(engine, list(map(scaled, plain, expected))))
