"""The bridge against the real EasyEdit, on a tiny random model and with EasyEdit's own settings files."""

import json
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkdtemp

import pytest
import torch
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

import editsuite
import tiny
from editsuite import EditSuiteError, registry
from editsuite.contracts import read_yaml
from editsuite.engine import Engine, WorkingCopy
from editsuite_plugins.editors.easyedit import why_unavailable

pytestmark = pytest.mark.skipif(bool(why_unavailable()), reason=str(why_unavailable()))

FACTS = [
    {"requested_rewrite": {"prompt": prompt, "subject": subject, "target_new": {"str": target}}}
    for prompt, subject, target in [
        ("{} is located in", "The Eiffel Tower", "Rome"),
        ("The mother tongue of {} is", "Marie Curie", "Old Norse"),
    ]
]
# On this random model, a value at the prompt's last token moves the target far more than an earlier one.
LAST = [{"requested_rewrite": f["requested_rewrite"] | {"prompt": "Everyone visits {}"}} for f in FACTS]
SEARCH = {"v_num_grad_steps": 4, "v_loss_layer": 2, "mom2_adjustment": True, "mom2_dataset": "model"}
TEMPLATES = {"context_templates": ["{}", "It rained. {}", "So it was said. {}"]}
SAMPLED = {"context_templates": None, "context_template_length_params": [[4, 5]]}
TINY = {
    "ROME": {"layers": [1], **SEARCH, **TEMPLATES},
    "MEMIT": {"layers": [0, 1], "mom2_update_weight": 20, **SEARCH, **TEMPLATES},
    "R-ROME": {"layers": [1], **SEARCH, **TEMPLATES},
    "AlphaEdit": {
        "layers": [0, 1],
        "nullspace_threshold": 0.3,
        "L2": 1,
        "clamp_norm_factor": 4,
        **SEARCH,
        **TEMPLATES,
    },
    "FT": {"layers": [1], "num_steps": 4, "batch_size": 1, "lr": 5e-3, "norm_constraint": 0.01},
    "LoRA": {"lora_type": "lora", "num_steps": 4},
    "GRACE": {"inner_params": ["transformer.h[1].mlp.c_fc.weight"], "n_iter": 4},
    "WISE": {"inner_params": ["transformer.h[1].mlp.c_fc.weight"], "n_iter": 2, "act_ratio": 0.1},
    "EMMET": {"layers": [1], "mom2_update_weight": 20, **SEARCH, **TEMPLATES},
}


def package() -> Path:
    return Path(find_spec("easyeditor").origin).parent


def settings(method, **changes):
    return read_yaml(package().parent / "hparams" / method / "gpt2-xl.yaml") | TINY[method] | changes


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained("openai-community/gpt2")


def tiny_model(seed=0):
    torch.manual_seed(seed)
    return GPT2LMHeadModel(GPT2Config(n_layer=3, n_embd=16, n_head=2, initializer_range=0.2)).eval()


@pytest.fixture
def run(tokenizer, tmp_path):
    def run(editor, hparams, facts=FACTS, model=None, **options):
        folder = Path(mkdtemp(dir=tmp_path))
        (folder / "facts.json").write_text(json.dumps(facts))
        results = editsuite.run(
            folder / "facts.json",
            editor,
            model or tiny_model(),
            tokenizer=tokenizer,
            hparams=hparams,
            output_path=folder,
            quiet=True,
            **options,
        )
        assert not results.failed, results.samples["error"].tolist()
        return results

    return run


def gains(results):
    return (results.samples["perplexingness"] - results.samples["efficacy"]).tolist()


def our(method):
    return method.lower().replace("-", "_")


@pytest.mark.parametrize(
    ("method", "size"),
    [
        ("MEMIT", 2),
        ("FT", 1),
        *((method, size) for method in ("ROME", "R-ROME", "AlphaEdit") for size in (1, 2)),
    ],
)
def test_agrees_with_our_editor(run, method, size):
    facts = LAST if method in ("MEMIT", "AlphaEdit") else FACTS
    ours = run(our(method), settings(method), facts, edits_per_update=size)
    theirs = run(f"easyeditor:{method}", settings(method), facts, edits_per_update=size)
    assert min(map(abs, gains(ours))) > 0.01
    assert gains(theirs) == pytest.approx(gains(ours), abs=1e-3)


@pytest.mark.parametrize("method", ["R-ROME", "MEMIT", "AlphaEdit"])
def test_a_sequence_agrees_with_our_editor(run, method):
    # Twice the same subject, so that AlphaEdit's earlier keys hold back the second update.
    facts = [{"requested_rewrite": fact["requested_rewrite"] | {"subject": "Paris"}} for fact in LAST]
    ours, theirs = (
        run(editor, settings(method), facts, sequential=True)
        .samples[["efficacy", "efficacy_at_end"]]
        .to_numpy()
        for editor in (our(method), f"easyeditor:{method}")
    )
    assert abs(ours[0, 0] - ours[0, 1]) > 0.01
    assert theirs == pytest.approx(ours, abs=1e-3)


@pytest.mark.parametrize(
    ("method", "memory", "expected"),
    [
        ("GRACE", lambda model: len(model.model.transformer.h[1].mlp.c_fc.keys), [1, 2, 1, 1]),
        ("WISE", lambda model: model.get_adapter_layer().editing_total_cnt, [1, 2, 1, 1]),
        ("LoRA", lambda model: type(model).__name__.startswith("Peft"), [True, False, True, True]),
    ],
)
def test_a_method_remembers_within_a_sequence_only(tokenizer, method, memory, expected):
    """EasyEdit wraps a model for LoRA only where it finds no adapter to go on training."""
    kind, engine = (
        registry.find("editor", "easyeditor").load().variant(method),
        Engine(tiny_model(), tokenizer),
    )
    editor = kind(engine, kind.hparams_type(**settings(method)))
    editor.prepare()
    groups, found = tiny.groups(1, tiny.REQUESTS[:2]), []
    for sequence in (groups, groups[1:]):
        edited, state = WorkingCopy(engine), {}
        for group in sequence:
            edit, state = editor.edit_next(group, state)
            edited.apply(edit)
            found.append(memory(edited.changed_in_place))
    edited = WorkingCopy(engine)
    edited.apply(*editor.edit(groups[:1]))
    assert [*found, memory(edited.changed_in_place)] == expected


def test_alphaedit_neither_reads_nor_writes_a_projection_file(run, tmp_path, monkeypatch):
    (folder := tmp_path / "working").mkdir()
    monkeypatch.chdir(folder)
    run("easyeditor:AlphaEdit", settings("AlphaEdit"), FACTS[:1])
    assert not list(folder.iterdir())
    torch.save(torch.zeros(2, 64, 64), "null_space_project.pt")  # would allow no edit at all
    assert gains(run("easyeditor:AlphaEdit", settings("AlphaEdit"), LAST[:1]))[0] > 0.01


@pytest.mark.parametrize("method", ["R-ROME", "AlphaEdit"])
def test_our_editor_takes_each_of_easyedits_files(method):
    schema = registry.find("editor", our(method)).load().hparams_type
    files = list((package().parent / "hparams" / method).glob("*.yaml"))
    assert files
    for values in map(read_yaml, files):
        hparams = schema(**{key: value for key, value in values.items() if key not in schema.unused})
        assert hparams.layers == values["layers"]


@pytest.mark.parametrize(
    ("method", "changes"),
    [("ROME", SAMPLED), ("LoRA", {}), ("GRACE", {}), ("WISE", {}), ("EMMET", {})],
)
def test_edits_and_leaves_no_trace(run, tokenizer, capsys, method, changes):
    model, hparams = tiny_model(), settings(method, **changes)
    both = run(f"easyeditor:{method}", hparams, model=model)
    alone = run(f"easyeditor:{method}", hparams, FACTS[1:], model)

    assert min(map(abs, gains(both))) > 1e-3
    assert gains(alone) == pytest.approx(gains(both)[1:], abs=1e-5)
    torch.testing.assert_close(model.state_dict(), tiny_model().state_dict(), rtol=0, atol=0)
    assert (tokenizer.pad_token, tokenizer.padding_side) == (None, "right")
    assert "easyeditor" not in sys.modules
    assert capsys.readouterr().out == ""


def test_two_models_of_one_name_share_no_covariance(run):
    run("easyeditor:ROME", settings("ROME"), FACTS[:1])
    theirs, ours = (run(e, settings("ROME"), FACTS[:1], tiny_model(1)) for e in ("easyeditor:ROME", "rome"))
    assert gains(theirs) == pytest.approx(gains(ours), abs=1e-3)
    assert theirs.runs[0].record.prepared["covariance"]["computed_by"] == "editsuite"


def test_changed_source_is_another_run(run, tmp_path, monkeypatch):
    hparams, copy = settings("FT"), tmp_path / "copy" / "easyeditor"
    shutil.copytree(package(), copy)
    monkeypatch.syspath_prepend(copy.parent)
    before = run("easyeditor:FT", hparams, FACTS[:1]).runs[0].config.editor.inputs
    (copy / "util" / "globals.py").write_text("")
    assert run("easyeditor:FT", hparams, FACTS[:1]).runs[0].config.editor.inputs != before


@pytest.mark.parametrize(
    ("editor", "method", "changes", "message"),
    [
        ("easyeditor", "ROME", {}, "name a method, as in easyeditor:ROME. There are ROME, MEMIT"),
        ("easyeditor:rome", "ROME", {}, "Did you mean 'ROME'"),
        ("easyeditor:ROME", "ROME", {"v_lrr": 1}, "Did you mean 'v_lr'"),
        ("easyeditor:ROME", "MEMIT", {}, "these settings are for MEMIT"),
        ("easyeditor:ROME", "ROME", {"layers": [17]}, "there is no layer 17"),
        ("easyeditor:ROME", "ROME", {"mom2_dataset": "absent.txt"}, "there is no file 'absent.txt'"),
        ("easyeditor:ROME", "ROME", {"context_templates": ["{}", "{x} {}"]}, "no other brace"),
        ("easyeditor:FT", "FT", TEMPLATES, "this method takes none"),
        ("easyeditor:FT", None, {}, "--hparams takes one of EasyEdit's files"),
    ],
)
def test_bad_settings_give_one_line(run, editor, method, changes, message):
    with pytest.raises(EditSuiteError, match=message) as caught:
        run(editor, method and settings(method, **changes))
    assert "\n" not in str(caught.value)
