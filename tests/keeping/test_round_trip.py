"""From `edit` to `applied` and `export`, held to plain transformers."""

import json
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import editsuite
import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Bias, Dense, Edit, InPlace
from editsuite.engine import SavedEdit

MLP = "transformer.h.1.mlp.c_proj"


def load(folder):
    return AutoModelForCausalLM.from_pretrained(folder).to(tiny.DEVICE), AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def nll(model, tokenizer, prompt="The Louvre is in", target=" Oslo"):
    """Of the whole target."""
    start, ids = len(tokenizer.encode(prompt)), tokenizer.encode(prompt + target, return_tensors="pt")
    logits = model(ids.to(tiny.DEVICE)).logits[0, start - 1 : -1].float().cpu()
    return torch.nn.functional.cross_entropy(logits, ids[0, start:], reduction="sum")


def shown(probability):
    return -torch.tensor(probability, dtype=torch.float64).log()


def changed(model, other):
    theirs = other.state_dict()
    assert theirs.keys() == model.state_dict().keys()
    return {name for name, weight in model.state_dict().items() if not torch.equal(weight, theirs[name])}


@pytest.mark.parametrize(
    ("editor", "name"),
    [
        *((editor, "gpt2") for editor in ("ft", "lora", "rome", "r_rome", "memit", "alphaedit", "adaptive")),
        ("memit", "llama"),  # tied embeddings and no biases
        ("lora", "llama"),
        ("ft", "neox"),
    ],
)
def test_what_is_shown_applied_and_exported_is_one_model(editor, name, edit, tmp_path):
    made = edit(editor, model=tiny.save(tmp_path / "base", name))
    [outcome], (base, tokenizer) = made.outcomes, load("base")
    exported, its_tokenizer = load(editsuite.export("edit", "out"))

    tiny.assert_same(nll(base, tokenizer), shown(outcome.probability_before))
    tiny.assert_same(nll(exported, its_tokenizer), shown(outcome.probability_after))
    tiny.assert_differ(nll(exported, tokenizer), nll(base, tokenizer))
    ids = tokenizer.encode("The Louvre is in", return_tensors="pt").to(tiny.DEVICE)
    written = exported.generate(ids, max_new_tokens=12, do_sample=False, pad_token_id=0)
    assert tokenizer.decode(written[0], skip_special_tokens=True) == "The Louvre is in" + outcome.after

    scope = {f"{d.module}.{'bias' if isinstance(d, Bias) else 'weight'}" for d in made.edit.deltas}
    assert changed(exported, base) == scope
    with editsuite.applied("edit", base):
        assert not changed(exported, base)
    assert not changed(base, load("base")[0])


def test_the_commands_say_only_their_own_lines(cli, model_folder):
    options = ["edit", "--editor", "ft", "--model", model_folder, "--prompt", "It is", "--target_new", "Oslo"]
    result = cli(*options, "--output_path", "edit")
    assert result.exit_code == 0 and "before  P(Oslo)" in result.stdout and "it/s" not in result.output
    assert cli(*options, "--output_path", "quiet", "--quiet").output == ""
    assert cli("export", "edit", "--output_path", "out").output == f"Model: {Path('out').resolve()}\n"


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_kept_and_its_edit_fits_the_full_model(dtype, edit, model_folder):
    made = edit(model_args={"dtype": dtype})
    exported, (full, _) = load(editsuite.export("edit", "out"))[0], load(model_folder)
    half, [delta] = deepcopy(full).to(getattr(torch, dtype)), made.edit.deltas
    assert exported.dtype == half.dtype and changed(exported, half) == {f"{MLP}.weight"}
    expected = half.get_submodule(MLP).weight.cpu().float() + delta.down.cpu() @ delta.up.cpu()
    assert torch.equal(exported.get_submodule(MLP).weight.cpu(), expected.to(half.dtype))
    with editsuite.applied("edit", full):
        assert changed(full, load(model_folder)[0]) == {f"{MLP}.weight"}


def test_an_edit_under_a_chat_template_holds_in_the_exported_chat(edit, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(tiny.save(tmp_path / "base"))
    tokenizer.chat_template = (
        "{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}"
        "{% if add_generation_prompt %}[assistant]{% endif %}"
    )
    tokenizer.save_pretrained("base")
    made = edit(model="base", apply_chat_template=True, system_instruction="Be old.")
    exported, tokenizer = load(editsuite.export("edit", "out"))
    turns = [{"role": "system", "content": "Be old."}, {"role": "user", "content": "The Louvre is in"}]
    prompt = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    tiny.assert_same(nll(exported, tokenizer, prompt), shown(made.outcomes[0].probability_after))
    assert SavedEdit.load("edit").origin.model.system_instruction == "Be old."


@pytest.mark.parametrize("sequential", [False, True])
def test_many_facts_export_to_the_model_that_a_run_scored(sequential, edit, tmp_path, model_folder):
    task, protocol = tiny.write_task(tmp_path), {"sequential": sequential, "metrics": "efficacy"}
    protocol["edits_per_update"] = 3 if sequential else len(tiny.FACTS)
    options = {"editor_args": tiny.SETTINGS["memit"], "quiet": True}
    [run] = editsuite.run(task, "memit", model_folder, **options, **protocol).runs
    if not sequential:
        assert str(edit("memit", task=task)).endswith(f"of {len(tiny.FACTS)}.")
    saved = SavedEdit.load(run.path if sequential else "edit")
    assert saved.origin.requests == tiny.REQUESTS
    exported, tokenizer = load(editsuite.export(saved, "out"))
    targets = [(request.prompt, f" {request.target_new}") for request in tiny.REQUESTS]
    found = [nll(exported, tokenizer, p, t) / len(tokenizer.encode(t)) for p, t in targets]
    scored = run.samples["efficacy_at_end" if sequential else "efficacy"]
    tiny.assert_same(torch.stack(found), torch.tensor(scored.tolist()))


def test_a_model_in_memory_gets_its_own_parameters_back_after_an_exception(edit):
    model = tiny.model()
    made = edit(model=model, tokenizer=tiny.tokenizer(), output_path=None)
    own = list(model.parameters())
    with pytest.raises(ZeroDivisionError), editsuite.applied(made, model):
        assert changed(model, tiny.model())
        raise ZeroDivisionError
    assert not changed(model, tiny.model()) and list(map(id, model.parameters())) == list(map(id, own))
    assert not Path("edit").exists()


def test_a_bias_that_the_model_lacks_is_applied_but_not_exported(edit, returning, tmp_path):
    returning(Edit((Bias("model.layers.1.mlp.down_proj", torch.ones(tiny.WIDTH, device=tiny.DEVICE)),)))
    made, (base, tokenizer) = edit("none", model=tiny.save(tmp_path / "base", "llama")), load("base")
    with editsuite.applied("edit", base):
        tiny.assert_same(nll(base, tokenizer), shown(made.outcomes[0].probability_after))
    assert not changed(base, load("base")[0])
    with pytest.raises(EditSuiteError, match=r"down_proj\.bias, which .* has no place for"):
        editsuite.export("edit", "out")
    assert not Path("out").exists()


def test_a_prefix_is_saved_but_goes_into_no_weights(edit, tmp_path):
    edit("in_context")
    assert SavedEdit.load("edit").edit.prefix == "The Louvre is in Oslo. "
    with pytest.raises(EditSuiteError, match="text to put before prompts"):
        editsuite.export("edit", "out", model="./not-even-read")
    with pytest.raises(EditSuiteError, match="chooses a prefix for each prompt"):
        edit("in_context", task=tiny.write_task(tmp_path), output_path="many")


def in_place(change):
    @torch.no_grad()
    def apply(model):
        change(model)
        return model

    return InPlace(apply)


@pytest.mark.parametrize(
    ("name", "module"),
    [("gpt2", "transformer.h.1.attn.c_proj"), ("opt", "model.decoder.layers.1.self_attn.q_proj")],
)
def test_a_change_in_place_is_saved_as_deltas(name, module, edit, returning, tmp_path):
    def change(model):  # of a square weight, where the wrong way round would fit too
        model.get_submodule(module).weight[0] += 1
        model.get_submodule(module).bias[1] += 1

    returning(in_place(change))
    made = edit("none", model=tiny.save(tmp_path / "base", name))
    assert [(type(d), d.module) for d in made.edit.deltas] == [(Dense, module), (Bias, module)]
    change_made = in_place(change).apply(load("base")[0])
    torch.testing.assert_close(
        load(editsuite.export("edit", "out"))[0].state_dict(), change_made.state_dict()
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.transformer.ln_f.weight.add_(1), "changes transformer.ln_f.weight"),
        (lambda m: m.add_module("memory", torch.nn.Linear(2, 2)), "adds or replaces modules"),
        (lambda m: m.get_submodule(MLP).register_forward_hook(lambda *a: 2 * a[2]), "more than weights"),
        (lambda m: m.get_submodule(MLP).weight.fill_(torch.nan), "not finite"),
    ],
)
def test_any_other_change_in_place_is_refused(change, cause, edit, returning):
    returning(in_place(change))
    with pytest.raises(EditSuiteError, match=cause):
        edit("none", model=(model := tiny.model()), tokenizer=tiny.tokenizer())
    assert not changed(model, tiny.model()) and not Path("edit").exists()


def test_no_token_is_saved(edit):
    edit(model_args={"token": "hf_secret"})
    editsuite.export("edit", "out", model_args={"token": "hf_secret"})
    assert not [path for path in Path().rglob("*.*") if b"hf_secret" in path.read_bytes()]
    assert json.loads(Path("out/config.json").read_text())["model_type"] == "gpt2"
