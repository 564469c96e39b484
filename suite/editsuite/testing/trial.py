"""An editor at work on a tiny model of its own, as a run would drive it."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

import pytest
import torch
from torch import Tensor, nn

from editsuite.catalog.presets import DERIVED, resolve
from editsuite.contracts import (
    Edit,
    Editor,
    EditSuiteError,
    Group,
    Hparams,
    InPlace,
    Score,
    State,
    cache_dir,
    replacing,
)
from editsuite.engine import Engine, WorkingCopy
from editsuite.testing import tiny


class Trial:
    def __init__(
        self,
        kind: type[Editor[Any]],
        settings: Mapping[str, Any],
        architecture: str,
        dtype: torch.dtype = torch.float32,
        sequential: bool = False,
        sampled: bool = False,
    ) -> None:
        self.kind, self.model = kind, tiny.model(architecture)
        nn.Module.to(self.model, dtype)
        head = self.model.get_output_embeddings()
        head.weight = nn.Parameter(head.weight.detach().clone())  # untied, so that `poison` spares the logits
        engine = Engine(self.model, tiny.tokenizer_for(architecture))
        self.engine = WorkingCopy(engine) if sequential else engine
        if not sampled:
            settings = {**self._fixed_texts(), **settings}
        try:
            self.editor = kind(self.engine, self.hparams(settings))
            self.prepared = self.editor.prepare()
        except EditSuiteError as error:
            pytest.fail(
                f"{error} The tiny {architecture} has {tiny.DEPTH} blocks of width {tiny.WIDTH}: give "
                "defaults that fit it in Hparams.derive, or `settings` in the test class.",
                pytrace=False,
            )

    def hparams(self, settings: Mapping[str, Any]) -> Hparams:
        return resolve(
            self.kind.__name__, self.kind.hparams_type, self.engine.architecture, DERIVED, settings
        )

    def _fixed_texts(self) -> dict[str, Any]:
        """In place of those that an editor would sample, which is slow and differs between precisions."""
        draw, tokenizer = random.Random(0), tiny.tokenizer()
        words = sorted(
            word
            for word in tokenizer.batch_decode([[i] for i in range(1, len(tokenizer))])
            if word.isascii() and word.isprintable()
        )
        with replacing(corpus := cache_dir() / "corpus.txt") as file:
            file.write_text("\n".join("".join(draw.choices(words, k=20)) for _ in range(24)))
        fields = self.kind.hparams_type.model_fields
        defaults = {key: field.default for key, field in fields.items()}
        defaults |= self.kind.hparams_type.derive(self.engine.architecture)
        texts = [("context_templates", None, tiny.TEMPLATES[:2]), ("mom2_dataset", "model", str(corpus))]
        if self.kind.hparams_type.model_config.get("extra") == "allow":
            return {}  # it passes its settings on, and what it samples is unknown
        return {key: text for key, sampling, text in texts if key in fields and defaults[key] == sampling}

    def poison(self, word: str) -> None:
        """Makes the embedding of the word's last token NaN."""
        token = self.engine.tokenizer.encode(word)[-1]
        self.model.get_input_embeddings().get_parameter("weight").data[token] = torch.nan
        vars(self.engine).pop("_snapshot", None)  # an InPlace would put the healthy weights back

    def edit(self, groups: Sequence[Group]) -> Sequence[Edit | InPlace]:
        self.engine.searched.clear()  # a remembered search would agree with itself, whatever its batch
        edits = self.editor.edit(groups)
        if not (isinstance(edits, Sequence) and all(isinstance(edit, Edit | InPlace) for edit in edits)):
            pytest.fail(f"edit() must return a list of Edit or InPlace, not {edits!r:.200}.")
        if len(edits) != len(groups):
            pytest.fail(f"edit() must return one edit for each group, not {len(edits)} for {len(groups)}.")
        return edits

    def scores(self, groups: Sequence[Group], asked: Sequence[Score] = ()) -> Tensor:
        """Under each group's edit: [groups, tokens]."""
        return tiny.scores(self.engine, self.edit(groups), asked)

    def advance(self, group: Group, state: State) -> tuple[Tensor, State]:
        """Makes a sequence's next edit. Gives the scores that follow, [1, tokens], and the new state."""
        edit, state = self.editor.edit_next(group, state)
        self.working_copy.apply(edit)
        return tiny.scores(self.engine, [Edit(prefix=self.working_copy.total.prefix)]), state

    @property
    def working_copy(self) -> WorkingCopy:
        assert isinstance(self.engine, WorkingCopy)
        return self.engine
