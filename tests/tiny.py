"""Tiny random models, tokenizers trained on the spot, and a few facts to edit."""

import json
import random
from functools import cache

import torch
import yaml
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from editsuite import registry
from editsuite.contracts import Group, Request, Score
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
_CONFIGS = {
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
MLP_OUTPUTS = {
    "gpt2": "transformer.h.{}.mlp.c_proj",
    "gptj": "transformer.h.{}.mlp.fc_out",
    "gpt_neox": "gpt_neox.layers.{}.mlp.dense_4h_to_h",
    "opt": "model.decoder.layers.{}.fc2",
    **dict.fromkeys(["llama", "qwen2", "gemma2"], "model.layers.{}.mlp.down_proj"),
}

_SEARCH = {"v_num_grad_steps": 5, "v_lr": 0.2, "context_templates": TEMPLATES}
SETTINGS = {
    "none": {},
    "ft": {"layers": [1], "num_steps": 4, "lr": 5e-3, "norm_constraint": 0.012},
    "lora": {"num_steps": 4, "lr": 2e-3},
    "rome": _SEARCH | {"layers": [1]},
    "r_rome": _SEARCH | {"layers": [1]},
    "alphaedit": _SEARCH | {"layers": [0, 1], "nullspace_threshold": 0.2, "L2": 1},
    "in_context": {"fact_template": "{}. ", "facts_shown": 2},
    "memit": _SEARCH | {"layers": [0, 1], "mom2_update_weight": 10},
}


@cache
def tokenizer(style="bytes"):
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


def tokenizer_for(name):
    return tokenizer("pieces" if name in ("llama", "gemma2") else "bytes")


def model(name="gpt2", seed=0):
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
    made = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    generator = torch.Generator().manual_seed(seed)
    for weight in made.parameters():
        noise = torch.randn(weight.shape, generator=generator)
        if weight.ndim == 1:
            weight.data += 0.1 * noise
        else:
            weight.data = noise * (0.5 if len(weight) == config.vocab_size else WIDTH**-0.5)
    return made.eval().to(DEVICE)


def new_engine(name="gpt2", seed=0):
    return Engine(model(name, seed), tokenizer_for(name))


engine = cache(new_engine)


def save(folder, name="gpt2", seed=0):
    model(name, seed).save_pretrained(folder)
    tokenizer_for(name).save_pretrained(folder)
    return folder


def editor(name, engine, **settings):
    """A prepared editor, with settings that are quick and still change the scores."""
    kind = registry.find("editor", name).load()
    hparams = kind.hparams_type(**kind.hparams_type.derive(engine.architecture) | SETTINGS[name] | settings)
    hparams.check(engine.architecture)
    made = kind(engine, hparams)
    made.prepare()
    return made


def groups(size=1, requests=REQUESTS):
    return [Group(tuple(requests[i : i + size]), seed=i) for i in range(0, len(requests), size)]


def queries(requests=REQUESTS):
    return [Score(r.prompt, target) for r in requests for target in (r.target_new, r.target_true)]


def scores(engine, edits, asked=None):
    """For each edit, the NLL of every target token, from one shared call."""
    asked = asked or queries()
    answered = engine.answer([(edit, asked) for edit in edits])
    return torch.tensor([[nll for query in asked for nll in a[query].token_nlls] for a in answered])


def assert_same(found, expected, tolerance=1e-3):
    torch.testing.assert_close(found.cpu(), expected.cpu(), atol=tolerance, rtol=0, check_dtype=False)


def assert_differ(found, other):
    assert (found - other).abs().max() > 0.05


def write_corpus(path, lines=60):
    draw, letters = random.Random(0), "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789    "
    texts = ["".join(draw.choices(letters, k=draw.randint(5, 30))).strip() for _ in range(lines)]
    path.write_text("\n".join(texts) + "\n", encoding="utf-8")
    return texts


def write_task(folder, facts=FACTS, ids=None):
    """A task without analyzers, which keeps a run's report short."""
    keys = ("prompt", "subject", "new", "true")
    ids = ids or range(len(facts))
    records = [dict(zip(keys, fact, strict=True), id=i) for i, fact in zip(ids, facts, strict=True)]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "facts.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    task = {
        "task": "facts",
        "dataset_path": str(folder / "facts.jsonl"),
        "doc_to_id": "id",
        "doc_to_text": "prompt",
        "doc_to_subject": "subject",
        "doc_to_target": "true",
        "doc_to_target_new": "new",
        "analyzer_list": [],
    }
    (folder / "facts.yaml").write_text(yaml.safe_dump(task))
    return folder / "facts.yaml"
