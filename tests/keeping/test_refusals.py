"""A wrong model, a bad file or a folder in use gets one line, and changes nothing."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import editsuite
import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Bias, Edit
from editsuite.engine import tensor_file

FILE = Path("edit/edit.safetensors")
MLP = "transformer.h.1.mlp.c_proj"


@pytest.fixture
def refused(cli):
    def refused(cause, *words):
        result = cli(*words or ("export", "edit", "--output_path", "out"))
        assert result.exit_code == 1 and cause in result.stderr
        assert len(result.output.splitlines()) == 1 and not Path("out").exists()

    return refused


def fine_tuned():
    model = tiny.model()
    model.transformer.h[3].attn.c_attn.weight.data += 0.1
    return model


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: tiny.model(seed=1), "another checkpoint"),
        (fine_tuned, "another checkpoint"),
        (lambda: tiny.model("llama"), "not a linear layer in the model's blocks"),
        (lambda: tiny.model().to("meta"), "offloaded"),
        (lambda: "gpt2", "not a str"),
    ],
)
def test_another_model(other, cause, edit):
    with pytest.raises(EditSuiteError, match=cause), editsuite.applied(edit(), other()):
        pass


@pytest.mark.parametrize("editor", ["rome", "none"])
def test_an_edit_goes_in_twice_only_on_request(editor, edit, returning):
    returning(Edit((Bias(MLP, torch.ones(tiny.WIDTH, device=tiny.DEVICE)),)))
    made, model = edit(editor), tiny.model()

    def weights():
        return torch.nn.utils.parameters_to_vector(model.parameters()).detach()

    before = weights()
    with editsuite.applied(made, model):
        once = weights()
        with pytest.raises(EditSuiteError, match="edited already"), editsuite.applied(made, model):
            pass
        with editsuite.applied(made, model, check_base=False):
            tiny.assert_same(weights() - once, once - before, 1e-5)
        assert torch.equal(weights(), once)
    assert torch.equal(weights(), before)


def test_a_base_that_has_moved(edit, refused, model_folder):
    shutil.copytree(model_folder, "base")
    edit(model="./base")
    Path("base").rename("moved")
    refused("give --model")
    editsuite.export("edit", "done", model="moved")
    refused("edited already", "export", "edit", "--output_path", "out", "--model", "done")


def test_damaged_and_foreign_files(edit, refused, model_folder):
    refused("There is no edit")
    edit()
    whole = FILE.read_bytes()
    flipped = whole[:-5] + bytes([whole[-5] ^ 1]) + whole[-4:]
    foreign = (model_folder / "model.safetensors").read_bytes()
    for content in (b"", whole[:-1], flipped, whole.replace(b"h.1.mlp", b"h.2.mlp"), foreign):
        FILE.write_bytes(content)
        refused("is damaged")
    torch.save({"0.down": torch.ones(1)}, FILE)
    refused("is damaged")
    tensor_file.write(FILE, {"moment": torch.ones(1)})
    refused("is not a saved edit")


def test_well_formed_files_with_wrong_content(edit, refused):
    edit()
    good, info = tensor_file.read(FILE)
    down, up = good["0.down"], good["0.up"]
    for tensors, header, cause in [
        (good | {"0.down": down[:1]}, info, "does not fit"),  # it would broadcast
        (good | {"0.up": up.T}, info, "does not fit"),
        ({"0.down": down[:, 0], "0.up": up[0]}, info, "does not fit"),
        ({"0.weight": up}, info | {"deltas": [["Dense", MLP]]}, "does not fit"),
        ({"0.bias": up[0, :1]}, info | {"deltas": [["Bias", MLP]]}, "does not fit"),
        (good | {"0.up": up * torch.nan}, info, "not finite"),
        (good | {"0.up": up.long()}, info, "floating-point"),
        ({"0.down": down}, info, "0.up"),
        (good | {"1.bias": up}, info, "belong to no delta"),
        (good, info | {"deltas": [["eval", MLP]]}, "not a saved edit"),
        (good, info | {"deltas": [["LowRank", "lm_head"]]}, "not a linear layer"),
        (good, info | {"deltas": [["LowRank", "transformer.h.1"]]}, "not a linear layer"),
        (good, info | {"deltas": 3}, "'deltas' is missing or wrong"),
        (good, {key: info[key] for key in info.keys() - {"origin"}}, "'origin' is missing or wrong"),
        (good, [1], "not a saved edit"),
    ]:
        tensor_file.write(FILE, {name: x.clone() for name, x in tensors.items()}, header)
        refused(cause)


def test_a_file_cannot_switch_on_remote_code(edit, refused, model_folder, tmp_path):
    shutil.copytree(model_folder, "theirs")
    Path("theirs/custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    Path("theirs/config.json").write_text(
        json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}})
    )
    edit()
    tensors, info = tensor_file.read(FILE)
    info["origin"]["model"] |= {"name": "./theirs", "args": {"trust_remote_code": True}}
    tensor_file.write(FILE, tensors, info)
    refused("custom code")
    assert not Path("ran").exists()


def test_nothing_is_overwritten(edit, refused, model_folder, monkeypatch):
    edit()
    before = FILE.read_bytes()
    with pytest.raises(EditSuiteError, match="holds an edit already"):
        edit("ft")
    refused("is not empty", "export", "edit", "--output_path", "edit")
    refused("is not empty", "export", "edit", "--output_path", model_folder)
    refused("not a folder", "export", "edit", "--output_path", FILE)
    assert FILE.read_bytes() == before

    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    editsuite.export("../edit", ".")
    assert Path("config.json").is_file() and not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Give either"),
        (["--prompt", "It is"], "Give either"),
        (["--prompt", "It is", "--target_new", "old", "--task", "hierarchydata"], "Give either"),
        (["--prompt", "It is", "--target_new", "old", "--limit", 2], "Give either"),
        (["--prompt", "It is", "--target_new", " "], "target is empty"),
        (["--prompt", "It is", "--target_new", "old"], "no subject"),
        (["--prompt", "It is", "--target_new", "old", "--subject", "Ann"], "not in the prompt"),
        (["--prompt", "It is", "--target_new", "old", "--editor", "ft,lora"], "one editor"),
    ],
)
def test_bad_requests(words, cause, refused, model_folder):
    refused(cause, "edit", "--editor", "rome", "--model", model_folder, "--output_path", "out", *words)
