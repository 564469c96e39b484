"""The model as a sequence of edits has left it."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property

from torch import nn

from editsuite.contracts import Answer, Dense, Edit, EditSuiteError, InPlace, Query
from editsuite.engine.architecture import weight_of
from editsuite.engine.engine import Engine
from editsuite.engine.in_place import StockModel, apply_in_place
from editsuite.engine.merging import check_finite, check_fits, merge_into_copies, summed
from editsuite.engine.network import view_of


class WorkingCopy(Engine):
    """An engine whose edits stay in. It owns the weights that they touch, and shares the rest with `origin`.

    So an edit costs the same however many came before it, and the unedited model is still there to ask.
    """

    def __init__(self, origin: Engine) -> None:
        super().__init__(
            view_of(origin.model), origin.tokenizer.stock, origin.progress, origin.tokenizer.chat
        )
        self._origin = origin
        self.total = Edit()
        """The sum of the deltas so far, and the latest prefix. It stays in fp32 whatever the model's type."""
        self.changed_in_place: nn.Module | None = None
        """A whole copy of the model, once a method has written into it."""

    @property
    def unedited(self) -> Engine:
        return self._origin

    def apply(self, edit: Edit | InPlace) -> None:
        """An `Edit` that is refused, or that runs out of memory, changes nothing."""
        if isinstance(edit, InPlace):
            if not self.total.empty:  # `total` would no longer be the whole change
                raise EditSuiteError("an InPlace cannot follow an Edit in one sequence")
            model = copy.deepcopy(self.model) if self.changed_in_place is None else self.changed_in_place
            self.changed_in_place = apply_in_place(edit, model, self.device)
            return
        if self.changed_in_place is not None:
            raise EditSuiteError("an Edit cannot follow an InPlace in one sequence")
        check_fits(edit, self.architecture)
        total = Edit(summed([*self.total.deltas, *edit.deltas], self.device), edit.prefix)
        names = {delta.module for delta in edit.deltas}
        touched = Edit(tuple(delta for delta in total.deltas if delta.module in names))
        check_finite(touched)
        merge_into_copies(touched, self.model, self._origin.model)
        self.total = total
        for name in names:
            self.network.replace(name, self.model.get_submodule(name))
        self.searched.clear()
        for stale in ("fingerprint", "_snapshot"):
            vars(self).pop(stale, None)

    @property
    def weight_change(self) -> float | None:
        """The Frobenius norm of the change, over that of the matrices changed. Unknown for an `InPlace`."""
        changes = [delta for delta in self.total.deltas if isinstance(delta, Dense)]
        if self.changed_in_place is not None or not changes:
            return None
        originals = (weight_of(self._origin.model.get_submodule(change.module)) for change in changes)
        before = sum(weight.float().square().sum().item() for weight in originals)
        return float((sum(change.weight.square().sum().item() for change in changes) / before) ** 0.5)

    @cached_property
    def fingerprint(self) -> str:
        return self._hash() if self.total.deltas else self._origin.fingerprint

    def _route(self, edit: Edit | InPlace, query: Query) -> tuple[Edit | InPlace, Query]:
        changes = isinstance(edit, InPlace) or not edit.empty
        if self.changed_in_place is not None and query.edited and changes:
            raise EditSuiteError("no edit can be laid over a model that was changed in place")
        return super()._route(edit, query)

    def _batched(self, asked: Sequence[tuple[Edit, Query]]) -> dict[tuple[Edit, Query], Answer]:
        if self.changed_in_place is None:
            return super()._batched(asked)
        model = nullcontext(StockModel(self.changed_in_place, self.device))
        answers = self._alone(model, [query for _, query in asked])
        return {(edit, query): answers[query] for edit, query in asked}
