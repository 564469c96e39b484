"""Opens a model in two steps, so that settings and records are checked before any weights are fetched."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import CONFIG_NAME
from transformers.utils.hub import cached_file, extract_commit_hash
from transformers.utils.logging import set_tqdm_hook

from editsuite.contracts import EditSuiteError, ModelInfo, unknown
from editsuite.engine.architecture import Architecture
from editsuite.engine.chat import Chat
from editsuite.engine.devices import choose_device, room_for_weights
from editsuite.engine.engine import Engine
from editsuite.engine.memory import free_bytes
from editsuite.engine.progress import Progress
from editsuite.engine.team import Team
from editsuite.engine.tokens import Tokenizer

_DTYPES = ("float32", "bfloat16", "float16", "auto")
_PLACING_ARGS = ("dtype", "device_map", "max_memory")
_HUB_ARGS = ("revision", "trust_remote_code", "token", "cache_dir", "local_files_only", "subfolder")


class ModelSource:
    """A model by name, by folder or in memory. Making one reads its configuration and tokenizer only."""

    def __init__(
        self,
        model: str | PreTrainedModel,
        args: Mapping[str, Any] | None = None,
        device: str | None = None,
        tokenizer: PreTrainedTokenizerBase | None = None,
        apply_chat_template: bool = False,
        system_instruction: str | None = None,
    ) -> None:
        if system_instruction and not apply_chat_template:
            raise EditSuiteError("--system_instruction needs --apply_chat_template.")
        self.args = dict(args or {})
        for key in self.args.keys() - {*_PLACING_ARGS, *_HUB_ARGS}:
            raise EditSuiteError(unknown("model argument", key, (*_PLACING_ARGS, *_HUB_ARGS)))
        if (dtype := str(self.args.pop("dtype", "float32")).removeprefix("torch.")) not in _DTYPES:
            raise EditSuiteError(unknown("dtype", dtype, _DTYPES))
        if not isinstance(self.args.get("trust_remote_code", False), bool):  # any text would count as true
            raise EditSuiteError("trust_remote_code takes true or false.")
        self._spread = {key: self.args.pop(key) for key in ("device_map", "max_memory") if key in self.args}
        if self._spread and (device or "device_map" not in self._spread):
            raise EditSuiteError("device_map goes without --device, and max_memory only with device_map.")

        self._model: PreTrainedModel | None = None
        self.revision: str | None = None
        """The commit of a model from the Hub."""
        if isinstance(model, str):
            self.name, self.device = model, choose_device(device)
            skeleton = self._skeleton()
            saved = skeleton.config.dtype or torch.float32
            self.dtype: torch.dtype = getattr(
                torch, str(saved if dtype == "auto" else dtype).removeprefix("torch.")
            )
            if not self._spread:
                self._check_fits(skeleton)
        elif not isinstance(model, PreTrainedModel):
            raise EditSuiteError(
                f"The model must be a name or a transformers model, not a {type(model).__name__}."
            )
        elif args or device:
            raise EditSuiteError("A model in memory is used as it is: leave out model_args and device.")
        elif not (tokenizer or model.name_or_path):
            raise EditSuiteError("This model has no name to find its tokenizer by: pass tokenizer= too.")
        else:
            self._model = skeleton = model
            self.name, self.device, self.dtype = (
                model.name_or_path or type(model).__name__,
                model.device,
                model.dtype,
            )

        self.architecture = Architecture.of(skeleton)
        with self._reading("tokenizer of"):
            stock = tokenizer or AutoTokenizer.from_pretrained(self.name, **self._hub_args)
        chat = Chat.of(stock, system_instruction) if apply_chat_template else None
        self.tokenizer = Tokenizer(stock, self.architecture.max_positions, chat)

    def load(self, progress: Progress | None = None, team: Team | None = None) -> Engine:
        if self._spread and team and team.size > 1:
            raise EditSuiteError("device_map spreads one process over all GPUs: start it without a launcher.")
        progress = progress or Progress()
        with progress.timed("load"):
            return Engine(self.stock_model(), self.tokenizer.stock, progress, self.tokenizer.chat, team)

    def info(self, engine: Engine) -> ModelInfo:
        chat = self.tokenizer.chat
        return ModelInfo(
            name=self.name,
            fingerprint=engine.fingerprint,
            dtype=str(engine.model.dtype).removeprefix("torch."),
            revision=self.revision,
            args={key: value for key, value in self.args.items() if key != "token"},
            chat=str(chat) if chat else None,
            system_instruction=chat.system_instruction if chat else None,
        )

    def _skeleton(self) -> PreTrainedModel:
        if (self.name.startswith(".") or Path(self.name).is_absolute()) and not Path(self.name).is_dir():
            raise EditSuiteError(f"Cannot load the model: there is no folder {self.name}.")
        with self._reading("model"), torch.device("meta"):
            config = AutoConfig.from_pretrained(self.name, **self._hub_args)
            where = {key: value for key, value in self.args.items() if key != "trust_remote_code"}
            if not Path(self.name).is_dir():
                self.revision = extract_commit_hash(cached_file(self.name, CONFIG_NAME, **where), None)
            trusted = self._hub_args["trust_remote_code"]
            return cast(PreTrainedModel, AutoModelForCausalLM.from_config(config, trust_remote_code=trusted))

    def stock_model(self) -> PreTrainedModel:
        if self._model is not None:
            return self._model
        with self._reading("weights of"), without_weights_bar():
            spread = self._spread and self._spread | {
                "max_memory": room_for_weights() | self._spread.get("max_memory", {})
            }
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                self.name, dtype=self.dtype, output_loading_info=True, **spread, **self._hub_args
            )
            model: PreTrainedModel = loaded[0] if spread else loaded[0].to(self.device)
        if missing := sorted(loaded[1]["missing_keys"]):  # transformers has filled them in at random
            raise EditSuiteError(f"{self.name} lacks {len(missing)} of its weights, such as {missing[0]}.")
        return model

    def _check_fits(self, model: PreTrainedModel) -> None:
        needed, free = model.num_parameters() * self.dtype.itemsize, free_bytes(self.device)
        if needed > free:
            raise EditSuiteError(
                f"{self.name} needs {needed / 1e9:.1f} GB in {self.dtype} "
                f"and {self.device} has {free / 1e9:.1f} GB free. --model_args device_map=auto spreads it."
            )

    @property
    def _hub_args(self) -> dict[str, Any]:
        return {"trust_remote_code": False, **self.args}  # left unset, transformers stops to ask

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # transformers explains over many lines; the first has the cause.
            cause = str(error).strip().partition("\n")[0]
            raise EditSuiteError(f"Cannot load the {what} {self.name!r}: {cause}") from error


@contextmanager
def without_weights_bar() -> Iterator[None]:
    """Hides transformers' own bar, which ignores `quiet`. The Hub's bars for downloads stay."""
    previous = set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)
