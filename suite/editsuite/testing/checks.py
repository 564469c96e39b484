"""What holds for every editor."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import pytest
import torch
from torch import Tensor, nn

from editsuite.contracts import Edit, Editor, EditSuiteError, InPlace, Score, describe
from editsuite.engine import merge
from editsuite.engine.in_place import seeded
from editsuite.runner import waypoint
from editsuite.runner.plan import Grid
from editsuite.testing import tiny
from editsuite.testing.trial import Trial

ROUNDING = 1e-3  # in nats, as is the next
VISIBLE = 0.05


class EditorChecks:
    """Subclass this under a name that starts with Test, and set `editor`."""

    editor: ClassVar[str | type[Editor[Any]]]
    """A registered name, or the class."""
    settings: ClassVar[Mapping[str, Any]] = {}
    """Over the derived defaults. The models have 4 blocks of width 32, and MLPs of width 48."""
    architectures: ClassVar[Sequence[str]] = ("gpt2", "llama")
    """From `tiny.ARCHITECTURES`. Edits are merged into each of them; most checks use only the first."""
    moves_toward_target: ClassVar[bool] = True
    """False for a method that needs the model to understand text, which a random one does not."""
    changes_scores: ClassVar[bool] = True
    """False for a baseline that changes nothing."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "architecture" in metafunc.fixturenames:
            metafunc.parametrize("architecture", self.architectures)

    @pytest.fixture(autouse=True)
    def _private_cache(
        self, tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setenv("EDITSUITE_CACHE", str(tmp_path_factory.getbasetemp() / "editsuite-cache"))

    def trial(self, architecture: str | None = None, **options: Any) -> Trial:
        kind = getattr(self, "editor", None)
        if isinstance(kind, str):
            kind = Grid([], kind).editors[kind][1]
        if not (isinstance(kind, type) and issubclass(kind, Editor)):
            pytest.fail("Set `editor` to a registered name or to a subclass of Editor.", pytrace=False)
        return Trial(kind, self.settings, architecture or self.architectures[0], **options)

    def test_there_is_one_edit_for_each_group(self) -> None:
        groups = tiny.groups(2, tiny.REQUESTS[:3])
        for group, edit in zip(groups, self.trial().edit(groups), strict=True):
            if isinstance(edit, Edit) and len(edit.notes) not in (0, len(group.requests)):
                pytest.fail("Edit.notes must be empty or hold one entry for each request of its group.")

    def test_an_edit_moves_toward_its_target(self) -> None:
        if not (self.changes_scores and self.moves_toward_target):
            pytest.skip("the test class says that it need not")
        before, after = _target_nlls(self.trial(), 3)
        if not after < before - VISIBLE:
            pytest.fail(
                f"The new targets' mean NLL must fall, but went from {before:.3f} to {after:.3f}. Check the "
                "update's sign and size. If a random model cannot show it, set moves_toward_target = False."
            )

    def test_an_edit_changes_the_scores_as_the_merged_model_does(self, architecture: str) -> None:
        trial = self.trial(architecture)
        edits = trial.edit(tiny.groups(2, tiny.REQUESTS[:3]))
        *found, unedited = tiny.scores(trial.engine, [*edits, Edit()])
        for edit, row in zip(edits, found, strict=True):
            _finite(row)
            if self.changes_scores and not (row - unedited).abs().max() > VISIBLE:
                pytest.fail(f"An edit changes no score by {VISIBLE} nats. Give stronger `settings`.")
            if isinstance(edit, Edit):  # an InPlace is scored by the stock model as it is
                asked = [Score(edit.prefix_for(q.prompt) + q.prompt, q.target) for q in tiny.queries()]
                [merged] = tiny.scores(trial.engine, [InPlace(partial(_merged, edit))], asked)
                _same(
                    row,
                    merged,
                    "An edit scores differently once merged into the weights. Look for huge deltas that "
                    "cancel, or a prefix function that gives two answers for one prompt.",
                )

    @pytest.mark.parametrize("sequential", [False, True], ids=["edit", "edit_next"])
    def test_the_model_is_left_bit_for_bit(self, sequential: bool) -> None:
        trial, [group] = self.trial(sequential=sequential), tiny.groups(1, tiny.REQUESTS[:1])
        if sequential:
            trial.editor.edit_next(group, {})
        else:
            trial.scores([group])
        found, expected = trial.engine.model, tiny.model(self.architectures[0])
        advice = "An editor must leave the model alone: return deltas, or InPlace."
        if changed := _differences(found.state_dict(), expected.state_dict()):
            pytest.fail(f"The editor changed {changed}. {advice}")
        ids = torch.arange(8, device=tiny.DEVICE)[None]
        if not torch.equal(found(ids).logits, expected(ids).logits):
            pytest.fail(f"The editor left a hook on the model, or left it in training mode. {advice}")

    @pytest.mark.parametrize(("model", "size"), [(0, 1), (-1, 3)], ids=["single", "batched"])
    def test_an_edit_does_not_depend_on_its_batch_order_or_memory(self, model: int, size: int) -> None:
        trial, groups = self.trial(self.architectures[model]), tiny.groups(size)[:4]
        together = trial.scores(groups)
        advice = "Groups must share no statistic or state, and draw from group.seed alone."
        if self.changes_scores and not (together[0] - together[1]).abs().max() > VISIBLE:
            pytest.fail("Two groups with different requests got the same edit.")
        _same(trial.scores(groups[::-1]).flip(0), together, f"An edit depends on the groups' order. {advice}")
        alone = torch.cat([trial.scores([group]) for group in groups])
        _same(alone, together, f"An edit depends on the other groups in its batch. {advice}")
        trial.engine.budget.share = 1e-9
        _same(trial.scores(groups), together, f"An edit depends on the memory budget. {advice}")

    def test_the_same_seed_gives_the_same_edit(self) -> None:
        def scores(global_seed: int) -> Tensor:
            with seeded(global_seed, tiny.DEVICE):
                return self.trial(sampled=True).scores(tiny.groups(1, tiny.REQUESTS[:1]))

        _same(
            scores(1),
            scores(2),
            "Two runs with one seed differ. Seed a generator of your own from group.seed, or from self.seed "
            "in prepare().",
        )

    def test_a_group_that_goes_nan_spoils_no_other(self) -> None:
        trial, groups = self.trial(), tiny.groups(1, tiny.REQUESTS[:4])
        asked = tiny.queries(tiny.REQUESTS[1:4])
        healthy = trial.scores(groups, asked)
        trial.poison("The Louvre")  # only the first group has it
        advice = "Keep the groups' sums and norms apart, and remember that 0 * NaN is NaN."
        try:
            found = trial.scores(groups, asked)
        except Exception:  # a run then edits each group alone, and only the faulty one fails
            _same(trial.scores(groups[1:], asked), healthy[1:], "A group that raised spoils later ones.")
            return
        _same(found[1:], healthy[1:], f"One group's NaN spoils the others in its batch. {advice}")
        if not found[0].isnan().all():
            _same(
                found[0], healthy[0], "The editor hides a NaN. Let it show or raise, so that the case fails."
            )

    @pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
    def test_half_precision_gives_much_the_same_edit(self, dtype: torch.dtype) -> None:
        _, half = _target_nlls(self.trial(dtype=dtype), 1)
        before, after = _target_nlls(self.trial(), 1)
        if self.changes_scores and not abs(half - after) < 0.25 * abs(before - after):
            pytest.fail(
                f"An edit takes the target's NLL from {before:.3f} to {after:.3f} in float32, but to "
                f"{half:.3f} in {dtype}. Train and solve in float32 or better."
            )

    def test_a_sequence_starts_as_an_independent_edit(self) -> None:
        [group] = tiny.groups(2, tiny.REQUESTS[:2])
        first, _ = self.trial(sequential=True).advance(group, {})
        _same(first, self.trial().scores([group]), "edit_next() with an empty state differs from edit().")

    def test_edit_next_leaves_the_given_state_alone(self) -> None:
        trial, state = self.trial(sequential=True), dict[str, Any]()
        for group in tiny.groups(1, tiny.REQUESTS[:2]):
            kept = deepcopy({k: v.detach() if isinstance(v, Tensor) else v for k, v in state.items()})
            _, following = trial.advance(group, state)
            if changed := _differences(state, kept):
                pytest.fail(
                    f"edit_next() changed {changed} in the state that it was given. Return a new state: "
                    "a run goes on from the old one after an edit that fails."
                )
            state = dict(following)

    def test_a_sequence_resumes_from_a_waypoint(self, tmp_path: Path) -> None:
        trial, groups = self.trial(sequential=True), tiny.groups(2, tiny.REQUESTS[:4])
        _, state = trial.advance(groups[0], {})
        if trial.working_copy.changed_in_place is not None:
            pytest.skip("a sequence of InPlace edits resumes by making them again")
        try:
            waypoint.write(tmp_path / waypoint.FILE, 1, trial.working_copy.total, state)
        except EditSuiteError as error:
            pytest.fail(f"The state of edit_next() does not fit a waypoint. {error}")
        _, total, stored = waypoint.read(tmp_path / waypoint.FILE)
        resumed = self.trial(sequential=True)
        resumed.working_copy.apply(total)
        _same(
            resumed.advance(groups[1], stored)[0],
            trial.advance(groups[1], state)[0],
            "A resumed sequence differs from an unbroken one. Keep all that it needs in the state, not on "
            "the editor, and mind that JSON turns tuples into lists and keys into strings.",
        )

    def test_an_unknown_setting_is_refused(self) -> None:
        trial = self.trial()
        try:
            trial.hparams({**self.settings, "no_such_setting": 1})
        except EditSuiteError:
            return
        pytest.fail('A misspelt setting is accepted. Leave the extra="forbid" of Hparams as it is.')

    def test_what_a_run_records_survives_json(self) -> None:
        trial = self.trial()
        hparams = trial.editor.hparams
        try:
            json.dumps([dict(trial.editor.inputs()), dict(trial.prepared)])
        except TypeError as error:
            pytest.fail(
                f"inputs() and prepare() must each return a mapping that fits JSON ({describe(error)})."
            )
        again = trial.hparams(json.loads(hparams.model_dump_json()))
        if changed := _differences(dict(again), dict(hparams)):
            pytest.fail(
                f"Read back from JSON, the settings differ in {changed}, so a run cannot be repeated."
            )


def _merged(edit: Edit, model: nn.Module) -> nn.Module:
    merge(edit, model)
    return model


def _target_nlls(trial: Trial, count: int) -> tuple[float, float]:
    """The mean NLL of so many new targets before any edit, and each after its own."""
    requests = tiny.REQUESTS[:count]
    pairs = [
        tiny.scores(trial.engine, [Edit(), edit], [Score(request.prompt, request.target_new)]).mean(1)
        for request, edit in zip(requests, trial.edit(tiny.groups(1, requests)), strict=True)
    ]
    before, after = _finite(torch.stack(pairs)).mean(0).tolist()
    return before, after


def _finite(scores: Tensor) -> Tensor:
    if not scores.isfinite().all():
        pytest.fail("An edit gives scores that are not finite. Look for a division by zero or an overflow.")
    return scores


def _same(found: Tensor, expected: Tensor, fault: str) -> None:
    __tracebackhide__ = True
    if not (gap := (found - _finite(expected)).abs().max()) <= ROUNDING:
        pytest.fail(f"{fault} Scores differ by {gap:.2g} nats, where rounding may take {ROUNDING}.")


def _differences(found: Mapping[str, Any], expected: Mapping[str, Any]) -> str:
    """The keys whose values are not exactly the same, as text."""

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return a.dtype == b.dtype and torch.equal(a, b)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            return not _differences(a, b)
        if isinstance(a, list | tuple) and isinstance(b, list | tuple):
            return type(a) is type(b) and len(a) == len(b) and all(map(same, a, b))
        return bool(a == b)

    shared = found.keys() & expected.keys()
    return ", ".join(
        repr(k) for k in {**found, **expected} if k not in shared or not same(found[k], expected[k])
    )
