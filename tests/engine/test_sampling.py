import pytest
import torch
from scipy.stats import chisquare

import tiny
from editsuite.engine.generation import sample


def draws(count):
    return torch.rand(count, generator=torch.Generator().manual_seed(1)).to(tiny.DEVICE)


@pytest.mark.parametrize("top_k", [None, 5])
def test_tokens_come_as_often_as_their_probabilities_say(top_k):
    logits = torch.linspace(-3, 2, 40).roll(7)
    counts = sample(logits.to(tiny.DEVICE).expand(100_000, -1), top_k, draws(100_000)).bincount(minlength=40)
    kept = logits.topk(top_k or 40).indices
    assert chisquare(counts.cpu()[kept], 100_000 * logits[kept].double().softmax(0)).pvalue > 0.001


def test_rounding_in_the_logits_does_not_choose_the_token():
    random = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(200, 50_000, generator=random)
    rounded = logits + 1e-4 * torch.randn(200, 5, generator=random).repeat_interleave(10_000, dim=1)
    first, second = (sample(x.to(tiny.DEVICE), None, draws(200)) for x in (logits, rounded))
    assert first.equal(second)
    assert len(first.unique()) > 150
