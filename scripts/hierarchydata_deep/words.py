"""A word's length and frequency, both read from GPT-2's tokenizer."""

from math import log10

from tokenizers import Tokenizer

REPOSITORY, REVISION = "openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e"


class Words:
    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_pretrained(REPOSITORY, revision=REVISION)
        self._size = self._tokenizer.get_vocab_size()

    def tokens(self, text: str) -> int:
        return len(self._ids(text))

    def frequency(self, text: str) -> float:
        """Roughly log10 of how much commoner the word is than the rarest token; 0 if it is no one token.

        The tokenizer took its tokens in order of their counts, and by Zipf's law a count goes as 1 / rank.
        """
        first, *others = self._ids(text)
        return 0.0 if others else round(log10(self._size / first), 1)

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(f" {text}").ids)
