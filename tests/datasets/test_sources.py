"""The built-in tasks, and the places that records come from."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from editsuite.catalog.tasks import find_tasks
from editsuite.contracts import cache_dir


def test_hierarchydata_is_bundled_and_says_what_it_is(load, capfd):
    cases = load("hierarchydata").cases
    assert Counter(case.labels["level"] for case in cases) == {"specific": 99, "abstract": 99}
    assert cases[1].labels == {"chain": 0, "level": "abstract", "category": "animals"}
    assert [probes[0].answer for probes in cases[1].probes.values()] == ["reptile", "mammal"]
    assert "model-written" in find_tasks("hierarchydata")[0].metadata.note
    assert capfd.readouterr().err == ""


def test_the_authors_file_matches_its_pin_and_gets_labels(shared_data, load):
    loaded = load("hierarchydata_paper", shared_data)
    assert loaded.source["sha256"] == find_tasks("hierarchydata_paper")[0].sha256
    assert [(case.requests[0].subject, case.labels) for case in loaded.cases[1:3]] == [
        ("A cat", {"chain": 0, "level": "abstract"}),
        ("A Red Delicious", {"chain": 1, "level": "specific"}),
    ]


def test_data_dir_stands_in_for_the_source(tmp_path, write, load, refusal, fact):
    path = write("counterfact.json", [fact(case_id=10), fact(case_id=9)])
    loaded = load("counterfact", tmp_path)
    assert ([case.case_id for case in loaded.cases], loaded.source["path"]) == ([9, 10], str(path))
    assert "is not a folder" in refusal("counterfact", tmp_path / "typo")


def test_a_folder_of_csv_is_refused_rather_than_retyped(write, refusal):
    write("facts/test.csv", "prompt,new\nBond is,007\n")
    path = write("a.yaml", "task: a\ndataset_path: facts\ndoc_to_text: prompt\ndoc_to_target_new: new\n")
    assert "holds CSV files" in refusal(path)


def test_a_folder_with_a_column_of_mixed_types_is_refused_rather_than_retyped(write, load, refusal):
    records = [{"prompt": "A", "target_new": '"Heroes"'}, {"prompt": "B", "target_new": 1999}]
    path = write("facts/test.jsonl", records)
    assert "'target_new' of facts mixes types" in refusal(path.parent)
    assert load(path).cases[0].requests[0].target_new == '"Heroes"'


def test_a_card_counts_wherever_the_hub_would_read_it(write):
    card = write("facts/README.md", "\n---\neditsuite: {metric_list: [fluency]}\n--- \n# Facts\n")
    assert find_tasks(str(card.parent))[0].metric_list == ["fluency"]


@pytest.fixture
def remote_task(write, server, fact):
    server.files["/facts.json"] = body = json.dumps([fact()]).encode()

    def remote_task(url):
        return write(
            "remote.yaml",
            f"""
            task: remote
            dataset_path: {url}/facts.json?token=secret
            sha256: {hashlib.sha256(body).hexdigest()}
            data_dir_file: remote.json
            """,
        )

    return remote_task


def test_a_download_is_cached_and_its_token_is_not_recorded(remote_task, server, load):
    path = remote_task(server.url)
    first = load(path)
    server.files.clear()
    assert load(path) == first
    assert first.source["url"] == f"{server.url}/facts.json"


def test_a_damaged_cache_is_fetched_again(remote_task, server, load):
    path = remote_task(server.url)
    first = load(path)
    [cached] = (cache_dir() / "downloads").iterdir()
    cached.write_text("[]")
    assert load(path) == first
    assert cached.read_bytes() == server.files["/facts.json"]


@pytest.mark.parametrize(
    ("sent", "cause"), [(lambda body: body[:20], "broke off after 20 bytes"), (bytes.upper, "not the task's")]
)
def test_a_bad_download_is_not_kept_and_a_retry_works(sent, cause, remote_task, server, refusal, load):
    path, send = remote_task(server.url), server.send
    server.send = lambda connection, body: send(connection, sent(body))
    assert cause in refusal(path)
    assert list((cache_dir() / "downloads").iterdir()) == []
    server.send = send
    assert load(path).cases[0].requests[0].target_new == "Oslo"


def test_two_processes_download_at_once(remote_task, server):
    both_midway = threading.Barrier(2, timeout=60)

    def send(connection, body):
        connection.write(body[:20])
        both_midway.wait()
        connection.write(body[20:])

    server.send = send
    program = (
        "import sys\n"
        "from editsuite.catalog.tasks import find_tasks, load_cases\n"
        "print(load_cases(*find_tasks(sys.argv[1]), None).cases[0].requests[0].target_new)"
    )
    command = [sys.executable, "-c", program, remote_task(server.url)]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["Oslo\n"] * 2
    assert [path.read_bytes() for path in (cache_dir() / "downloads").iterdir()] == [*server.files.values()]


def test_an_endless_download_is_stopped(remote_task, server, refusal, monkeypatch):
    monkeypatch.setattr("editsuite_plugins.datasets.download.FILE_BYTES", 20)
    assert "facts.json has more than 20 bytes" in refusal(remote_task(server.url))
    assert list((cache_dir() / "downloads").iterdir()) == []


def test_an_unreachable_file_points_to_data_dir(remote_task, server, closed_url, refusal):
    for url in (closed_url, f"{server.url}/moved", closed_url.replace("//", "//me:secret@")):
        [message] = refusal(remote_task(url)).splitlines()
        assert message.startswith("Cannot download http://127.0.0.1") and "secret" not in message
        assert message.endswith("Put remote.json in a folder and give that as --data_dir.")


@pytest.fixture
def counterfact_from(tmp_path):
    """Loads `counterfact` from a stand-in Hub, in a new process since the client reads its address once."""
    program = (
        "from editsuite.catalog.tasks import find_tasks, load_cases\n"
        "loaded = load_cases(*find_tasks('counterfact'), None)\n"
        "print([case.case_id for case in loaded.cases], loaded.source['revision'])"
    )

    def counterfact_from(endpoint, **more):
        hub = {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path / "hf"), "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | hub | more
        return subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)

    return counterfact_from


def test_an_unreachable_hub_points_to_data_dir_without_retrying(counterfact_from, closed_url):
    stderr = counterfact_from(closed_url).stderr
    assert stderr.endswith("Put counterfact.json in a folder and give that as --data_dir.\n")
    assert "Retrying" not in stderr


def test_the_hubs_splits_are_joined_and_sorted(counterfact_from, server, fact):
    [task] = find_tasks("counterfact")
    repository, commit = task.dataset_path, task.dataset_kwargs["revision"]
    files = {"README.md": b"---\nlicense: mit\n---\n"}
    for split, ids in {"train": [2, 0], "test": [1]}.items():
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist([fact(case_id=case_id) for case_id in ids]), sink)
        files[f"{split}.parquet"] = sink.getvalue().to_pybytes()
    tree = [{"type": "file", "path": name, "size": len(body), "oid": name} for name, body in files.items()]
    server.files = {f"/datasets/{repository}/resolve/{commit}/{name}": body for name, body in files.items()}
    for path, answer in {"revision": {"id": repository, "sha": commit}, "tree": tree}.items():
        server.files[f"/api/datasets/{repository}/{path}/{commit}"] = json.dumps(answer).encode()
    server.headers = lambda body: (
        {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()}
        if body
        else {"X-Error-Code": "EntryNotFound"}
    )

    result = counterfact_from(server.url)

    assert (result.stdout, result.stderr) == (f"[0, 1, 2] {commit}\n", "")
    assert counterfact_from(server.url, HF_HUB_OFFLINE="1").stdout == result.stdout
