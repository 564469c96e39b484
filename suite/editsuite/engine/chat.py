"""The text that an instruct model's chat template puts around a prompt."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from unittest.mock import Mock, patch

from transformers import PreTrainedTokenizerBase

from editsuite.contracts import EditSuiteError, describe

_USER, _ASSISTANT = "\ue000", "\ue001"  # private characters, to see where the template puts each turn


def on_a_fixed_date() -> AbstractContextManager[object]:
    """Some templates write today's date, which would make each day's run another. No argument sets it."""
    return patch("transformers.utils.chat_template_utils.datetime", Mock(now=lambda: datetime(2024, 7, 26)))


@dataclass(frozen=True)
class Chat:
    before: str
    after: str
    """Up to where the assistant's answer begins."""
    space: str
    """Between that and the answer: nothing in most templates."""
    system_instruction: str | None = None

    @classmethod
    def of(cls, tokenizer: PreTrainedTokenizerBase, system_instruction: str | None = None) -> Self:
        if not tokenizer.chat_template:
            raise EditSuiteError(f"--apply_chat_template: {tokenizer.name_or_path} has no chat template.")
        turns = [{"role": "system", "content": system_instruction}] if system_instruction else []
        turns.append({"role": "user", "content": _USER})
        answer = {"role": "assistant", "content": _ASSISTANT}
        try:
            with on_a_fixed_date():
                asked = str(tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True))
                answered = str(tokenizer.apply_chat_template([*turns, answer], tokenize=False))
        except Exception as error:
            raise EditSuiteError(
                f"The chat template of {tokenizer.name_or_path}: {describe(error)}"
            ) from error
        if asked.count(_USER) != 1:
            raise EditSuiteError(
                f"The chat template of {tokenizer.name_or_path} does not hold the prompt once."
            )
        before, after = asked.rstrip(" ").split(_USER)
        return cls(before, after, " " if f" {_ASSISTANT}" in answered else "", system_instruction)

    def __str__(self) -> str:
        return f"{self.before}{{}}{self.after}{self.space}"
