"""Tokenising, finding subjects and packing, on seeded random input."""

import random

import pytest
import torch

import tiny
from editsuite.contracts import Edit, LowRank, Request, Score
from editsuite.engine.overlay import Overlay
from editsuite.engine.packing import Pack, Row
from naive import Stock

WORDS = [
    "Ann",
    "Annecy",
    "Ann's",
    "the",
    "Louvre",
    "Oslo",
    "1999",
    "7",
    "Zoë",
    "北京",
    "是在",
    "{x}",
    "(a.b)",
]

both_styles = pytest.mark.parametrize("name", ["gpt2", "llama"], ids=["bytes", "pieces"])
seeds = pytest.mark.parametrize("seed", range(3))


def phrase(draw, least, most):
    words = draw.choices(WORDS, k=draw.randint(least, most))
    return "".join(word + draw.choice([" ", " ", " ", ", ", "-", ""]) for word in words)


@seeds
@both_styles
def test_the_ids_scored_are_the_ids_trained(name, seed):
    draw, engine = random.Random(seed), tiny.engine(name)
    stock = Stock(engine)
    for _ in range(15):
        prompt, target = phrase(draw, 1, 4), draw.choice(["", " "]) + phrase(draw, 1, 3)
        request = Request.parse(prompt, target, subject=prompt[0])
        trained, _ = engine.tokenizer.locate(request)
        query = Score(prompt, target)
        scored = engine.answer([(Edit(), [query])])[0][query]

        prompt, target = prompt.strip(), target.strip()
        assert list(trained.prompt) == stock.ids(prompt)
        assert [*trained.prompt, *trained.target] == stock.ids(f"{prompt} {target}")
        assert scored.tokens == trained.target
        tiny.assert_same(torch.tensor(scored.token_nlls), stock.nlls(prompt, target), 2e-4)


def end_of_subject(subject, prompt):
    """The first place where it stands alone, or else the first at all."""
    starts = [i for i in range(len(prompt)) if prompt.startswith(subject, i)]
    padded = f" {prompt} "
    alone = [i for i in starts if not (padded[i].isalnum() or padded[i + len(subject) + 1].isalnum())]
    return (alone or starts)[0] + len(subject)


@seeds
@both_styles
def test_the_subjects_token_is_the_first_by_which_it_is_spelt_out(name, seed):
    draw, tokenizer = random.Random(seed), tiny.engine(name).tokenizer
    for _ in range(150):
        before, subject, after = phrase(draw, 0, 3), phrase(draw, 1, 2).strip(), phrase(draw, 0, 2)
        prompt, context = before + subject + after, draw.choice(["", "Ann is in {x}. "])
        if draw.random() < 0.5:
            written, end = before + "{}" + after, len(before + subject)
        else:
            written, end = prompt, end_of_subject(subject, prompt)

        example, position = tokenizer.locate(Request.parse(written, "Oslo", subject=subject), context + "{}")

        # By decoding, where the engine goes by offsets.
        spelt = [tokenizer.decode(list(example.prompt[: n + 1])) for n in range(len(example.prompt))]
        assert position == [text.startswith(context + prompt[:end]) for text in spelt].index(True), written


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["gpt2", "gptj", "llama", "gemma2"])
@torch.no_grad()
def test_packed_rows_equal_the_stock_pass_of_their_owners(name, seed):
    draw, engine = random.Random(seed), tiny.engine(name)
    generator = torch.Generator().manual_seed(seed)
    edits = [Edit()]
    for layer in draw.sample(range(tiny.DEPTH), 2):
        down, up = (0.2 * torch.randn(s, generator=generator) for s in [(tiny.MLP_WIDTH, 2), (2, tiny.WIDTH)])
        edits.append(Edit((LowRank(engine.architecture.mlp_output(layer), down, up),)))
    rows = []
    for _ in range(24):
        # A row may repeat an earlier one, stop inside it, branch off it or go on from it, under any owner.
        earlier = draw.choice(rows).ids if rows else []
        ids = earlier[: draw.randint(0, 2 * len(earlier))]
        ids += draw.choices(range(2, 8), k=draw.choice([0, 1, 3, 40]))
        rows.append(Row(ids[: tiny.POSITIONS] or [2], draw.randrange(len(edits))))

    pack, overlay = Pack(rows, tiny.DEVICE), Overlay.of(edits, tiny.DEVICE)
    hidden, _ = engine.network.run_edited(pack, overlay, pack.index(range(len(pack.ids))))
    found = engine.network.logits(hidden).log_softmax(-1)

    assert len(pack.ids) == len({(r.owner, *r.ids[: n + 1]) for r in rows for n in range(len(r.ids))})
    stocks = [Stock(engine).merge(edit) for edit in edits]
    for row, tokens in zip(rows, pack.tokens, strict=True):
        tiny.assert_same(found[tokens], stocks[row.owner].log_probs(row.ids), 5e-4)
