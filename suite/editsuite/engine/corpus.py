"""The text over which key statistics are taken: the model's own, a file's or a Hub dataset's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import PositiveInt

from editsuite.contracts import EditSuiteError, Hparams, describe, file_sha256
from editsuite.engine import cache
from editsuite.engine.architecture import Architecture
from editsuite.engine.engine import Engine
from editsuite.engine.generation import Draft, generate, unbroken

TOKENS_PER_UNIT = 10  # of the MLP's width; FastMEMIT (arXiv 2506.04226) finds that enough
SAMPLED_ROW = 128
LONGEST_ROW = 1024

_EASYEDIT_NAMES = {
    "wikipedia": "wikimedia/wikipedia:20231101.en",
    "wikitext": "Salesforce/wikitext:wikitext-103-raw-v1",
    "wikitext2": "Salesforce/wikitext:wikitext-2-raw-v1",
}


class CovarianceHparams(Hparams):
    mom2_dataset: str = "model"
    """"model", a text file, a Hub dataset as "owner/name[:config]", or an .npz file or a folder of them."""
    mom2_n_tokens: PositiveInt | None = None
    mom2_n_samples: PositiveInt | None = None
    """A limit on the documents of a file or a Hub dataset."""

    def corpus(self, architecture: Architecture) -> "Corpus":
        """Raises if the source is not there. No source ever stands in for another."""
        name, tokens, documents = self.mom2_dataset, self.mom2_n_tokens, self.mom2_n_samples
        enough = TOKENS_PER_UNIT * architecture.mlp_width
        if tokens is not None:
            check_enough(tokens, architecture)
        if name == "model":
            return Corpus("model", name, tokens or enough)
        if name in _EASYEDIT_NAMES:
            return Corpus("hub", _EASYEDIT_NAMES[name], tokens or (None if documents else enough), documents)
        path = Path(name).expanduser()
        if path.is_dir() or (path.is_file() and path.suffix == ".npz"):
            return Corpus("npz", str(path))
        if path.is_file():
            return Corpus("file", str(path), tokens, documents)
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+(:.+)?", name) and path.suffix not in (".txt", ".npz"):
            return Corpus("hub", name, tokens or (None if documents else enough), documents)
        raise EditSuiteError(
            f"mom2_dataset: there is no file {name!r}. Give 'model', a text file, a Hub dataset "
            "(owner/name) or .npz statistics."
        )


def check_enough(tokens: int, architecture: Architecture) -> None:
    if tokens < architecture.mlp_width:
        raise EditSuiteError(
            f"The covariance of {tokens} tokens is singular at width {architecture.mlp_width}; "
            f"give mom2_dataset and mom2_n_tokens about {TOKENS_PER_UNIT * architecture.mlp_width:,} tokens."
        )


@dataclass(frozen=True)
class Corpus:
    kind: Literal["model", "file", "hub", "npz"]
    name: str
    tokens: int | None = None
    documents: int | None = None

    def identity(self) -> dict[str, Any]:
        """What decides the text. A file is known by its content."""
        source = file_sha256(Path(self.name)) if self.kind == "file" else self.name
        return {"kind": self.kind, "source": source, "tokens": self.tokens, "documents": self.documents}

    def rows(self, engine: Engine) -> Iterator[Sequence[int]]:
        if self.kind == "model":
            # Read as a prompt is, without the token that the sampling started from. A text's first keys
            # are huge, and an edit wrecks the model unless C has seen the kind that prompts have.
            yield from ([*engine.tokenizer.lead, *ids] for ids in self._sampled(engine))
            return
        left, longest = self.tokens, min(LONGEST_ROW, engine.architecture.max_positions)
        for text in islice(filter(str.strip, self._texts()), self.documents):
            ids = engine.tokenizer.encode(text)[:left]
            yield from (ids[start : start + longest] for start in range(0, len(ids), longest))
            if left is not None and (left := left - len(ids)) == 0:
                return

    def _sampled(self, engine: Engine) -> list[list[int]]:
        key = [engine.fingerprint, self.tokens]
        cached, team = cache.load("text", key), engine.team
        if all(team.exchange(cached is not None)) and cached:
            return cached["ids"].tolist()
        stock = engine.tokenizer.stock
        start = stock.eos_token_id if stock.bos_token_id is None else stock.bos_token_id
        length = min(SAMPLED_ROW, engine.architecture.max_positions - 1)
        drafts = team.share(
            [Draft([start], length, seed) for seed in range(-(-(self.tokens or 0) // length))]
        )
        with engine.progress.bar("Sampling text from the model (tokens)", length * len(drafts)) as advance:
            own = engine.budget.retrying(
                lambda: generate(engine.network, engine.budget, drafts, None, advance)
            )
        rows = [unbroken(row) for row in team.rejoin(own)]
        cache.store("text", key, {"ids": torch.tensor(rows)})
        return rows

    def _texts(self) -> Iterator[str]:
        try:
            if self.kind == "file":
                with Path(self.name).open(encoding="utf-8-sig") as file:
                    yield from (line.rstrip("\n") for line in file)
            else:
                from datasets import load_dataset  # a second to import

                repository, _, config = self.name.partition(":")
                for record in load_dataset(repository, config or None, split="train", streaming=True):
                    yield record["text"]
        except Exception as error:
            expected = "UTF-8 text" if self.kind == "file" else "a Hub dataset"
            raise EditSuiteError(
                f"mom2_dataset: cannot read {self.name!r} as {expected} "
                f"({describe(error)}). mom2_dataset=model needs no text."
            ) from error
