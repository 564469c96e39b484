"""Finds the vector that, added at the subject's last token, makes the model say the new target.

This is equation 4 of ROME (arXiv 2202.05262), which MEMIT and their relatives share. Many requests search
at once, and each step runs only the tokens from the subject on, through only the blocks above the edit.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from math import log
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator
from torch import Tensor

from editsuite.contracts import Edit, Request, digest
from editsuite.engine.architecture import Architecture
from editsuite.engine.engine import Engine
from editsuite.engine.keys import Site, subject_states
from editsuite.engine.overlay import Overlay
from editsuite.engine.replay import Line, Replay, Stage
from editsuite.engine.settings import MlpHparams, multiples

GOOD_ENOUGH = 0.05
_DECISIVE = {"v_num_grad_steps", "v_lr", "v_weight_decay", "clamp_norm_factor", "kl_factor"}


class ValueSearchHparams(MlpHparams):
    v_num_grad_steps: int = Field(20, ge=2)
    v_lr: PositiveFloat = 0.5
    v_weight_decay: NonNegativeFloat = 0.5
    clamp_norm_factor: PositiveFloat = 4
    kl_factor: NonNegativeFloat = 0.0625
    fact_token: Literal["subject_last"] = "subject_last"
    context_template_length_params: list[tuple[PositiveInt, PositiveInt]] = Field(default=[(5, 10), (10, 10)])
    """(tokens, how many) of the templates to sample."""
    context_templates: list[str] | None = None

    @field_validator("context_templates")
    @classmethod
    def _have_slots(cls, templates: list[str] | None) -> list[str] | None:
        if templates is not None and (templates[:1] != ["{}"] or not all("{}" in t for t in templates)):
            raise ValueError('the first template must be "{}", and each must hold a {}')
        return templates

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        return super().candidates(architecture) | {
            "v_lr": multiples(self.v_lr, 0.2, 0.4, 2, 4, 10),
            "clamp_norm_factor": multiples(self.clamp_norm_factor, 0.25, 0.5, 2, 4),
        }


@dataclass(frozen=True)
class Values:
    initial: Tensor  # [requests, width]: v0, the value on the bare prompt
    delta: Tensor  # [requests, width]
    nll: Tensor  # [requests]: the target's, when the search last looked
    steps: Tensor  # [requests]: updates made

    def notes(self) -> list[dict[str, float]]:
        """For `Edit.notes`. A search has converged if each target token gets over half the probability."""
        return [
            {"search_steps": steps, "search_nll": nll, "search_converged": float(nll < log(2))}
            for steps, nll in zip(self.steps.tolist(), self.nll.tolist(), strict=True)
        ]


def search_values(
    engine: Engine,
    requests: Sequence[Request],
    templates: Sequence[str],
    hparams: ValueSearchHparams,
    layer: int,
    site: Site,
    edits: Sequence[Edit] | None = None,
    loss_layer: int | None = None,
) -> Values:
    """Searches at the output of block `layer` or of its MLP, each request under its own earlier edit.

    The target's NLL is read after block `loss_layer`, by default the last. Searches under no earlier edit
    are remembered, so a sweep over the solve, or a second editor with the same search, costs little.
    """
    if edits and any(edit.deltas for edit in edits):
        found = _search(engine, requests, templates, hparams, layer, site, edits, loss_layer)
    else:
        settings = [templates, hparams.model_dump(include=_DECISIVE), layer, site, loss_layer]
        keys = {request: digest([astuple(request), settings]) for request in requests}
        if new := [request for request, key in keys.items() if key not in engine.searched]:
            found = _search(engine, new, templates, hparams, layer, site, [Edit()] * len(new), loss_layer)
            engine.searched.update(zip(map(keys.__getitem__, new), found.cpu(), strict=True))
        found = torch.stack([engine.searched[keys[request]] for request in requests]).to(engine.device)
    initial, delta = found[:, :-2].chunk(2, dim=1)
    return Values(initial, delta, nll=found[:, -2], steps=found[:, -1])


def _search(
    engine: Engine,
    requests: Sequence[Request],
    templates: Sequence[str],
    hparams: ValueSearchHparams,
    layer: int,
    site: Site,
    edits: Sequence[Edit],
    loss_layer: int | None,
) -> Tensor:
    """The fields of `Values` side by side: [requests, 2 * width + 2]."""
    initial = subject_states(engine, requests, layer, site, edits)
    lines = [_lines(engine, request, templates) for request in requests]
    found = []
    with engine.progress.bar("Searching for values", len(requests)) as advance:
        for wave in engine.budget.fill(
            range(len(requests)), lambda i: sum(x.cost(engine, layer + 1) for x in lines[i])
        ):
            owned = [replace(line, owner=owner) for owner, i in enumerate(wave) for line in lines[i]]
            overlay = Overlay.of([edits[i] for i in wave], engine.device)
            objective = _Objective(engine, owned, overlay, layer, site, loss_layer)
            found.append(torch.column_stack(_descend(objective, initial[wave], hparams)))
            advance(len(wave))
    return torch.column_stack([initial, torch.cat(found)])


def _lines(engine: Engine, request: Request, templates: Sequence[str]) -> list[Line]:
    """The request in each template, and then the subject alone, whose next token should not drift."""
    lines = []
    for template in templates:
        example, subject = engine.tokenizer.locate(request, template)
        weight = 1 / (len(templates) * len(example.target))
        lines.append(Line(0, example.inputs, example.predicting, example.target, weight, frozen=subject))
    example, subject = engine.tokenizer.locate(Request.parse("{} is", "a", subject=request.subject))
    return [*lines, Line(0, example.prompt[: subject + 1], [subject], frozen=subject)]


@torch.enable_grad()
def _descend(
    objective: "_Objective", initial: Tensor, hparams: ValueSearchHparams
) -> tuple[Tensor, Tensor, Tensor]:
    count, size = len(initial), initial.norm(dim=1)
    delta = torch.zeros_like(initial, requires_grad=True)
    optimizer = torch.optim.Adam([delta], lr=hparams.v_lr)
    searching = torch.ones_like(size, dtype=torch.bool)
    final_nll, steps = torch.zeros_like(size), torch.zeros_like(size)
    in_batch: Sequence[int] = range(count)
    # Asking which searches have stopped makes an accelerator wait, so there they leave the batch in fours.
    leave_every = 1 if initial.device.type == "cpu" else 4

    for step in range(1, hparams.v_num_grad_steps):  # the last step would make no update
        optimizer.zero_grad()
        decay = hparams.v_weight_decay * delta.norm(dim=1) / size**2
        decay.sum().backward()
        nll, loss = torch.zeros_like(size), decay.detach()
        for stage in objective.replay.stages(in_batch):
            stage_nll, kl = objective(stage, delta, first=step == 1)
            stage_loss = stage_nll + hparams.kl_factor * kl
            stage_loss.sum().backward()
            nll, loss = nll + stage_nll.detach(), loss + stage_loss.detach()

        with torch.no_grad():
            final_nll = nll.where(searching, final_nll)
            searching &= ~(loss < GOOD_ENOUGH)  # a NaN goes on, and so shows in the edit
            steps += searching
            before = delta.clone()
            optimizer.step()
            shrink = (hparams.clamp_norm_factor * size / delta.norm(dim=1)).clamp(max=1)
            delta.copy_(torch.where(searching[:, None], delta * shrink[:, None], before))

        if step % leave_every == 0 and not (in_batch := searching.nonzero()[:, 0].tolist()):
            break
    return delta.detach(), final_nll, steps


class _Objective:
    """Each request's target NLL, and the KL divergence of what follows its subject, given the deltas."""

    def __init__(
        self,
        engine: Engine,
        lines: Sequence[Line],
        overlay: Overlay,
        layer: int,
        site: Site,
        loss_layer: int | None,
    ) -> None:
        self.network, self.overlay, self.depth = engine.network, overlay, engine.architecture.depth
        # Where the MLP's output goes straight into the block's, the edited block need not be replayed.
        self.module = (
            engine.architecture.mlp_output(layer) if site == "mlp" and not engine.mlp_feeds_residual else None
        )
        self.replay = Replay(engine, lines, layer if self.module else layer + 1, overlay)
        self.loss_stop = self.depth if loss_layer is None else max(loss_layer, layer) + 1
        self.original = torch.zeros(overlay.edits, engine.architecture.vocab_size, device=engine.device)

    def __call__(self, stage: Stage, delta: Tensor, first: bool) -> tuple[Tensor, Tensor]:
        pack, read, count = stage.pack, stage.readout.tokens, len(delta)
        shift = delta.new_zeros(stage.hidden.shape).index_copy(0, stage.heads, delta[stage.head_owners])
        hidden, overlay = stage.hidden, self.overlay
        if self.module:
            overlay = overlay.plus(self.module, lambda x: pack.by_owner(shift, count))
        else:
            hidden = hidden + shift.to(hidden.dtype)

        if self.loss_stop == self.depth:
            final, _ = self.network.run(pack, overlay, hidden=hidden, start=self.replay.start, read=read)
            log_probs = loss_log_probs = self.network.logits(final).log_softmax(-1)
        else:
            early, _ = self.network.run(
                pack, overlay, hidden=hidden, start=self.replay.start, stop=self.loss_stop
            )
            final, _ = self.network.run(pack, overlay, hidden=early, start=self.loss_stop, read=read)
            log_probs, loss_log_probs = (self.network.logits(x).log_softmax(-1) for x in (final, early[read]))

        edited, owners = log_probs.index_select(0, stage.watched), stage.watched_owners
        if first:  # every delta is still zero
            self.original[owners] = edited.detach()
        kl = (edited.exp() * (edited - self.original[owners])).sum(1)
        return stage.nll(loss_log_probs, count), kl.new_zeros(count).index_add(0, owners, kl)
