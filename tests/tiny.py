"""The tiny models of `editsuite.testing`, with quick settings for our editors and files to run them on."""

import json
import random
from functools import cache

import torch
import yaml

from editsuite import registry
from editsuite.engine import Engine
from editsuite.testing.tiny import (  # noqa: F401 (the tests read them from here)
    ARCHITECTURES,
    DEPTH,
    DEVICE,
    FACTS,
    MLP_WIDTH,
    POSITIONS,
    REQUESTS,
    TEMPLATES,
    WIDTH,
    groups,
    model,
    queries,
    scores,
    tokenizer,
    tokenizer_for,
)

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
    "adaptive": _SEARCH | {"layers": [0, 1], "mom2_update_weight": 10, "peers": 4},
}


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
