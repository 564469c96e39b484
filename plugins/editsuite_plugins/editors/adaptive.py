"""MEMIT that spends on each fact what it needs. It sees only the request, and changes two things.

Direction: the solve fits the subject's key in each template, not their mean, and holds still the keys of
similar subjects, which are what an edit spills over to. That lets the covariance count for less.
Strength: each fact's update is then scaled to the least at which its target is likely enough.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from editsuite.contracts import Column, Edit, Group, LowRank, Request, Score
from editsuite.engine import Architecture, subject_keys
from editsuite_plugins.editors.memit import MEMIT, MemitHparams, template_weights
from editsuite_plugins.editors.peers import Peers

_STEP = 1.2  # from one strength to the next
_TEMPLATES_CHECKED = 3
_TEMPLATES_OF_PEERS = 2  # with the bare one alone, the update would spare only peers that open a text


class AdaptiveHparams(MemitHparams):
    peers: NonNegativeInt = 12
    peer_weight: PositiveFloat = 0.5
    """Of each peer's key in the solve, where the subject's own keys have 1 together."""
    target_nll: PositiveFloat = 0.03
    strength_steps: NonNegativeInt = 3

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        return super().derive(architecture) | {"mom2_update_weight": architecture.mlp_width // 6}


class Adaptive(MEMIT):
    hparams_type = AdaptiveHparams
    hparams: AdaptiveHparams
    columns = (*MEMIT.columns, Column("strength", "The factor by which the update was scaled"))

    def prepare(self) -> Mapping[str, Any]:
        self.peers = Peers(self.engine, self.hparams.peers)
        prepared = super().prepare()
        self.own_scales = template_weights(len(self.templates)).sqrt().to(self.engine.device)
        return prepared

    def edit(self, groups: Sequence[Group]) -> list[Edit]:
        edits = super().edit(groups)
        return _scaled(edits, self.strengths(groups, edits))

    def keys(self, requests: Sequence[Request], layer: int, edits: Sequence[Edit]) -> Tensor:
        """[requests, rows, MLP width]: the subject's keys, then its peers', each times its weight's root."""
        own = subject_keys(self.engine, requests, layer, self.templates, edits) * self.own_scales[:, None]
        # A peer that the same update edits must not be held still.
        edited = {(edit, request.subject) for edit, request in zip(edits, requests, strict=True)}
        peers = [
            [peer for peer in some if (edit, peer.subject) not in edited]
            for edit, some in zip(edits, self.peers.of(requests), strict=True)
        ]
        if not any(peers):
            return own
        everyone, templates = [peer for some in peers for peer in some], self.templates[:_TEMPLATES_OF_PEERS]
        keys = subject_keys(self.engine, everyone, layer, templates).split([len(some) for some in peers])
        padded = pad_sequence(list(keys), batch_first=True).flatten(1, 2)  # a row of zeros decides nothing
        return torch.cat([own, padded * self.hparams.peer_weight**0.5], dim=1)

    def solve(self, layer: int, keys: Tensor, sizes: Sequence[int]) -> list[Tensor]:
        """(B + K K^T)^-1 K Y for each group, where Y asks 1 of a request's own keys and 0 of all others."""
        rows, width = keys.shape[1:]
        if max(sizes) * rows <= width:
            solved = super().solve(layer, keys.flatten(0, 1), [size * rows for size in sizes])
            own = [x.unflatten(1, (-1, rows))[..., : len(self.templates)] for x in solved]
            return [x @ self.own_scales for x in own]
        # With more keys than the MLP is wide, the direct solve is the smaller one.
        preserved = self.hparams.mom2_update_weight * self.covariances[layer].moment()
        downs = []
        for group in keys.to(preserved.device).split(list(sizes)):
            moment = sum(k.double().T @ k.double() for k in group.flatten(0, 1).split(width))  # K K^T
            asked = self.own_scales.to(group) @ group[:, : len(self.templates)]  # (K Y)^T
            downs.append(torch.linalg.solve(preserved + moment, asked.double().T).float().to(keys.device))
        return downs

    def strengths(self, groups: Sequence[Group], edits: Sequence[Edit]) -> Tensor:
        """[requests]. From 1, down while the NLL stays under the target, or up while it falls toward it.

        The requests of one update step together, and one that has stopped is not checked again.
        """
        target = self.hparams.target_nll
        requests = [request for group in groups for request in group.requests]
        strengths = torch.ones(len(requests))
        moving = torch.ones(len(requests), dtype=torch.bool)
        nlls = self.nlls(requests, _scaled(edits, strengths), moving)
        enough = nlls < target
        for _ in range(self.hparams.strength_steps):
            tried = torch.where(moving, strengths * torch.where(enough, 1 / _STEP, _STEP), strengths)
            found = self.nlls(requests, _scaled(edits, tried), moving)
            better = moving & (found < torch.where(enough, target, nlls))
            strengths, nlls = tried.where(better, strengths), found.where(better, nlls)
            moving = better & (enough | (nlls >= target))
        return strengths

    def nlls(self, requests: Sequence[Request], edits: Sequence[Edit], wanted: Tensor) -> Tensor:
        """The new target's NLL in the first templates, for the requests that are wanted: [requests]."""
        templates = self.templates[:_TEMPLATES_CHECKED]
        owners = [edit for edit in edits for _ in edit.notes]
        asked = [
            [Score(r.prompt.join(t.rsplit("{}", 1)), r.target_new) for t in templates] if want else []
            for r, want in zip(requests, wanted.tolist(), strict=True)
        ]
        answers = self.engine.answer(list(zip(owners, asked, strict=True)))
        weights = template_weights(len(templates)).tolist()
        return torch.tensor(
            [
                fmean([found[score].nll for score in scores], weights) if scores else torch.nan
                for found, scores in zip(answers, asked, strict=True)
            ]
        )


def _scaled(edits: Sequence[Edit], strengths: Tensor) -> list[Edit]:
    """Row i of an update's `up` is the change for its group's request i."""
    scaled, each = [], iter(strengths.tolist())
    for edit in edits:
        own = list(islice(each, len(edit.notes)))
        updates = (delta for delta in edit.deltas if isinstance(delta, LowRank))
        deltas = tuple(replace(delta, up=delta.up * delta.up.new_tensor(own)[:, None]) for delta in updates)
        notes = tuple({**note, "strength": x} for note, x in zip(edit.notes, own, strict=True))
        scaled.append(Edit(deltas, notes=notes))
    return scaled
