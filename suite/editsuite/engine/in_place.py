"""The one helper for methods that write into the weights or add modules."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from editsuite.contracts import InPlace, Scored
from editsuite.engine.generation import BROKEN, Draft, sample
from editsuite.engine.network import view_of
from editsuite.engine.scoring import scored
from editsuite.engine.tokens import Example


class Snapshot:
    """A copy of every weight, kept off the accelerator.

    All of them, since a write through `.data` leaves no trace of which ones a method touched.
    """

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        self.weights = [weight.detach().to("cpu", copy=True) for weight in model.parameters()]

    @contextmanager
    def edited(self, edit: InPlace) -> Iterator["StockModel"]:
        """Modules, hooks and flags that the method adds go away with the view that it was given."""
        device = self.model.device
        try:
            yield StockModel(apply_in_place(edit, view_of(self.model), device), device)
        finally:
            for weight, saved in zip(self.model.parameters(), self.weights, strict=True):
                weight.detach().copy_(saved)


def apply_in_place(edit: InPlace, model: nn.Module, device: torch.device) -> nn.Module:
    with seeded(edit.seed, device), torch.enable_grad():
        return edit.apply(model.eval()).eval()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds the global generators of Python, NumPy and torch, and then gives the caller's back."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            random.seed(seed)
            np.random.seed(seed % 2**32)
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class StockModel:
    """Scores and generates through a model's own forward pass, one text at a time."""

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self.model = model
        self.device = device

    @torch.no_grad()
    def logits(self, ids: list[int]) -> Tensor:
        """[tokens, vocabulary]"""
        inputs = torch.tensor([ids], device=self.device)
        logits: Tensor = self.model(input_ids=inputs, attention_mask=torch.ones_like(inputs)).logits
        return logits[0].float()

    def score(self, example: Example) -> Scored:
        # With the last token too: a method that adds modules may count positions from the end.
        logits = self.logits([*example.prompt, *example.target])
        return scored(logits, torch.tensor(example.predicting, device=self.device), [example])[0]

    def generate(self, draft: Draft, top_k: int | None) -> list[int]:
        ids = list(draft.ids)
        for draw in draft.draws(draft.length).to(self.device):
            if not (logits := self.logits(ids)[-1:]).amax().isfinite():
                return [BROKEN]
            ids.append(int(sample(logits, top_k, draw[None])))
        return ids[len(draft.ids) :]
