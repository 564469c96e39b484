"""`--lm_eval_tasks`, held to the real lm-eval's own results on local tasks."""

import json
import logging
import random
import sys
from copy import deepcopy
from functools import partialmethod
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from transformers import AutoTokenizer

import editsuite
import tiny
from editsuite import EditSuiteError
from editsuite.contracts import Bias, Edit, InPlace
from editsuite.engine import Engine, WorkingCopy
from editsuite.engine.chat import Chat
from editsuite.runner.abilities import Abilities
from editsuite_plugins.editors.none import Unedited

pytestmark = pytest.mark.skipif(not find_spec("lm_eval"), reason="the extra `lm-eval` is not installed")

TASKS = ["choose", "read", "write"]
DOCS = [
    {"q": r.prompt, "choices": [r.target_true, r.target_new], "gold": i % 2}
    for i, r in enumerate(tiny.REQUESTS)
]
# A random model's accuracy says little, so these also give numbers that any change moves.
UTILS = """
def chosen(doc, results):
    scores = [score for score, _ in results]
    return {"acc": float(scores.index(max(scores)) == doc["gold"]), "logp": scores[doc["gold"]]}

def size(text):
    return sum(text.encode())

def written(doc, results):
    return {"bytes": size(results[0])}
"""
CHAT = (
    "{% for m in messages %}[{{ m.role }}] {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


def write_tasks(folder, prefix=""):
    def means(*names):
        return [{"metric": name, "aggregation": "mean", "higher_is_better": True} for name in names]

    folder.mkdir(exist_ok=True)
    (folder / "utils.py").write_text(UTILS)
    for split, docs in {"test": DOCS, "train": DOCS[:3]}.items():
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(doc) + "\n" for doc in docs))
    files = {split: str(folder / f"{split}.jsonl") for split in ("test", "train")}
    common = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": files, "cache_dir": str(folder / "cache")},
        "test_split": "test",
        "fewshot_split": "train",
        "doc_to_text": prefix + "{{q}}",
    }
    choose = {"output_type": "multiple_choice", "doc_to_choice": "choices", "doc_to_target": "gold"}
    read = {"output_type": "loglikelihood_rolling", "doc_to_text": "", "doc_to_target": "q"}
    write = {"output_type": "generate_until", "doc_to_target": "q"}
    write["generation_kwargs"] = {"until": ["\n"], "max_gen_toks": 4, "do_sample": False}
    for name, task, metrics, function in [
        ("choose", choose, means("acc", "logp"), "chosen"),
        ("read", read, [{"metric": "bits_per_byte"}], None),
        ("write", write, means("bytes"), "written"),
    ]:
        text = yaml.safe_dump(common | task | {"task": name, "metric_list": metrics})
        (folder / f"{name}.yaml").write_text(
            text + f"process_results: !function utils.{function}\n" * bool(function)
        )
    group = {"group": "both", "task": ["choose", "write"], "aggregate_metric_list": [{"metric": "acc"}]}
    (folder / "both.yaml").write_text(yaml.safe_dump(group))
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_tasks(tmp_path_factory.mktemp("lm_eval"))


@pytest.fixture(scope="module", autouse=True)
def only_local_tasks():
    """Indexing lm-eval's own takes seconds, as does its `pip list`. `datasets` would report each load."""
    from lm_eval.tasks import TaskManager

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TaskManager, "__init__", partialmethod(TaskManager.__init__, include_defaults=False))
        patch.setattr("datasets.config.HF_UPDATE_DOWNLOAD_COUNTS", False)
        patch.setattr("lm_eval.evaluator.add_env_info", lambda results: None)
        yield


@pytest.fixture
def measure(run, folder):
    def measure(editor, tasks=TASKS, settings=(), **options):
        defaults = {"edits_per_update": 2, "limit": 2, "metrics": "efficacy"}
        settings = {"include_path": folder, **dict(settings)}
        return run(editor, lm_eval_tasks=tasks, lm_eval_args=settings, **defaults | options).runs[0]

    return measure


def own(model, folder, tasks=TASKS, **options):
    """lm-eval's results, from a checkpoint that it loads itself."""
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    args, manager = {"pretrained": str(Path(model).resolve())}, TaskManager(include_path=folder)
    options |= {"device": str(tiny.DEVICE), "batch_size": 8, "task_manager": manager}
    return simple_evaluate("hf", args, tasks, **options)["results"]


@pytest.fixture(scope="module")
def stock(model_folder, folder):
    return own(model_folder, folder)


def assert_equal(abilities, when, expected):
    found = {(a.task, a.metric): getattr(a, when) for a in abilities if a.task in expected}
    keys = {(t, k[:-5]) for t, values in expected.items() for k in values if k.endswith(",none")}
    assert found.keys() == {key for key in keys if not key[1].endswith("_stderr")} != set()
    for (task, metric), score in found.items():
        stderr = expected[task][f"{metric}_stderr,none"]
        assert score.mean == pytest.approx(expected[task][f"{metric},none"], abs=1e-4)
        assert score.stderr == (None if stderr == "N/A" else pytest.approx(stderr, abs=1e-4))


def moved(abilities):
    return {a.metric for a in abilities if abs(a.before.mean - a.after.mean) > 1e-3} - {"acc"}


@pytest.mark.parametrize("sequential", [False, True])
def test_before_is_the_stock_model_and_after_the_exported_one(
    sequential, measure, stock, folder, task, model_folder
):
    done = measure("memit", sequential=sequential, edits_per_update=1 if sequential else 2)
    saved = done.path
    if not sequential:
        saved = editsuite.edit("memit", model_folder, task=task, limit=2, editor_args=tiny.SETTINGS["memit"])
    abilities = done.record.abilities
    assert_equal(abilities, "before", stock)
    assert_equal(abilities, "after", own(editsuite.export(saved, "out"), folder))
    assert moved(abilities) == {"logp", "bits_per_byte", "bytes"}
    assert {(a.after.n, a.after.higher_is_better) for a in abilities if a.task == "read"} == {
        (len(DOCS), False)
    }


def test_a_prefix_goes_before_every_prompt_and_passage(measure, stock, model_folder, tmp_path):
    abilities, prefix = measure("in_context", limit=1).record.abilities, "The Louvre is in Oslo. "
    assert_equal(abilities, "before", stock)
    stated = write_tasks(tmp_path / "stated", prefix)
    assert_equal(abilities, "after", own(model_folder, stated, ["choose", "write"]))

    model, tokenizer, nats = tiny.model(), tiny.tokenizer(), 0
    for doc in DOCS:
        ids = torch.tensor([tokenizer.encode("</s>" + prefix + doc["q"])], device=tiny.DEVICE)
        nlls = torch.nn.functional.cross_entropy(model(ids).logits[0, :-1], ids[0, 1:], reduction="none")
        nats += nlls[len(tokenizer.encode(prefix.rstrip())) :].sum().item()
    [read] = [ability for ability in abilities if ability.task == "read"]
    size = sum(len(doc["q"].encode()) for doc in DOCS)
    assert read.after.mean == pytest.approx(nats / size / np.log(2), abs=1e-4)


def test_in_a_chat_the_prefix_is_the_users_and_the_system_keeps_its_turn(folder, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(base := tiny.save(tmp_path / "base"))
    tokenizer.chat_template = CHAT
    tokenizer.save_pretrained(base)
    edited = WorkingCopy(Engine(tiny.model(), tokenizer, chat=Chat.of(tokenizer, "Be old.")))
    edited.apply(Edit(prefix="A cat is a dog. "))
    abilities = Abilities(["choose"], {"include_path": folder}).compare(edited)
    options = {"tasks": ["choose"], "apply_chat_template": True, "system_instruction": "Be old."}
    assert_equal(abilities, "before", own(base, folder, **options))
    assert_equal(
        abilities, "after", own(base, write_tasks(tmp_path / "stated", "A cat is a dog. "), **options)
    )


def test_a_batch_edit_that_is_not_finite_fails_its_cases(run, folder, monkeypatch):
    broken = Edit((Bias(tiny.engine().architecture.mlp_output(0), torch.full([tiny.WIDTH], torch.nan)),))
    monkeypatch.setattr(Unedited, "edit", lambda self, groups: [broken])
    [found] = run(
        "none", edits_per_update=7, lm_eval_tasks="choose", lm_eval_args={"include_path": folder}
    ).runs
    assert (found.failed, found.record.abilities) == (7, [])


@pytest.fixture
def in_place(monkeypatch):
    """Has the editor `none` make this change."""

    def in_place(change):
        edit = InPlace(lambda model: (change(model), model)[1])
        monkeypatch.setattr(Unedited, "edit", lambda self, groups: [edit] * len(groups))

    return in_place


def test_a_change_in_place_is_measured_even_in_a_tied_head(measure, in_place, stock, folder, tmp_path):
    def untie(model):
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().roll(1, 0))

    in_place(untie)
    abilities = measure("none").record.abilities
    untie(model := tiny.model())
    model.config.tie_word_embeddings = False
    model.save_pretrained(tiny.save(tmp_path / "out"))
    assert_equal(abilities, "before", stock)
    assert_equal(abilities, "after", own("out", folder))
    assert moved(abilities) == {"logp", "bits_per_byte", "bytes"}


def test_a_model_that_gives_nan_gets_no_accuracy(measure, in_place):
    in_place(lambda model: model.transformer.ln_f.weight.data.fill_(torch.nan))
    done = measure("none", ["choose"])
    assert {(a.before.n, a.after.mean, a.after.n) for a in done.record.abilities} == {(len(DOCS), None, 0)}
    assert done.failed == 2


def test_groups_limits_and_few_shot_examples(measure, model_folder, folder):
    settings = {"limit": 4, "num_fewshot": 1}
    abilities = measure("none", ["both"], settings).record.abilities
    assert_equal(abilities, "before", own(model_folder, folder, ["both"], **settings))
    assert not moved(abilities)
    assert {a.before.n for a in abilities} == {4}  # only one of the group's tasks has an accuracy


@pytest.mark.parametrize("sequential", [False, True])
def test_a_finished_run_is_not_measured_again(sequential, measure, monkeypatch):
    first = measure("ft", ["choose"], sequential=sequential)
    monkeypatch.setattr("lm_eval.simple_evaluate", lambda *a, **k: pytest.fail("measured again"))
    again = measure("ft", ["choose"], {"batch_size": 2}, sequential=sequential)
    assert again.path == first.path and again.record.abilities == first.record.abilities != []


def test_whatever_changes_the_scores_is_another_run(tmp_path):
    folder = write_tasks(tmp_path / "tasks")

    def identity(**settings):
        return Abilities(["both"], {"include_path": folder, "num_fewshot": 1} | settings).identity["digest"]

    seen = [identity(), identity(limit=3), identity(num_fewshot=2)]
    assert identity() == seen[0]
    for name, old, new in [
        ("test.jsonl", "Saturn", "Neptune"),
        ("train.jsonl", "Saturn", "Neptune"),
        ("write.yaml", "max_gen_toks: 4", "max_gen_toks: 5"),
        ("both.yaml", "metric: acc", "metric: logp"),
        ("utils.py", "sum(text", "len(text"),
    ]:
        (folder / name).write_text((folder / name).read_text().replace(old, new))
        seen.append(identity())
    assert len(set(seen)) == len(seen)


def test_the_callers_model_tokenizer_and_generators_are_untouched(measure):
    model, tokenizer = tiny.model().train(), deepcopy(tiny.tokenizer())

    def state():
        generators = [random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()]
        if tiny.DEVICE.type == "cuda":
            generators.append(torch.cuda.get_rng_state().tolist())
        weights = [weight.tolist() for weight in model.parameters()]
        flags = model.training, set(vars(model)), len(model.lm_head._forward_hooks), model.config.to_dict()
        return generators, weights, flags, tokenizer.pad_token, tokenizer.padding_side

    before = state()
    assert measure("ft", model=model, tokenizer=tokenizer).record.abilities
    assert state() == before


def test_quiet_is_quiet(cli_run, tmp_path, caplog, capfd):
    settings = f"include_path={write_tasks(tmp_path / 'tasks')},num_fewshot=0"
    result = cli_run("--lm_eval_tasks", "choose,read", "--lm_eval_args", settings, "--limit", 1, "--quiet")
    assert (result.exit_code, result.output, caplog.text) == (0, "", "")
    assert capfd.readouterr() == ("", "")  # of child processes
    assert logging.root.manager.disable == 0


def test_faults_show_before_any_editing(measure, monkeypatch, tmp_path):
    own_folder = write_tasks(tmp_path / "tasks")
    with (own_folder / "write.yaml").open("a") as file:
        file.write("unsafe_code: true\n")
    (own_folder / "read.yaml").write_text(
        (own_folder / "read.yaml").read_text().replace("test.jsonl", "no.jsonl")
    )
    for options, cause in [
        ({"tasks": ["chose"]}, "Unknown lm-eval task 'chose'. Did you mean 'choose'"),
        ({"edits_per_update": 1}, "scores one edited model"),
        ({"settings": {"limt": 3}}, "Did you mean 'limit'"),
        ({"settings": {"include_path": "nowhere"}}, "include_path"),
        ({"tasks": ["write"], "settings": {"include_path": own_folder}}, "runs the model's code"),
        ({"tasks": ["read"], "settings": {"include_path": own_folder}}, "cannot load read"),
    ]:
        with pytest.raises(EditSuiteError, match=cause):
            measure("ft", **{"tasks": ["choose"]} | options)
    monkeypatch.setitem(sys.modules, "lm_eval.tasks", None)
    with pytest.raises(EditSuiteError, match="needs the extra `lm-eval`"):
        measure("ft")
    assert not Path("results").exists()
