from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads the user's cache or data folder, or writes to them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDITSUITE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("EDITSUITE_DATA_DIR", raising=False)
        yield


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDITSUITE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    import tiny  # imports torch, which most tests of tasks and analyses do without

    return tiny.save(tmp_path_factory.mktemp("models") / "tiny-gpt2")
