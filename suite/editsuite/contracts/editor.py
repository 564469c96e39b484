"""What an editor plugin implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, field_validator

from editsuite.contracts.case import Case, Request
from editsuite.contracts.edit import Edit, InPlace
from editsuite.contracts.errors import EditSuiteError
from editsuite.contracts.metric import Column
from editsuite.contracts.storage import digest

if TYPE_CHECKING:
    from editsuite.engine import Architecture, Engine


@dataclass(frozen=True)
class Group:
    """The requests of one update."""

    requests: tuple[Request, ...]
    seed: int
    """For every random draw."""

    @classmethod
    def of(cls, cases: Sequence[Case], run_seed: int) -> Self:
        """The seed follows from the run's and from the requests, not from their place."""
        requests = tuple(request for case in cases for request in case.requests)
        return cls(requests, int(digest([run_seed, [astuple(request) for request in requests]])[:15], 16))


State = Mapping[str, Any]
"""What an editor carries through a sequence: tensors, and values that JSON can hold. It starts empty."""


class Hparams(BaseModel):
    """An editor's typed settings. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    unused: ClassVar[frozenset[str]] = frozenset()
    """Keys that other tools' files carry and that decide nothing here. A file may hold them."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, given: Any, read: Callable[[Any], Any]) -> Any:
        value = read(given)
        if given is True and type(value) in (int, float):
            raise ValueError("give a number")
        return value

    @classmethod
    def derive(cls, architecture: Architecture) -> dict[str, Any]:
        """The defaults that depend on the model. Presets and the user's settings go over them."""
        return {}

    def check(self, architecture: Architecture) -> None:
        """Raises `EditSuiteError` if the settings do not fit the model. Runs before its weights load."""

    def candidates(self, architecture: Architecture) -> dict[str, list[Any]]:
        """For `tune`: the values to try for each setting, in order, with the present one among them."""
        return {}

    def operations(self, architecture: Architecture, requests: int) -> float:
        """Roughly the arithmetic of editing so many short requests, for an estimate of the time."""
        return 0


H = TypeVar("H", bound=Hparams)


class Editor(ABC, Generic[H]):
    """Turns groups of requests into edits, without changing the model."""

    hparams_type: ClassVar[type[Hparams]] = Hparams
    needs_subject: ClassVar[bool] = False
    columns: ClassVar[tuple[Column, ...]] = ()
    """Those of its edits' notes whose mean is reported."""

    def __init__(self, engine: Engine, hparams: H, seed: int = 0) -> None:
        self.engine = engine
        self.hparams = hparams
        self.seed = seed

    @classmethod
    def variant(cls, name: str) -> type[Self]:
        """The editor that `--editor plugin:name` means, for a plugin that holds a family of methods."""
        raise EditSuiteError(f"This editor has no variants, so ':{name}' means nothing.")

    def inputs(self) -> Mapping[str, Any]:
        """What decides the results besides the settings, such as a file's hash. Must be quick.

        It is part of the run's identity, so that changed inputs never resume an old run.
        """
        return {}

    def prepare(self) -> Mapping[str, Any]:
        """Does the work that is needed once per model, and returns what the run should record of it."""
        return {}

    def bytes_per_edit(self) -> int:
        """The memory that a group in flight holds besides activations. It bounds the batch."""
        return 0

    @abstractmethod
    def edit(self, groups: Sequence[Group]) -> Sequence[Edit | InPlace]:
        """An edit for each group, made on the engine's model and independent of the other groups."""

    def edit_next(self, group: Group, state: State) -> tuple[Edit | InPlace, State]:
        """The next edit of a sequence, and the new state. The engine's model holds the earlier edits, or
        for an `InPlace` the model that it is given does.

        Deltas add up, and a prefix replaces the one before it. `state` must be left as it was, and after a
        resume its tensors are on the CPU.
        """
        return self.edit([group])[0], state

    def search(self, requests: Sequence[Request]) -> object:
        """Makes the calls of `search_values` that `edit` will make, so that processes can share them out."""
        return None
