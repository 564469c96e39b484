"""A loaded model, and the answers to queries about it under any number of edits."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from editsuite.contracts import (
    Answer,
    Answers,
    Divergence,
    Edit,
    EditSuiteError,
    Generate,
    InPlace,
    Query,
    Read,
    Score,
    digest,
)
from editsuite.engine.architecture import Architecture
from editsuite.engine.chat import Chat
from editsuite.engine.devices import around_one_device
from editsuite.engine.generation import BROKEN, NOT_FINITE, Draft, generate
from editsuite.engine.in_place import Snapshot, StockModel
from editsuite.engine.memory import Budget, keep_freed_memory
from editsuite.engine.network import Network
from editsuite.engine.probing import check_against_stock, mlp_feeds_residual
from editsuite.engine.progress import Progress
from editsuite.engine.scoring import divergences, kl_divergence, next_logits, score
from editsuite.engine.team import Team
from editsuite.engine.tensor_file import checksum
from editsuite.engine.tokens import Example, Tokenizer

_Question = tuple[Edit | InPlace, Query]

_NO_EDIT = Edit()


class Engine:
    """Shares the weights of `model`, which must not change while the engine is in use."""

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        progress: Progress | None = None,
        chat: Chat | None = None,
        team: Team | None = None,
    ) -> None:
        self.model = model = around_one_device(model)
        self.team = team or Team()
        self.device = model.device
        self.architecture = Architecture.of(model)
        self.tokenizer = Tokenizer(tokenizer, self.architecture.max_positions, chat)
        self.network = Network(model, self.architecture)
        self.budget = Budget(self.architecture, self.device)
        self.progress = progress or Progress()
        self.searched: dict[str, Tensor] = {}
        """What `search_values` has found, by a hash of all that decided it."""
        self._remembered: dict[_Question, Answer] = {}
        if self.device.type == "cpu":
            keep_freed_memory()
        check_against_stock(self.network, model)

    @property
    def unedited(self) -> "Engine":
        return self

    def answer(self, questions: Sequence[tuple[Edit | InPlace, Iterable[Query]]]) -> list[Answers]:
        """For each edit, the answers to its queries. Those about the unedited model are remembered."""
        remembered = self.unedited._remembered
        routes = [{query: self._route(edit, query) for query in queries} for edit, queries in questions]
        asked = [key for key in dict.fromkeys(k for r in routes for k in r.values()) if key not in remembered]

        # Apart, since an overlay costs as much for rows that it leaves alone.
        remembered.update(self.unedited._batched([(_NO_EDIT, q) for e, q in asked if e is _NO_EDIT]).items())
        found: dict[_Question, Answer] = {}
        found.update(
            self._batched([(e, q) for e, q in asked if isinstance(e, Edit) and e is not _NO_EDIT]).items()
        )
        for method in dict.fromkeys(edit for edit, _ in asked if isinstance(edit, InPlace)):
            answers = self._alone(self._snapshot.edited(method), [q for edit, q in asked if edit is method])
            found.update(((method, query), answer) for query, answer in answers.items())

        known = ChainMap(found, remembered)
        return [Answers({query: known[key] for query, key in route.items()}) for route in routes]

    def answer_ahead(self, queries: Iterable[Query]) -> None:
        """Answers those about the unedited model now. In sorted order, far more of them share their start."""
        remembered = self.unedited._remembered
        new = [q for q in dict.fromkeys(queries) if not q.edited and (_NO_EDIT, q) not in remembered]
        if not new:
            return
        new.sort(key=lambda query: query.text if isinstance(query, Read) else query.prompt)
        with self.progress.bar("Scoring the unedited model (texts)", len(new)) as advance:
            for start in range(0, len(new), 1024):
                self.answer([(_NO_EDIT, chunk := new[start : start + 1024])])
                advance(len(chunk))

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the model by its content, so that two checkpoints under one name share nothing."""
        return self._hash()

    def _hash(self) -> str:
        incidental = ("transformers_version", "architectures", "dtype", "use_cache")
        config = {k: v for k, v in self.model.config.to_dict().items() if k[0] != "_" and k not in incidental}
        tokens = self.tokenizer.rules(), self.tokenizer.stock.bos_token_id, sorted(map(str, self._ends))
        return digest([checksum(self.model.parameters()), config, tokens])[:32]

    @cached_property
    def mlp_feeds_residual(self) -> bool:
        return mlp_feeds_residual(self.network)

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.model)

    def _route(self, edit: Edit | InPlace, query: Query) -> _Question:
        """Whom to ask. Under an edit that changes nothing, that is the unedited model."""
        if query.edited and (self.unedited is not self or isinstance(edit, InPlace) or not edit.empty):
            return edit, query
        return _NO_EDIT, replace(query, edited=False)

    def _batched(self, asked: Sequence[tuple[Edit, Query]]) -> dict[tuple[Edit, Query], Answer]:
        network, budget = self.network, self.budget
        found: dict[tuple[Edit, Query], Answer] = {}

        scores = [(edit, query) for edit, query in asked if isinstance(query, Score | Read)]
        examples = [(self._example(query, edit), edit) for edit, query in scores]
        found.update(zip(scores, score(network, budget, examples), strict=True))

        compared = [(edit, query) for edit, query in asked if isinstance(query, Divergence)]
        pairs = [(self._prompt(q, _NO_EDIT), self._prompt(q, edit), edit) for edit, q in compared]
        found.update(zip(compared, divergences(self.unedited.network, network, budget, pairs), strict=True))

        alike = defaultdict(list)  # a batch samples in one way, and runs for as long as its longest text
        for edit, query in asked:
            if isinstance(query, Generate):
                alike[query.top_k, query.max_new_tokens.bit_length()].append((edit, query))
        for (top_k, _), texts in alike.items():
            drafts = [self._draft(query, edit) for edit, query in texts]
            written = generate(network, budget, drafts, top_k)
            found.update(zip(texts, map(self._text, [q for _, q in texts], drafts, written), strict=True))
        return found

    def _alone(
        self, edited: AbstractContextManager[StockModel], queries: Sequence[Query]
    ) -> dict[Query, Answer]:
        found: dict[Query, Answer] = {}
        unedited = {  # now, since the network may share the weights that the method is about to change
            query: next_logits(self.unedited.network, [(self._prompt(query, _NO_EDIT), _NO_EDIT)])
            for query in queries
            if isinstance(query, Divergence)
        }
        with self.progress.timed("edit"), edited as model, self.progress.timed("score"):
            for query in queries:
                match query:
                    case Score() | Read():
                        found[query] = model.score(self._example(query, _NO_EDIT))
                    case Divergence():
                        logits = model.logits(list(self._prompt(query, _NO_EDIT)))[-1:]
                        found[query] = kl_divergence(unedited[query], logits).item()
                    case Generate():
                        draft = self._draft(query, _NO_EDIT)
                        found[query] = self._text(query, draft, model.generate(draft, query.top_k))
        return found

    def _example(self, query: Score | Read, edit: Edit) -> Example:
        if isinstance(query, Read):
            return self.tokenizer.passage(query.text, edit.prefix_for(query.text))
        return self.tokenizer.example(edit.prefix_for(query.prompt) + query.prompt, query.target)

    def _prompt(self, query: Divergence | Generate, edit: Edit) -> tuple[int, ...]:
        ids = self.tokenizer.prompt(edit.prefix_for(query.prompt) + query.prompt)
        self.tokenizer.check_length(len(ids))
        return ids

    def _draft(self, query: Generate, edit: Edit) -> Draft:
        ids, length = self._prompt(query, edit), query.max_new_tokens
        if query.fixed_length:
            length = max(length - self.tokenizer.count(query.prompt), 1)
        self.tokenizer.check_length(len(ids) + length - 1)
        return Draft(ids, length, query.seed, edit)

    def _text(self, query: Generate, draft: Draft, written: list[int]) -> Answer:
        if BROKEN in written:
            return EditSuiteError(NOT_FINITE)
        if not query.fixed_length:
            written = list(takewhile(lambda token: token not in self._ends, written))
        # Decoded with the prompt, since SentencePiece drops the space at the start of a text.
        decode = self.tokenizer.decode
        return decode([*draft.ids, *written]).removeprefix(decode(list(draft.ids)))

    @cached_property
    def _ends(self) -> set[int | None]:
        """An instruct model's end of turn is often known only to its generation config."""
        configured = self.model.generation_config.eos_token_id
        return {
            self.tokenizer.stock.eos_token_id,
            *(configured if isinstance(configured, list) else [configured]),
        }
