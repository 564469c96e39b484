import json
import subprocess
import sys
from pathlib import Path

import pytest

import tiny
from editsuite.engine import ModelSource


@pytest.fixture
def refusal(cli_run, monkeypatch):
    """What a run says when it is refused before it loads weights or writes anything."""
    monkeypatch.setattr(ModelSource, "load", lambda *_: pytest.fail("the weights were loaded"))

    def refusal(options):
        result = cli_run(*options.split())
        assert result.exit_code == 1 and result.stderr.startswith("Error: ")
        assert not Path("results").exists()
        return result.stderr

    return refusal


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--task hierarchydta", "Did you mean 'hierarchydata'?"),
        ("--task missing.json", "no task or file 'missing.json'"),
        ("--editor memmit", "Did you mean 'memit'?"),
        ("--editor rome:fast", "no variants"),
        ("--metrics eficacy", "Did you mean 'efficacy'?"),
        ("--model ./missing", "no folder ./missing"),
        ("--model .", "Cannot load the model '.'"),
        ("--model_args dtpye=float16", "Did you mean 'dtype'?"),
        ("--model_args dtype=int3", "Unknown dtype"),
        ("--device abacus", "'abacus' cannot be used"),
        ("--editor rome --editor_args clamp_nrom_factor=1", "Did you mean 'clamp_norm_factor'?"),
        ("--editor rome --editor-args layers=47", "no layer 47; the model has 0 to 3"),
        ("--editor rome --editor_args v_lr=fast", "v_lr='fast'"),
        ("--editor rome --editor_args v_lr", "takes key=value"),
        ("--editor rome --editor_args v_lr=1 --editor_args v_lr=2", "gives v_lr twice"),
        ("--editor rome --editor_args v_loss_layer=2", "has no effect"),
        ("--editor rome --editor_args mom2_dataset=missing.txt", "no file 'missing.txt'"),
        ("--editor rome --editor_args mom2_n_tokens=5", "singular"),
        ("--editor rome --editor_args mom2_dataset=.", "0 files named transformer.h.0.mlp.c_proj*.npz"),
        ("--editor ft --editor_args norm_constraint=true", "norm_constraint=True"),
        ("--editor lora --editor_args target_modules=c_atn", "Did you mean 'c_attn'?"),
        ("--editor memit --sweep layers=1,9", "no layer 9"),
        ("--editor memit --hparams paper", "The paper has no settings"),
        ("--editor memit --hparams missing.yaml", "no file 'missing.yaml'"),
        ("--limit 0", "--limit"),
        ("--seed one", "--seed"),
        ("--batch_size 0", "--batch_size"),
        ("--edits_per_update 0", "--edits_per_update"),
        ("--data_dir missing", "--data_dir"),
        ("--output_path facts.yaml", "--output_path"),
    ],
)
def test_a_wrong_option_gets_one_line(refusal, options, says):
    [line] = refusal(options).splitlines()
    assert says in line


def test_repeated_settings_add_up(cli_run):
    options = "--editor_args num_steps=2 --editor_args lr=0.25 --sweep layers=0,1 --sweep weight_decay=0,1"
    cli_run("--editor", "ft", "--limit", 1, *options.split())
    runs = [json.loads(path.read_text()) for path in Path("results").rglob("results.json")]
    settings = [run["config"]["editor"]["hparams"] for run in runs]
    assert [(each["num_steps"], each["lr"]) for each in settings] == [(2, 0.25)] * 4


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("layers: [1", "Cannot read"),
        ("- layers", "key: value"),
        ("v_rl: 1", "'v_lr'?"),
        ("rewrite_module_tmp: model.layers.{}.mlp.down_proj", "another model"),
    ],
)
def test_a_wrong_settings_file_gets_one_line(refusal, text, says):
    Path("settings.yaml").write_text(text)
    [line] = refusal("--editor rome --hparams settings.yaml").splitlines()
    assert says in line


@pytest.mark.parametrize(
    ("fact", "says"),
    [
        (("It is in", None, "Oslo", "Paris"), "no subject"),
        (("It is in", "Rome", "Oslo", "Paris"), "'Rome' is not in the prompt"),
        (("{} is in", "It", " ", "Paris"), "empty"),
        (("{} is in", "It", "Oslo " * 300, "Paris"), f"reads {tiny.POSITIONS} at most"),
    ],
)
def test_every_bad_record_is_named_with_its_line(refusal, tmp_path, fact, says):
    tiny.write_task(tmp_path, [tiny.FACTS[0], fact, tiny.FACTS[1], fact])
    message = refusal("--editor rome")
    assert "line 2" in message and "line 4" in message and says in message


def test_fine_tuning_needs_no_subject(cli_run, tmp_path):
    tiny.write_task(tmp_path, [("It is in", None, "Oslo", None)])
    result = cli_run("--editor", "ft,lora", "--editor_args", "num_steps=1")
    assert result.exit_code == 0 and "efficacy" in result.output


@pytest.mark.parametrize(
    "command", ["--help", "run --help", "list-plugins", "list-plugins --json", "list-tasks"]
)
def test_listing_imports_no_torch(command):
    words = [sys.executable, "-X", "importtime", "-m", "editsuite", *command.split()]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout and "click" in imported
    assert not imported & {"torch", "transformers", "pandas"}


def test_broken_plugins_and_a_clash_are_listed_and_stop_nothing(cli, cli_run, install):
    hook = "@hookimpl\ndef editsuite_{}():\n    return [Plugin({!r}, '', 'no_such_module:Thing')]"
    install("raising", "raise ImportError('needs a GPU')")
    install("misspelt", hook.format("editor", "other"))
    install("clashing", hook.format("editors", "rome"))
    install("lazy", hook.format("editors", "late"))

    errors = {entry["name"]: entry["error"] for entry in json.loads(cli("list-plugins", "--json").stdout)}
    assert errors["raising"] == "ImportError: needs a GPU"
    assert "editsuite_editor" in errors["misspelt"]
    assert "clashing" in errors["rome"] and "editsuite" in errors["rome"]
    assert errors["memit"] is None
    assert "needs a GPU" in cli("list-plugins").stdout

    assert cli_run().exit_code == 0
    for editor, says in [("rome", "both define this name"), ("late", "No module named 'no_such_module'")]:
        result = cli_run("--editor", editor)
        assert result.exit_code == 1 and says in result.stderr
