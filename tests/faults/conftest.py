from functools import cache

import pytest
import yaml

import tiny
from faults.victims import Victim
from runner.conftest import faulty, in_scratch_folder, install  # noqa: F401

PROTOCOLS = {
    "single": ["--batch_size", 2],
    "batch": ["--edits_per_update", 7],
    "sampling": ["--edits_per_update", 7, "--editor_args", "mom2_dataset=model"],
    "sequential": ["--sequential", "--edits_per_update", 2, "--checkpoints", 4],
}


@pytest.fixture(autouse=True)
def cold_cache(fresh_cache):
    pass


@pytest.fixture(scope="session")
def command(tmp_path_factory, model_folder):
    """MEMIT on the tiny task. An option that is given again overrides these."""
    folder = tmp_path_factory.mktemp("inputs")
    tiny.write_corpus(folder / "text.txt")
    settings = tiny.SETTINGS["memit"] | {"v_num_grad_steps": 3, "mom2_dataset": str(folder / "text.txt")}
    (folder / "memit.yaml").write_text(yaml.safe_dump(settings))
    words = ["run", "--task", tiny.write_task(folder), "--model", model_folder, "--device", "cpu"]
    words += ["--editor", "memit", "--hparams", folder / "memit.yaml"]
    return lambda protocol, *more: [*words, *PROTOCOLS[protocol], *more]


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, command):
    """The output folder of one process that started from an empty cache, and its counts."""

    @cache
    def undisturbed(*options):
        folder = tmp_path_factory.mktemp("undisturbed")
        words = command(*options, "--output_path", folder / "results")
        return folder / "results", Victim(words, EDITSUITE_CACHE=str(folder / "cache")).succeeds().counts

    return undisturbed
