from copy import deepcopy

import pytest
import torch
from accelerate import cpu_offload
from transformers import AutoConfig, AutoModelForCausalLM

import editsuite
import tiny
from editsuite.contracts import Edit, Generate
from editsuite.engine import Architecture, Engine, ModelSource
from editsuite.engine.chat import Chat

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="the second device is a GPU")


def test_a_model_from_the_hub_is_recorded_with_its_commit(tmp_path):
    commit, repository = "0123abcd" * 5, tmp_path / "models--someone--tiny"
    tiny.save(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    source = ModelSource("someone/tiny", {"cache_dir": tmp_path, "local_files_only": True})
    assert source.info(source.load()).revision == commit


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("tokenizer.json", '"add_prefix_space": false', '"add_prefix_space": true'),
        ("generation_config.json", '"eos_token_id": 0', '"eos_token_id": 7'),
    ],
)
def test_the_tokenizers_rules_and_the_end_tokens_identify_a_model(tmp_path, file, old, new):
    def fingerprint(use=lambda tokenizer: None):
        source = ModelSource(str(tmp_path))
        use(source.tokenizer.stock)
        return source.load().fingerprint

    path, before = tiny.save(tmp_path) / file, fingerprint()
    assert fingerprint(lambda tokenizer: tokenizer("a b c", truncation=True, max_length=2)) == before
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    assert fingerprint() != before


def test_a_text_stops_short_of_where_the_positions_change_for_a_whole_batch():
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0] * 4}
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 1, "intermediate_size": 8}
    lengths = {"max_position_embeddings": 64, "original_max_position_embeddings": 16}
    config = AutoConfig.for_model("phi3", rope_parameters=rope, **sizes, **lengths)
    assert Architecture.of(AutoModelForCausalLM.from_config(config)).max_positions == 16


def test_only_true_switches_on_remote_code(model_folder):
    with pytest.raises(editsuite.EditSuiteError, match="takes true or false"):
        ModelSource(str(model_folder), {"trust_remote_code": "none"})


def test_a_chat_template_gets_the_same_date_every_day():
    tokenizer = deepcopy(tiny.tokenizer())
    tokenizer.chat_template = "{{ strftime_now('%Y') }}{% for m in messages %}: {{ m.content }}{% endfor %}"
    assert Chat.of(tokenizer).before == "2024: "


def test_a_model_with_offloaded_weights_gives_the_plain_result():
    model = cpu_offload(tiny.model("neox"), execution_device=tiny.DEVICE)
    tiny.assert_same(results(Engine(model, tiny.tokenizer()), "ft")[0], results(tiny.engine("neox"), "ft")[0])


def results(engine, editor):
    edits = tiny.editor(editor, engine).edit(tiny.groups(2, tiny.REQUESTS[:3]))
    text = Generate(tiny.REQUESTS[0].prompt, 4)
    return tiny.scores(engine, [*edits, Edit()]), engine.answer([(edits[0], [text])])[0][text]


def test_device_map_auto_gives_the_single_device_result(model_folder):
    engine = ModelSource(str(model_folder), {"device_map": "auto"}).load()
    tiny.assert_same(results(engine, "memit")[0], results(tiny.engine(), "memit")[0])


@needs_a_gpu
@pytest.mark.parametrize("name", ["gpt2", "neox", "llama"])
@pytest.mark.parametrize("editor", ["ft", "lora", "rome", "alphaedit"])
def test_a_model_spread_over_two_devices_gives_the_single_device_result(tmp_path, name, editor):
    """The edited block 1 and an untied head are in main memory, and the rest is on the GPU."""
    model, folder = tiny.model(name), tiny.save(tmp_path, name)
    blocks = tiny.engine(name).architecture.blocks
    parts = [f"{model.base_model_prefix}.{part}" for part, _ in model.base_model.named_children()]
    places = {part: 0 for part in parts if part != blocks} | {"lm_head": "cpu" if name == "neox" else 0}
    places |= {f"{blocks}.{layer}": "cpu" if layer == 1 else 0 for layer in range(tiny.DEPTH)}
    spread = AutoModelForCausalLM.from_pretrained(folder, device_map=places)
    engine = Engine(spread, tiny.tokenizer_for(name))
    assert {weight.device.type for weight in engine.model.parameters()} == {"cpu", "cuda"}
    (scores, text), expected = results(engine, editor), results(tiny.engine(name), editor)
    tiny.assert_same(scores, expected[0])
    assert text == expected[1]


@needs_a_gpu
def test_a_sequence_on_a_model_too_large_for_the_gpu(tmp_path, model_folder):
    def run(model_args):
        options = {
            "editor_args": tiny.SETTINGS["memit"] | {"layers": [1, 2]},
            "sequential": True,
            "limit": 3,
            "quiet": True,
        }
        task, output = tiny.write_task(tmp_path), tmp_path / str(len(model_args))
        found = editsuite.run(
            task, "memit", model_folder, model_args=model_args, output_path=output, **options
        )
        return torch.tensor(found.samples["efficacy_at_end"])

    spread = {"device_map": "auto", "max_memory": {0: 170_000, "cpu": 10**9}}
    devices = {w.device.type for w in ModelSource(str(model_folder), spread).load().model.parameters()}
    assert devices == {"cpu", "cuda"}
    tiny.assert_same(run(spread), run({}))
