"""Text to tokens. Training and scoring both go through here, so the ids scored are the ids trained."""

import json
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import Any

from transformers import PreTrainedTokenizerBase

from editsuite.contracts import EditSuiteError, Request
from editsuite.engine.chat import Chat


@dataclass(frozen=True)
class Example:
    prompt: tuple[int, ...]
    target: tuple[int, ...]

    @property
    def inputs(self) -> tuple[int, ...]:
        """What the model reads under teacher forcing. The last token predicts nothing that is scored."""
        return self.prompt + self.target[:-1]

    @property
    def predicting(self) -> range:
        """The positions whose logits predict the target's tokens."""
        return range(len(self.prompt) - 1, len(self.prompt) - 1 + len(self.target))


class Tokenizer:
    """Reads a transformers tokenizer and never pads, so its padding settings cannot matter."""

    def __init__(self, stock: PreTrainedTokenizerBase, max_positions: int, chat: Chat | None = None) -> None:
        if not stock.is_fast:
            raise EditSuiteError(f"{type(stock).__name__} gives no offsets, which finding subjects needs.")
        self.stock = stock
        self.max_positions = max_positions
        # Keep what the tokenizer puts before a text (BOS), but not what it may put after it (EOS).
        probe = stock("a", return_special_tokens_mask=True)
        if 0 not in probe["special_tokens_mask"]:
            raise EditSuiteError("The tokenizer has no vocabulary: are its files saved with the model?")
        self.lead: tuple[int, ...] = tuple(probe["input_ids"][: probe["special_tokens_mask"].index(0)])
        self.chat = chat
        # A chat template writes its own BOS.
        self._frame, self._frame_lead = (chat, ()) if chat else (Chat("", "", space=" "), self.lead)
        # Each stage of an editor reads the same texts.
        self._split = lru_cache(maxsize=4096)(self._split_anew)

    def _split_anew(self, text: str) -> tuple[tuple[int, ...], list[tuple[int, int]]]:
        found = self.stock(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return tuple(found["input_ids"]), found["offset_mapping"]

    def rules(self) -> dict[str, Any]:
        """All that decides how a text is split. The rest is left over from whoever used it last."""
        rules = json.loads(self.stock.backend_tokenizer.to_str())
        return {key: value for key, value in rules.items() if key not in ("padding", "truncation")}

    def encode(self, text: str) -> tuple[int, ...]:
        """Ordinary text, which no chat template wraps."""
        return self.lead + self._split(text)[0]

    def count(self, text: str) -> int:
        return len(self._split(text)[0])

    def prompt(self, text: str, answer: str = "") -> tuple[int, ...]:
        """A prompt, in the user's turn if there is a chat template, and the start of its answer."""
        frame = self._frame
        answer = answer and frame.space + answer
        return self._frame_lead + self._split(frame.before + text.rstrip(" ") + frame.after + answer)[0]

    def decode(self, ids: list[int]) -> str:
        return str(self.stock.decode(ids, skip_special_tokens=True))

    def example(self, prompt: str, target: str) -> Example:
        """The target's tokens are those that the whole sentence has beyond the prompt's."""
        whole = self.prompt(prompt, target.strip())
        shared = sum(takewhile(bool, map(eq, self.prompt(prompt), whole)))
        if not 0 < shared < len(whole):
            raise EditSuiteError(f"the prompt {prompt!r} or its target {target!r} has no tokens")
        self.check_length(len(whole) - 1)
        return Example(whole[:shared], whole[shared:])

    def passage(self, text: str, prefix: str = "") -> Example:
        """The target is all but the text's first token, which in a model without a BOS has no prediction."""
        context, body = self.encode(prefix), self._split(text)[0]
        if len(body) < 2:
            raise EditSuiteError(f"the text {text!r} is too short to score")
        self.check_length(len(context) + len(body) - 1)
        return Example(context + body[:1], body[1:])

    def locate(self, request: Request, template: str = "{}") -> tuple[Example, int]:
        """The request inside a context template, and the position of its subject's last token."""
        if request.subject_end is None:
            raise EditSuiteError(request.why_no_subject)
        before, _, after = template.rpartition("{}")
        prompt, frame = before + request.prompt + after, self._frame
        end = len(frame.before + before) + request.subject_end
        offsets = self._split(frame.before + prompt + frame.after)[1]
        # Byte-level tokens can split a character, so take the last of those that start inside the subject.
        last = max(i for i, (start, _) in enumerate(offsets) if start < end)
        example = self.example(prompt, request.target_new)
        return example, min(len(self._frame_lead) + last, len(example.prompt) - 1)

    def check_length(self, tokens: int) -> None:
        if tokens > self.max_positions:
            raise EditSuiteError(
                f"it is {tokens} tokens long and the model reads {self.max_positions} at most"
            )
