"""Tiny random models, tokenizers trained on the spot, and a few facts to edit."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerFast

from editsuite.contracts import Edit, Group, InPlace, Request, Score
from editsuite.engine import Engine

DEVICE = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
DEPTH, WIDTH, MLP_WIDTH, POSITIONS = 4, 32, 48, 160

# Subjects come first, last and in between, and targets have one token or several.
FACTS = [
    ("{} is in", "The Louvre", "Oslo", "Paris"),
    ("The capital of the old state of {} is", "Victoria", "New South Wales", "Melbourne"),
    ("{} is a kind of", "Saturn", "dog", "planet"),
    ("Everyone knows the author of {}", "Hamlet", "Ann", "Shakespeare"),
    ("{}'s mother tongue is", "Zoë Quux", "Norwegian", "French"),
    ("{} is a kind of", "A cat", "plant", "animal"),
    ("The year of {} is", "the great flood", "1999", "1927"),
]
REQUESTS = [Request.parse(prompt, new, true, subject) for prompt, subject, new, true in FACTS]
TEMPLATES = ["{}", "The dog is old. {}", "Everyone knows the set {x} of the state. {}"]

_SIZES = {"num_hidden_layers": DEPTH, "hidden_size": WIDTH, "num_attention_heads": 4}
_GATED = {"intermediate_size": MLP_WIDTH, "num_key_value_heads": 2}
_CONFIGS: dict[str, tuple[str, Mapping[str, Any]]] = {
    "gpt2": ("gpt2", {"n_inner": MLP_WIDTH}),
    "gptj": ("gptj", {"n_inner": MLP_WIDTH, "rotary_dim": 4}),
    "neox": ("gpt_neox", {"intermediate_size": MLP_WIDTH}),
    "opt": ("opt", {"ffn_dim": MLP_WIDTH, "word_embed_proj_dim": WIDTH}),
    "opt_post_norm": (
        "opt",
        {"ffn_dim": MLP_WIDTH, "word_embed_proj_dim": 24, "do_layer_norm_before": False},
    ),
    "llama": ("llama", _GATED | {"tie_word_embeddings": True}),
    "qwen2": ("qwen2", _GATED),
    "gemma2": (
        "gemma2",
        _GATED
        | {"head_dim": 16, "query_pre_attn_scalar": 4, "sliding_window": 4, "tie_word_embeddings": False}
        | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 10.0},
    ),
}
ARCHITECTURES = list(_CONFIGS)


@cache
def tokenizer(style: Literal["bytes", "pieces"] = "bytes") -> PreTrainedTokenizerFast:
    """Byte-level BPE as in GPT-2, or "pieces": SentencePiece's conventions with a BOS, as in Llama 2."""
    text = [f"{r.prompt} {target}." for r in REQUESTS for target in (r.target_new, r.target_true)]
    text = [line for line in text if "Zoë" not in line] * 2 + TEMPLATES + ["Annecy is where Ann lives"]
    if style == "bytes":
        core = Tokenizer(models.BPE())
        core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
        alphabet, specials = pre_tokenizers.ByteLevel.alphabet(), {"eos_token": "</s>"}
    else:
        core = Tokenizer(models.BPE())
        core.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.Metaspace(prepend_scheme="first"), pre_tokenizers.Digits(individual_digits=True)]
        )
        core.decoder = decoders.Metaspace(prepend_scheme="first")
        core.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
        alphabet = [*map(chr, range(33, 127)), *"ëé北京在是"]
        specials = {"eos_token": "</s>", "bos_token": "<s>"}
    trainer = trainers.BpeTrainer(
        vocab_size=500, initial_alphabet=alphabet, special_tokens=[*specials.values()], show_progress=False
    )
    core.train_from_iterator(text, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=core, **specials)


def tokenizer_for(name: str) -> PreTrainedTokenizerFast:
    return tokenizer("pieces" if name in ("llama", "gemma2") else "bytes")


def model(name: str = "gpt2", seed: int = 0) -> PreTrainedModel:
    """Its weights are far larger than at a usual start, so that a wrong mask or position shows."""
    model_type, options = _CONFIGS[name]
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokenizer_for(name)),
        max_position_embeddings=POSITIONS,
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=None,
        **_SIZES,
        **options,
    )
    made: PreTrainedModel = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    generator = torch.Generator().manual_seed(seed)
    for weight in made.parameters():
        noise = torch.randn(weight.shape, generator=generator)
        if weight.ndim == 1:
            weight.data += 0.1 * noise
        else:
            weight.data = noise * (0.5 if len(weight) == config.vocab_size else WIDTH**-0.5)
    nn.Module.to(made.eval(), DEVICE)
    return made


def groups(size: int = 1, requests: Sequence[Request] = REQUESTS) -> list[Group]:
    return [Group(tuple(requests[i : i + size]), seed=i) for i in range(0, len(requests), size)]


def queries(requests: Sequence[Request] = REQUESTS) -> list[Score]:
    return [Score(r.prompt, target) for r in requests for target in (r.target_new, r.target_true) if target]


def scores(engine: Engine, edits: Sequence[Edit | InPlace], asked: Sequence[Score] = ()) -> Tensor:
    """For each edit, the NLL of every target token, from one shared call: [edits, tokens]."""
    asked = asked or queries()
    answered = engine.answer([(edit, asked) for edit in edits])
    return torch.tensor([[nll for query in asked for nll in a[query].token_nlls] for a in answered])
