import json
import shutil
from copy import deepcopy
from pathlib import Path

import pandas as pd
import pytest

import editsuite
import tiny

TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}[assistant]"


def copied(results):
    """The record alone, in an empty folder."""
    Path("elsewhere").mkdir()
    shutil.copy(results.runs[0].path / "results.json", "elsewhere")
    shutil.rmtree("results")
    return "elsewhere/results.json"


@pytest.mark.parametrize(
    "options",
    [
        {"editor": "lora", "seed": 3, "metrics": "efficacy"},
        {"editor": "memit", "sequential": True, "edits_per_update": 2, "checkpoints": 1},
        {"editor": "ft", "apply_chat_template": True, "system_instruction": "The dog is old."},
    ],
)
def test_a_run_repeats_from_its_record_alone(run, cli, tmp_path, options):
    model, tokenizer = tiny.save(tmp_path / "model"), deepcopy(tiny.tokenizer())
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(model)
    first = run(model=model, limit=3, **options)
    result = cli("repeat", copied(first))
    assert result.exit_code == 0 and "The largest difference from the recorded means is" in result.stderr
    [old], [new] = first.runs, editsuite.analyze("repeated", analyzers=[], quiet=True).runs
    assert (new.path.name, new.config) == (old.path.name, old.config)
    pd.testing.assert_frame_equal(new.samples, old.samples, atol=1e-3, rtol=0)
    pd.testing.assert_frame_equal(new.checkpoints, old.checkpoints, atol=1e-3, rtol=0)


def test_what_has_changed_is_named_and_what_has_moved_can_be_given(run, tmp_path):
    record = copied(run("none", model=tiny.save(tmp_path / "model")))
    tiny.save(tmp_path / "model", seed=1)
    tiny.write_task(tmp_path, tiny.FACTS[1:])
    with pytest.raises(editsuite.EditSuiteError, match=r"since that run: the model's weights.*; the cases\."):
        editsuite.repeat(record, quiet=True)
    assert not Path("repeated").exists()
    assert len(editsuite.repeat(record, allow_changes=True, quiet=True).samples) == 6
    moved = {"model": tiny.save(tmp_path / "moved"), "task": tiny.write_task(tmp_path / "moved")}
    assert len(editsuite.repeat(record, **moved, quiet=True).samples) == 7


def test_a_run_is_not_passed_off_as_its_own_repeat(run):
    with pytest.raises(editsuite.EditSuiteError, match="holds that very run"):
        editsuite.repeat(run("none").runs[0].path, output_path="results", quiet=True)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "There is no results.json"),
        ('{"config": ', "is damaged"),
        ('{"results": {}}', "not a run's record"),
        (json.dumps({"format_version": 99}), "upgrade editsuite"),
    ],
)
def test_what_is_no_record_is_refused(content, says):
    if content:
        Path("results.json").write_text(content)
    with pytest.raises(editsuite.EditSuiteError, match=says):
        editsuite.repeat("results.json")
