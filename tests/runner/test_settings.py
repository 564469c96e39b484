from importlib.resources import files
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, GPT2Config, GPTJConfig

from editsuite import EditSuiteError, registry
from editsuite.catalog.presets import find_preset, resolve
from editsuite.engine import Architecture
from editsuite.runner.arguments import settings, sweep

CONFIGS = {
    "gpt2": GPT2Config(),
    "gpt2-medium": GPT2Config(n_layer=24, n_embd=1024, n_head=16),
    "gpt2-large": GPT2Config(n_layer=36, n_embd=1280, n_head=20),
    "gpt2-xl": GPT2Config(n_layer=48, n_embd=1600, n_head=25),
    "gpt-j-6b": GPTJConfig(),
}
PRESETS = sorted(
    f"{path.parent.name}/{path.stem}" for path in Path(str(files("editsuite.hparams"))).glob("*/*.yaml")
)


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_found_for_its_model_and_fits_it(name):
    editor, preset = name.split("/")
    with torch.device("meta"):
        shape = Architecture.of(AutoModelForCausalLM.from_config(CONFIGS[preset.removesuffix(".paper")]))
    assert find_preset(editor, shape, paper=preset.endswith(".paper")) == preset
    resolve(editor, registry.find("editor", editor).load().hparams_type, shape, preset, {})


def test_the_papers_grid_has_all_its_presets():
    models, editors = ("gpt2-large", "gpt2-xl", "gpt-j-6b"), ("ft", "lora", "rome", "memit")
    assert {f"{e}/{m}{form}" for e in editors for m in models for form in ("", ".paper")} <= set(PRESETS)


COMMON = """
model_name: "./hugging_cache/tiny"
device: 0
layers: [1]
model_parallel: false
"""
MODULES = """
rewrite_module_tmp: "transformer.h.{}.mlp.c_proj"
layer_module_tmp: "transformer.h.{}"
mlp_module_tmp: "transformer.h.{}.mlp"
attn_module_tmp: "transformer.h.{}.attn"
ln_f_module: "transformer.ln_f"
lm_head_module: "transformer.wte"
"""
SEARCH = """
stats_dir: "./data/stats"
fact_token: "subject_last"
v_num_grad_steps: 2
v_lr: 5e-1
v_loss_layer: 3
v_weight_decay: 1e-3
mom2_dtype: "float32"
"""
TRAINING = """
num_steps: 2
batch_size: 1
max_length: 40
lr: 5e-4
weight_decay: 0
kl_factor: 0
norm_constraint: false
"""


@pytest.mark.parametrize(
    ("editor", "text", "expected"),
    [
        (
            "ft",
            MODULES + TRAINING + "objective_optimization: prompt_last",
            {"lr": 5e-4, "norm_constraint": None},
        ),
        (
            "lora",
            TRAINING + "lora_type: adalora\nrank: 8\ntarget_modules: [c_attn]",
            {"lora_type": "adalora"},
        ),
        ("rome", MODULES + SEARCH + "mom2_adjustment: false\nmom2_dataset: wikipedia", {"v_lr": 0.5}),
        (
            "memit",
            MODULES + SEARCH + "layer_selection: all\nmom2_update_weight: 20",
            {"v_weight_decay": 1e-3},
        ),
    ],
    ids=["ft", "lora", "rome", "memit"],
)
def test_a_file_in_easyedits_style_loads(run, editor, text, expected):
    Path("settings.yaml").write_text(f"alg_name: {editor.upper()}{COMMON}{text}")
    [found] = run(editor, hparams="settings.yaml", editor_args="layers=2", limit=1).runs
    assert found.failed == 0
    assert (expected | {"layers": [2]}).items() <= found.config.editor.hparams.items()


def test_settings_on_the_command_line():
    given = "a=1,layers=[2,3], c=4,5,d=false,path=texts/a.txt"
    assert settings("--editor_args", given) == {
        "a": 1,
        "layers": [2, 3],
        "c": [4, 5],
        "d": False,
        "path": "texts/a.txt",
    }


def test_a_revision_of_digits_stays_text():
    assert settings("--model_args", "revision=0123456") == {"revision": "0123456"}


def test_a_sweep_tells_values_from_the_items_of_one():
    assert sweep("a=1,2,layers=[3,4]") == {"a": [1, 2], "layers": [[3, 4]]}


@pytest.mark.parametrize(
    ("text", "message"),
    [("alg_name: MEMIT\nlayers: [1]", "is for MEMIT, not for rome"), ("v_lr: 1\nv_lr: 2", "given twice")],
)
def test_an_ambiguous_file_is_refused(run, text, message):
    Path("settings.yaml").write_text(text)
    with pytest.raises(EditSuiteError, match=message):
        run("rome", hparams="settings.yaml")
