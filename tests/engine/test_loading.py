import pytest
import torch
from transformers import AutoModelForCausalLM

import editsuite
import tiny
from editsuite.contracts import Edit, Generate
from editsuite.engine import Engine, ModelSource

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="the second device is a GPU")


def test_a_model_from_the_hub_is_recorded_with_its_commit(tmp_path):
    commit, repository = "0123abcd" * 5, tmp_path / "models--someone--tiny"
    tiny.save(repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    source = ModelSource("someone/tiny", {"cache_dir": tmp_path, "local_files_only": True})
    assert source.info(source.load()).revision == commit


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
    away = f"{tiny.engine(name).architecture.blocks}.1.", "embed_out."
    places = {key: "cpu" if key.startswith(away) else 0 for key in model.state_dict()}
    spread = AutoModelForCausalLM.from_pretrained(folder, device_map=places)
    engine = Engine(spread, tiny.tokenizer_for(name))
    assert {weight.device.type for weight in engine.model.parameters()} == {"cpu", "cuda"}
    (scores, text), expected = results(engine, editor), results(tiny.engine(name), editor)
    tiny.assert_same(scores, expected[0])
    assert text == expected[1]


@needs_a_gpu
def test_a_sequence_on_a_model_too_large_for_the_gpu(tmp_path, model_folder):
    def run(model_args):
        options = {"editor_args": tiny.SETTINGS["memit"], "sequential": True, "limit": 3, "quiet": True}
        task, output = tiny.write_task(tmp_path), tmp_path / str(len(model_args))
        found = editsuite.run(
            task, "memit", model_folder, model_args=model_args, output_path=output, **options
        )
        return torch.tensor(found.samples["efficacy_at_end"])

    spread = {"device_map": "auto", "max_memory": {0: 170_000, "cpu": 10**9}}
    devices = {w.device.type for w in ModelSource(str(model_folder), spread).load().model.parameters()}
    assert devices == {"cpu", "cuda"}
    tiny.assert_same(run(spread), run({}))
