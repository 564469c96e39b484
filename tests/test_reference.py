"""Real models against EasyEdit's own results and the paper's."""

import json
from pathlib import Path

import pytest
import yaml
from scipy import stats

import editsuite

SHARED = Path(__file__).resolve().parents[2] / "shared"
REFERENCE, DATA = SHARED / "reference", SHARED / "data"

pytestmark = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the third-party results and data in ../shared"
)


@pytest.mark.parametrize("name", sorted(path.stem for path in REFERENCE.glob("*_*.json")) or ["none found"])
def test_easyedit_is_matched(name, tmp_path):
    reference = json.loads((REFERENCE / f"{name}.json").read_text("utf-8"))
    hparams = reference["hparams"]
    if reference["editor"] in ("rome", "memit"):
        hparams["mom2_dataset"] = str(REFERENCE / "corpus.txt")
    (tmp_path / "hparams.yaml").write_text(yaml.safe_dump(hparams))

    results = editsuite.run(
        REFERENCE / "cases.json",
        reference["editor"],
        reference["model"],
        hparams=tmp_path / "hparams.yaml",
        edits_per_update=reference["edits_per_update"],
        output_path=tmp_path,
        quiet=True,
    )

    found, rows = results.samples, reference["rows"]
    assert results.failed == 0
    assert list(found["case_id"]) == [row["case_id"] for row in rows]
    for column in ("perplexingness", "true_nll_before"):
        assert list(found[column]) == pytest.approx([row[column] for row in rows], abs=1e-3), column
    for column in ("efficacy", "true_nll_after"):
        assert list(found[column]) == pytest.approx([row[column] for row in rows], abs=0.02, rel=0.02), column


@pytest.mark.soak
@pytest.mark.parametrize("editor", ["ft", "lora", "rome", "memit"])
def test_the_defaults_edit_gpt2(editor, tmp_path):
    task = DATA / "counterfact_complete.json"
    results = editsuite.run(
        task, editor, metrics="efficacy_score", limit=100, output_path=tmp_path, quiet=True
    )
    assert (len(results.samples), results.failed) == (100, 0)
    assert results.samples["efficacy_score"].sum() >= 95


@pytest.mark.soak
def test_table_2_of_the_paper(tmp_path):
    model = "openai-community/gpt2-large"
    results = editsuite.run(
        "hierarchydata_paper", "none", model, data_dir=DATA, output_path=tmp_path, quiet=True
    )
    assert (len(results.samples), results.failed) == (198, 0)
    levels = results.samples.groupby("level")["perplexingness"]
    specific, abstract = levels.get_group("specific"), levels.get_group("abstract")
    assert (specific.mean(), abstract.mean()) == pytest.approx((5.137, 5.848), abs=1e-3)
    assert stats.ttest_ind(specific, abstract, alternative="less").pvalue == pytest.approx(0.00728, abs=5e-6)
