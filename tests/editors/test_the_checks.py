"""Each check of `editsuite.testing` fails for an editor with its fault, and says what is wrong."""

import inspect
from itertools import count
from typing import Any

import pytest
import torch
from pydantic import ConfigDict

from editsuite.contracts import Bias, Edit, Editor, Hparams, InPlace, cache_dir
from editsuite.engine import merge, subject_keys
from editsuite.testing import EditorChecks, tiny

LAST = f"transformer.h.{tiny.DEPTH - 1}.mlp.c_proj"


class Nudge(Editor):
    """Pushes the last block's output toward the targets' tokens. Each subclass breaks it in one way."""

    def edit(self, groups):
        head = self.engine.model.get_output_embeddings().weight.detach().float()
        pushes = []  # [groups, width]
        for group in groups:
            tokens = [t for r in group.requests for t in self.engine.tokenizer.encode(f" {r.target_new}")]
            pushes.append(head[tokens].mean(0) + subject_keys(self.engine, group.requests, 0).mean())
        return [self.wrap(push) for push in self.adjust(torch.stack(pushes))]

    def adjust(self, pushes):
        return pushes

    def wrap(self, push):
        return Edit((Bias(LAST, push),))


class NudgeInPlace(Nudge):
    def wrap(self, push):
        return InPlace(lambda model: merge(Nudge.wrap(self, push), model) or model)


class TestASoundEditorInPlace(EditorChecks):
    editor = NudgeInPlace
    architectures = ("gpt2",)

    def test_the_cache_is_private(self, tmp_path_factory):
        assert cache_dir() == tmp_path_factory.getbasetemp() / "editsuite-cache"


def broken(**parts):
    return type("Broken", (Nudge,), parts)


def adjusting(change):
    return broken(adjust=lambda _, pushes: change(pushes))


def writes(self, pushes):
    self.engine.model.get_submodule(LAST).bias.data += 1e-6
    return pushes


def hooks(self, pushes):
    self.engine.model.get_submodule(LAST).register_forward_hook(lambda _, x, y: 2 * y)
    return pushes


def counts_in_the_given_state(self, group, state):
    state["updates"] = 1
    return self.edit([group])[0], state


def counts_on_itself(self, group, state):
    self.updates = getattr(self, "updates", 0) + 1
    return self.wrap(self.updates * self.edit([group])[0].deltas[0].bias), state


def leans_on_a_remembered_search(self, groups):
    """The first batch decides, which shows only if the checks make the engine forget."""
    for group, edit in zip(groups, Nudge.edit(self, groups), strict=True):
        self.engine.searched.setdefault(str(group.seed), len(groups) * edit.deltas[0].bias)
    return [self.wrap(self.engine.searched[str(group.seed)]) for group in groups]


def changes_its_prefix(_, push):
    calls = count()
    return Edit(prefix=lambda _: "The dog. " * (next(calls) % 3))


class Lenient(Hparams):
    model_config = ConfigDict(extra="ignore")


class Untyped(Hparams):
    span: Any = (1, 2)


class Underived(Hparams):
    layer: int


FAULTS = [
    ("one_edit", "not 1 for 2", adjusting(lambda p: p[:1])),
    ("one_edit", "list of Edit or InPlace", broken(wrap=lambda _, push: push)),
    ("one_edit", "Edit.notes", broken(wrap=lambda *_: Edit(notes=({},)))),
    ("one_edit", "layer is required.*Hparams.derive", broken(hparams_type=Underived)),
    ("one_edit", "Set `editor`", Hparams),
    ("toward", "must fall", adjusting(lambda p: -p)),
    ("merged", "changes no score", adjusting(lambda p: 0 * p)),
    ("merged", "not finite", adjusting(lambda p: p / 0)),
    ("merged", "once merged", broken(wrap=changes_its_prefix)),
    ("bit_for_bit", f"changed '{LAST}.bias'", broken(adjust=writes)),
    ("bit_for_bit", "left a hook", broken(adjust=hooks)),
    ("batch", "got the same edit", adjusting(lambda p: p[:1].expand_as(p))),
    ("batch", "groups' order", adjusting(lambda p: p.cumsum(0))),
    ("batch", "other groups in its batch", adjusting(lambda p: p / p.norm())),
    ("batch", "other groups in its batch", broken(edit=leans_on_a_remembered_search)),
    ("batch", "memory budget", broken(adjust=lambda self, p: p * self.engine.budget.share)),
    ("same_seed", "one seed differ", adjusting(lambda p: p + torch.randn_like(p))),
    ("goes_nan", "spoils the others", adjusting(lambda p: p + 0 * p.sum())),
    ("goes_nan", "hides a NaN", adjusting(torch.nan_to_num)),
    (
        "half",
        "float32 or better",
        broken(adjust=lambda self, p: p * ((p.to(self.engine.model.dtype) + 1e4) - 1e4 != 0)),
    ),
    ("starts_as", "differs from edit", broken(edit_next=lambda _, group, state: (Edit(), state))),
    ("given_state", "changed 'updates'", broken(edit_next=counts_in_the_given_state)),
    ("waypoint", "not on the editor", broken(edit_next=counts_on_itself)),
    ("waypoint", "not fit a waypoint", broken(edit_next=lambda *_: (Edit(), {"keys": [torch.ones(1)]}))),
    ("unknown_setting", "misspelt", broken(hparams_type=Lenient)),
    ("json", "differ in 'span'", broken(hparams_type=Untyped)),
    ("json", "fits JSON", broken(prepare=lambda _: {"basis": torch.ones(1)})),
]
CHECKS = [name for name in vars(EditorChecks) if name.startswith("test_")]


@pytest.mark.parametrize(("word", "message", "editor"), FAULTS, ids=[f"{w}: {m}" for w, m, _ in FAULTS])
def test_a_fault_is_found_and_named(word, message, editor, tmp_path):
    [name] = (name for name in CHECKS if word in name)
    check = getattr(type("Checks", (EditorChecks,), {"editor": editor, "architectures": ["gpt2"]})(), name)
    arguments = {"architecture": "gpt2", "sequential": False, "model": 0, "size": 1}
    arguments |= {"dtype": torch.bfloat16, "tmp_path": tmp_path}
    with pytest.raises(pytest.fail.Exception, match=message):
        check(**{key: arguments[key] for key in inspect.signature(check).parameters})


def test_every_check_has_a_fault_to_find():
    assert [name for name in CHECKS if not any(word in name for word, _, _ in FAULTS)] == []
