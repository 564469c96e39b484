"""Contexts to put before a prompt, so that an edit holds wherever the fact comes up."""

from collections.abc import Sequence

from editsuite.engine.engine import Engine
from editsuite.engine.generation import Draft, generate, unbroken
from editsuite.engine.value_search import ValueSearchHparams

_OPENERS = ("The", "Therefore", "Because", "I", "You")


def context_templates(engine: Engine, hparams: ValueSearchHparams, seed: int) -> Sequence[str]:
    """The given templates, or the bare one followed by texts sampled from the model."""
    if hparams.context_templates is not None:
        return hparams.context_templates
    drafts: list[Draft] = []
    for length, count in hparams.context_template_length_params:
        for index in range(count):
            opener = engine.tokenizer.encode(_OPENERS[index * len(_OPENERS) // count])
            drafts.append(Draft(opener, max(length - len(opener), 1), seed * 1000 + len(drafts)))
    written = engine.budget.retrying(lambda: generate(engine.network, engine.budget, drafts, top_k=5))
    texts = [
        engine.tokenizer.decode([*d.ids, *unbroken(new)]) for d, new in zip(drafts, written, strict=True)
    ]
    return ["{}", *(text + ". {}" for text in texts)]
