"""A loaded model, and the answers to queries about it under any number of edits."""

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from editsuite.contracts import Answers, Edit, Generate, InPlace, Query, Score, Scored, digest
from editsuite.engine.architecture import Architecture
from editsuite.engine.cache import checksum
from editsuite.engine.generation import Draft, generate
from editsuite.engine.in_place import Snapshot
from editsuite.engine.memory import Budget, keep_freed_memory
from editsuite.engine.network import Network
from editsuite.engine.probing import check_against_stock, mlp_feeds_residual
from editsuite.engine.progress import Progress
from editsuite.engine.scoring import score
from editsuite.engine.tokens import Tokenizer

_Question = tuple[Edit | InPlace, Query]

_NO_EDIT = Edit()


def _route(edit: Edit | InPlace, query: Query) -> _Question:
    """Whom to ask. Under an edit that changes nothing, that is the unedited model."""
    if query.edited and (isinstance(edit, InPlace) or edit.deltas or edit.prefix):
        return edit, query
    return _NO_EDIT, replace(query, edited=False)


class Engine:
    """Shares the weights of `model`, which must not change while the engine is in use."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, progress: Progress | None = None
    ) -> None:
        self.model = model
        self.device = model.device
        self.architecture = Architecture.of(model)
        self.tokenizer = Tokenizer(tokenizer, self.architecture.max_positions)
        self.network = Network(model, self.architecture)
        self.budget = Budget(self.architecture, self.device)
        self.progress = progress or Progress()
        self._unedited: dict[_Question, Scored | str] = {}
        if self.device.type == "cpu":
            keep_freed_memory()
        check_against_stock(self.network, model)

    def answer(self, questions: Sequence[tuple[Edit | InPlace, Iterable[Query]]]) -> list[Answers]:
        """For each edit, the answers to its queries. Those about the unedited model are remembered."""
        routes = [{query: _route(edit, query) for query in queries} for edit, queries in questions]
        asked = [
            key
            for key in dict.fromkeys(k for route in routes for k in route.values())
            if key not in self._unedited
        ]

        found: dict[_Question, Scored | str] = {}
        for unedited in (True, False):  # apart, since an overlay costs as much for rows that it leaves alone
            batch = [(e, query) for e, query in asked if isinstance(e, Edit) and (e is _NO_EDIT) == unedited]
            (self._unedited if unedited else found).update(self._batched(batch).items())
        for method in dict.fromkeys(edit for edit, _ in asked if isinstance(edit, InPlace)):
            found.update(self._alone(method, [query for edit, query in asked if edit is method]).items())

        known = ChainMap(found, self._unedited)
        return [Answers({query: known[key] for query, key in route.items()}) for route in routes]

    def answer_ahead(self, queries: Iterable[Query]) -> None:
        """Answers those about the unedited model now. In sorted order, far more of them share their start."""
        new = [q for q in dict.fromkeys(queries) if not q.edited and (_NO_EDIT, q) not in self._unedited]
        if not new:
            return
        new.sort(key=lambda query: query.prompt)
        with self.progress.bar("Scoring the unedited model (texts)", len(new)) as advance:
            for start in range(0, len(new), 1024):
                self.answer([(_NO_EDIT, chunk := new[start : start + 1024])])
                advance(len(chunk))

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the model by its content, so that two checkpoints under one name share nothing."""
        incidental = ("transformers_version", "architectures", "dtype", "use_cache")
        config = {k: v for k, v in self.model.config.to_dict().items() if k[0] != "_" and k not in incidental}
        tokens = self.tokenizer.lead, sorted(self.tokenizer.stock.get_vocab().items())
        return digest([checksum(self.model.parameters()), config, tokens])[:32]

    @cached_property
    def mlp_feeds_residual(self) -> bool:
        return mlp_feeds_residual(self.network)

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.model)

    def _batched(self, asked: Sequence[tuple[Edit, Query]]) -> dict[tuple[Edit, Query], Scored | str]:
        scores = [(edit, query) for edit, query in asked if isinstance(query, Score)]
        examples = [(self.tokenizer.example(e.prefix + query.prompt, query.target), e) for e, query in scores]
        found: dict[tuple[Edit, Query], Scored | str] = {}
        found.update(zip(scores, score(self.network, self.budget, examples), strict=True))
        for top_k in {query.top_k for _, query in asked if isinstance(query, Generate)}:
            texts = [(edit, q) for edit, q in asked if isinstance(q, Generate) and q.top_k == top_k]
            drafts = [self._draft(query, edit) for edit, query in texts]
            written = generate(self.network, self.budget, drafts, top_k)
            found.update(zip(texts, map(self._text, drafts, written), strict=True))
        return found

    def _alone(self, method: InPlace, queries: Sequence[Query]) -> dict[tuple[InPlace, Query], Scored | str]:
        found: dict[tuple[InPlace, Query], Scored | str] = {}
        with (
            self.progress.timed("edit"),
            self._snapshot.edited(method) as model,
            self.progress.timed("score"),
        ):
            for query in queries:
                if isinstance(query, Score):
                    found[method, query] = model.score(self.tokenizer.example(query.prompt, query.target))
                else:
                    draft = self._draft(query, _NO_EDIT)
                    found[method, query] = self._text(draft, model.generate(draft, query.top_k))
        return found

    def _draft(self, query: Generate, edit: Edit) -> Draft:
        ids = self.tokenizer.encode(edit.prefix + query.prompt.rstrip(" "))
        self.tokenizer.check_length(len(ids) + query.max_new_tokens - 1)
        return Draft(ids, query.max_new_tokens, query.seed, edit)

    def _text(self, draft: Draft, written: list[int]) -> str:
        # Decoded with the prompt, since SentencePiece drops the space at the start of a text.
        kept = takewhile(lambda token: token != self.tokenizer.stock.eos_token_id, written)
        return self.tokenizer.decode([*draft.ids, *kept]).removeprefix(self.tokenizer.decode(list(draft.ids)))
