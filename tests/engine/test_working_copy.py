import pytest
import torch

import tiny
from editsuite.contracts import Bias, Dense, Divergence, Edit, EditSuiteError, InPlace, LowRank, Score
from editsuite.engine import Engine, WorkingCopy, merging, weight_of
from naive import Stock

MLP, OTHER = (tiny.MLP_OUTPUTS["gpt2"].format(layer) for layer in (1, 2))
SHAPE = tiny.MLP_WIDTH, tiny.WIDTH


def noise(seed, *shape):
    return 0.2 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))


FIRST = Edit(
    (LowRank(MLP, noise(0, tiny.MLP_WIDTH, 2), noise(1, 2, tiny.WIDTH)), Bias(MLP, noise(2, tiny.WIDTH)))
)
SECOND = Edit((Dense(MLP, noise(3, *SHAPE)), Dense(OTHER, noise(4, *SHAPE))))


def in_place(edit):
    return InPlace(lambda model: merging.merge(edit, model) or model)


def after(*edits):
    copy = WorkingCopy(tiny.new_engine())
    for edit in edits:
        copy.apply(edit)
    return copy


def scores(copy):
    return tiny.scores(copy, [Edit()])[0]


def assert_holds(copy, *edits):
    stock = Stock(tiny.engine())
    for edit in edits:
        stock.merge(edit)
    tiny.assert_same(scores(copy), stock.scores())
    if copy.changed_in_place is None:
        tiny.assert_same(Stock(copy).scores(), stock.scores())


both_kinds = pytest.mark.parametrize("kind", [lambda edit: edit, in_place], ids=["Edit", "InPlace"])


@both_kinds
def test_edits_add_up_and_the_origin_stays_untouched(kind):
    copy, edits = after(), [FIRST, SECOND, FIRST]
    for count, edit in enumerate(edits, 1):
        copy.apply(kind(edit))
        assert_holds(copy, *edits[:count])
    torch.testing.assert_close(copy.unedited.model.state_dict(), tiny.model().state_dict(), rtol=0, atol=0)


@both_kinds
def test_unedited_queries_and_the_divergence_go_to_the_unedited_model(kind):
    before, divergence = Score("Saturn is a kind of", "dog", edited=False), Divergence("Saturn is a kind of")
    [answers] = after(kind(SECOND)).answer([(Edit(), [before, divergence])])
    stocks = Stock(tiny.engine()), Stock(tiny.engine()).merge(SECOND)
    p, q = (stock.log_probs(stock.ids(divergence.prompt))[-1] for stock in stocks)
    tiny.assert_same(torch.tensor(answers[before].token_nlls), stocks[0].scores([before]))
    assert answers[divergence] == pytest.approx((p.exp() * (p - q)).sum().item(), abs=1e-3)
    assert answers[divergence] > 0.05


def test_changes_too_small_for_bfloat16_still_add_up():
    copy = WorkingCopy(Engine(tiny.model().to(torch.bfloat16), tiny.tokenizer()))
    start = weight_of(copy.model.get_submodule(MLP)).clone()
    for _ in range(64):
        copy.apply(Edit((Dense(MLP, torch.full(SHAPE, 2.0**-13)),)))
    assert ((start.float() + 2**-13).bfloat16() == start).float().mean() > 0.5
    assert torch.equal(weight_of(copy.model.get_submodule(MLP)), (start.float() + 2**-7).bfloat16())


@pytest.mark.parametrize(
    ("delta", "message"),
    [
        (Dense(MLP, torch.full(SHAPE, torch.nan)), "not finite"),
        (Dense("lm_head", noise(0, *SHAPE)), "not a linear layer in the model's blocks"),
        (Dense(MLP, noise(0, 1, tiny.WIDTH)), "does not fit"),
        (LowRank(MLP, noise(0, tiny.MLP_WIDTH, 1), noise(0, 1, 1)), "does not fit"),
        (Bias(OTHER, noise(0, tiny.MLP_WIDTH)), "does not fit"),
    ],
)
def test_a_refused_edit_changes_nothing(delta, message):
    copy = after(FIRST)
    with pytest.raises(EditSuiteError, match=message):
        copy.apply(Edit((*SECOND.deltas, delta), prefix="So. "))
    assert_holds(copy, FIRST)
    assert copy.total.prefix == ""
    copy.apply(SECOND)
    assert_holds(copy, FIRST, SECOND)


def test_an_edit_that_runs_out_of_memory_counts_once_when_tried_again(monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError

    copy = after(FIRST)
    with monkeypatch.context() as patch, pytest.raises(torch.OutOfMemoryError):
        patch.setattr(merging, "merge", run_out)
        copy.apply(SECOND)
    assert_holds(copy, FIRST)
    copy.apply(SECOND)
    assert_holds(copy, FIRST, SECOND)


def test_trying_an_in_place_edit_brings_back_no_older_weights():
    copy = after()
    for edit in (FIRST, SECOND):
        copy.apply(edit)
        tiny.scores(copy, [in_place(FIRST)])
    assert_holds(copy, FIRST, SECOND)


def test_the_two_kinds_of_edit_do_not_mix():
    with pytest.raises(EditSuiteError, match="an InPlace cannot follow"):
        after(FIRST, in_place(SECOND))
    copy = after(in_place(FIRST))
    with pytest.raises(EditSuiteError, match="an Edit cannot follow"):
        copy.apply(SECOND)
    with pytest.raises(EditSuiteError, match="changed in place"):
        tiny.scores(copy, [SECOND])


def test_the_size_of_the_change_and_the_fingerprint_follow_the_weights():
    copy = after()
    assert (copy.weight_change, copy.fingerprint) == (None, copy.unedited.fingerprint)
    copy.apply(Edit((Dense(MLP, 0.25 * weight_of(copy.model.get_submodule(MLP))),)))
    assert copy.weight_change == pytest.approx(0.25)
    assert copy.fingerprint != copy.unedited.fingerprint
