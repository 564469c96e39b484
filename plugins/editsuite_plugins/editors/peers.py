"""Names like a subject's that mean something else: Hamburg for Cologne, Toyota Prius for Toyota Camry.

Each of the subject's tokens has neighbours among the model's input embeddings. A peer takes them in place of
the last token, of the others, or of all.
"""

from collections.abc import Sequence
from itertools import chain, islice

import torch

from editsuite.contracts import Request
from editsuite.engine import Engine

_SEARCHED = 60  # nearest tokens, of which many only spell the same word another way
_HALF_A_CHARACTER = "\N{REPLACEMENT CHARACTER}"


class Peers:
    def __init__(self, engine: Engine, count: int) -> None:
        self.tokenizer, self.count = engine.tokenizer, count
        embeddings = engine.model.get_input_embeddings().get_parameter("weight").detach().float()
        self.directions = torch.nn.functional.normalize(
            embeddings - embeddings.mean(0)
        )  # [vocabulary, width]
        self.neighbours: dict[int, list[int]] = {}

    def of(self, requests: Sequence[Request]) -> list[list[Request]]:
        """Each request about `count` other subjects, or fewer if the vocabulary has no more."""
        tokenizer = self.tokenizer
        subjects = [tokenizer.encode(f" {request.subject}")[len(tokenizer.lead) :] for request in requests]
        if new := sorted(set(chain(*subjects)) - self.neighbours.keys()):
            self.neighbours.update(zip(new, map(self._distinct, new, self._nearest(new)), strict=True))
        return [
            [Request.parse(request.template, request.target_new, subject=name) for name in self._names(ids)]
            for request, ids in zip(requests, subjects, strict=True)
        ]

    def _names(self, ids: Sequence[int]) -> list[str]:
        names = (
            self.tokenizer.decode(list(mixed)).strip()
            for other in zip(*(self.neighbours[token] for token in ids), strict=False)
            for mixed in ((*ids[:-1], other[-1]), (*other[:-1], ids[-1]), other)
        )
        own = self.tokenizer.decode(list(ids)).strip()
        whole = (name for name in dict.fromkeys(names) if _HALF_A_CHARACTER not in name)
        return list(islice((name for name in whole if name not in (own, "")), self.count))

    def _nearest(self, tokens: Sequence[int]) -> list[list[int]]:
        cosines = (some @ self.directions.T for some in self.directions[list(tokens)].split(256))
        return torch.cat([x.topk(min(_SEARCHED, x.shape[1])).indices for x in cosines]).tolist()

    def _distinct(self, token: int, nearest: Sequence[int]) -> list[int]:
        """Those that are other words, and that start a word exactly if `token` does."""
        decode = self.tokenizer.decode

        def word(token: int) -> str:
            return decode([token]).strip().casefold()

        def starts_word(token: int) -> bool:
            return " " in decode([token, token])  # SentencePiece drops the space at the start of a text

        found, starts = {word(token): token, "": token}, starts_word(token)
        for other in nearest:
            if starts_word(other) == starts:
                found.setdefault(word(other), other)
        return [other for other in found.values() if other != token] or [token] * len(nearest)
