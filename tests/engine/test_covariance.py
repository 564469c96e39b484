import numpy as np
import pytest
import torch

import tiny
from editsuite import EditSuiteError
from editsuite.engine import CovarianceHparams, covariances
from naive import Stock

pytestmark = pytest.mark.usefixtures("fresh_cache")


@pytest.fixture
def corpus(tmp_path):
    return str(tmp_path / "corpus.txt"), tiny.write_corpus(tmp_path / "corpus.txt")


def compute(engine, source="model", layers=(2,), **limits):
    corpus = CovarianceHparams(mom2_dataset=str(source), **limits).corpus(engine.architecture)
    return covariances(engine, layers, corpus)


def inverse(covariance):
    return covariance.solve(torch.eye(tiny.MLP_WIDTH, device=tiny.DEVICE)).cpu()


def assert_moment(covariance, expected):
    tiny.assert_same(inverse(covariance).inverse(), expected, 1e-5 * expected.max().item())


def assert_from(covariance, engine, rows, layer=2):
    assert covariance.tokens == sum(map(len, rows))
    assert_moment(covariance, Stock(engine).moment(layer, rows))


@pytest.mark.parametrize("name", ["gpt2", "llama", "gemma2"])
def test_it_is_the_second_moment_over_every_token_of_a_file(name, corpus):
    engine, (path, texts) = tiny.new_engine(name), corpus
    engine.budget.share = 1e-3
    for layer, found in compute(engine, path, [0, 3]).items():
        assert_from(found, engine, engine.tokenizer.stock(texts)["input_ids"], layer)


def test_limits_and_a_document_longer_than_the_model_reads(tmp_path, corpus):
    engine, (path, texts) = tiny.engine(), corpus
    assert_from(
        compute(engine, path, mom2_n_samples=20)[2], engine, tiny.tokenizer()(texts[:20])["input_ids"]
    )
    (tmp_path / "long.txt").write_text(" ".join(texts))
    ids = tiny.tokenizer()(" ".join(texts))["input_ids"][:250]
    rows = [ids[start : start + tiny.POSITIONS] for start in range(0, 250, tiny.POSITIONS)]
    assert_from(compute(engine, tmp_path / "long.txt", mom2_n_tokens=250)[2], engine, rows)


def test_by_default_it_is_taken_over_the_models_own_text():
    engine = tiny.engine()
    found = compute(engine)[2]
    rows = [list(row) for row in CovarianceHparams().corpus(engine.architecture).rows(engine)]
    assert found.tokens >= 10 * tiny.MLP_WIDTH
    assert len(set(map(tuple, rows))) == len(rows)
    # They start as prompts do. With the start token left in, C would never see a first word's huge key.
    assert len({row[0] for row in rows}) > 1
    assert_from(found, engine, rows)


def test_the_cache_is_used_and_keyed_by_weights_and_text(corpus, tmp_path, monkeypatch):
    path, texts = corpus
    rows, first = tiny.tokenizer()(texts)["input_ids"], compute(tiny.engine(), path)[2]
    same = tiny.new_engine()
    monkeypatch.setattr(same.network, "run", None)
    assert torch.equal(inverse(compute(same, path)[2]), inverse(first))

    other = tiny.new_engine(seed=1)
    assert_from(compute(other, path)[2], other, rows)
    tiny.write_corpus(tmp_path / "corpus.txt", lines=30)
    assert_from(compute(other, path)[2], other, rows[:30])


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-400] + bytes(400)], ids=range(3)
)
def test_a_damaged_cache_file_is_rebuilt(damage, fresh_cache):
    expected = inverse(compute(tiny.engine())[2])
    files = {path: path.read_bytes() for path in fresh_cache.rglob("*.safetensors")}
    assert files
    for path, content in files.items():
        path.write_bytes(damage(content))
    torch.testing.assert_close(inverse(compute(tiny.engine())[2]), expected)
    assert {path: path.read_bytes() for path in files} == files


@pytest.mark.parametrize(
    "text", ["", "The Louvre is in Paris.\n", "The Louvre is in Paris.\n" * 200], ids=len
)
def test_too_little_text_is_refused_and_not_cached(text, tmp_path, fresh_cache):
    (tmp_path / "short.txt").write_text(text)
    with pytest.raises(EditSuiteError, match="singular"):
        compute(tiny.engine(), tmp_path / "short.txt")
    assert not list(fresh_cache.rglob("*.safetensors"))


def test_official_statistics_are_matched_by_module(tmp_path):
    keys = np.random.default_rng(0).normal(size=(2, 500, tiny.MLP_WIDTH)).astype("float32")
    for layer, k in enumerate(keys):
        name = f"transformer.h.{layer}.mlp.c_proj_float32_mom2_100000.npz"
        np.savez(tmp_path / name, **{"mom2.mom2": k.T @ k, "mom2.count": 500})
    for layer, found in compute(tiny.engine(), tmp_path, [0, 1]).items():
        assert_moment(found, torch.tensor(keys[layer].T @ keys[layer] / 500))
    with pytest.raises(EditSuiteError, match=r"transformer\.h\.2\.mlp"):
        compute(tiny.engine(), tmp_path / name)
    np.savez(tmp_path / "other.npz", **{"mom2.mom2": np.eye(5), "mom2.count": 500})
    with pytest.raises(EditSuiteError, match="another model"):
        compute(tiny.engine(), tmp_path / "other.npz")


def test_a_hub_dataset_is_streamed(corpus, monkeypatch):
    calls, texts = [], corpus[1]

    def load_dataset(*names, **options):
        calls.append((*names, options["streaming"]))
        yield from ({"text": text} for text in ["", *texts[:20]])
        pytest.fail("read beyond the limit")

    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    found = compute(tiny.engine(), "someone/texts:en", mom2_n_samples=20)[2]
    assert_from(found, tiny.engine(), tiny.tokenizer()(texts[:20])["input_ids"])
    assert calls == [("someone/texts", "en", True)]


def test_no_source_stands_in_for_one_that_is_missing(monkeypatch):
    def load_dataset(*names, **options):
        raise ConnectionError("no network")

    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    compute(tiny.engine())
    with pytest.raises(EditSuiteError, match="no network"):
        compute(tiny.engine(), "wikipedia")
    with pytest.raises(EditSuiteError, match="there is no file"):
        compute(tiny.engine(), "texts/missing.txt")
