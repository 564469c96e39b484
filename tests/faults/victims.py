"""Runs the command line in real processes, and has something happen to them at an exact point of the work."""

import json
import multiprocessing
import os
import resource
import signal
import socket
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import pandas as pd
import torch

from editsuite.cli import main
from editsuite.engine import covariance, tensor_file, value_search
from editsuite.engine.network import Network
from editsuite.results import folder, load_runs
from editsuite.runner import sequential

# Importing these takes seconds, and a fork of a process that has them takes none.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *("pytest", "editsuite.cli", "editsuite.runner.execution", "editsuite.runner.grid"),
        *("editsuite_plugins.editors.memit", "editsuite_plugins.datasets.records"),
        *("transformers.models.gpt2.modeling_gpt2", "transformers.models.auto.tokenization_auto"),
    ]
)
HUNG = 300
"""Seconds. No test waits for time to pass; this only ends one that would hang."""
KILL = partial(signal.raise_signal, signal.SIGKILL)


@dataclass
class Fault:
    """`action` is called when the work comes to `point` for the nth time."""

    point: str
    nth: int = 1
    action: object = KILL


class Victim:
    def __init__(self, words, fault=None, **environment):
        self.logs = Path(mkdtemp(dir=Path.cwd()))
        # A fork cannot use CUDA, which torch's optimisers touch wherever they see a GPU.
        with patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
            arguments = [str(word) for word in words], fault, os.environ | environment, self.logs
            self.process = FORKS.Process(target=_live, args=arguments, daemon=True)
            self.process.start()

    def wait(self):
        self.process.join(HUNG)
        if self.process.is_alive():
            self.process.kill()
            raise TimeoutError(self.output)
        self.status = self.process.exitcode
        return self

    def succeeds(self):
        assert self.wait().status == 0, self.output
        return self

    @property
    def output(self):
        lines = (self.logs / "output").read_text("utf-8").splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith("[Gloo] Rank"))  # torch 2.9's greeting

    @property
    def stored(self):
        """The cases whose rows it had written whole."""
        return [int(line) for line in (self.logs / "stored").read_text().split()]

    @property
    def counts(self):
        """How often it came to each point, and how many `tokens` and `searches` it did."""
        return Counter(json.loads((self.logs / "counts").read_text()))


def die_in_next_write():
    """The kernel ends the process in the middle of the next file that grows past 2 kB, whoever writes it."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))


def pause(barrier):
    """Says that it has come this far, and waits to be let go."""
    barrier.wait(HUNG)
    barrier.wait(HUNG)


def team(size, words, faults=None, environments=None):
    """The finished processes, by rank. They meet as torchrun's do, at a store that their launcher holds."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore(
        "127.0.0.1", port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    shared = {"WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port)}
    shared |= {"TORCHELASTIC_USE_AGENT_STORE": "True", "GLOO_SOCKET_IFNAME": "lo"}
    members = [
        Victim(
            words, (faults or {}).get(rank), **shared, RANK=str(rank), **(environments or {}).get(rank, {})
        )
        for rank in range(size)
    ]
    return [member.wait() for member in members]


def assert_same_folders(found, expected):
    """The same runs with the same files, rows and means."""
    names = [sorted(path.relative_to(root) for path in Path(root).rglob("*")) for root in (found, expected)]
    assert names[0] == names[1]
    for one, other in zip(load_runs([found]), load_runs([expected]), strict=True):
        assert one.record.finished and one.record.prepared == other.record.prepared
        means = [
            pd.DataFrame(run.record.model_dump()["aggregates"]).T.infer_objects() for run in (one, other)
        ]
        for pair in ((one.samples, other.samples), (one.checkpoints, other.checkpoints), means):
            pd.testing.assert_frame_equal(*pair, atol=1e-3, rtol=0)


def _live(words, fault, environment, logs):
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    torch.set_num_threads(1)
    output = os.open(logs / "output", os.O_WRONLY | os.O_CREAT)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output, stream.fileno())
    counts = Counter()
    with (logs / "stored").open("w", buffering=1) as stored:
        _watch(fault, counts, stored)
        try:
            main(words)
        finally:
            (logs / "counts").write_text(json.dumps(counts))


def _watch(fault, counts, stored):
    def reach(point, torn=None, start=0):
        """A file that is `torn` is left as if the write from `start` on had got halfway."""
        counts[point] += 1
        if fault and (fault.point, fault.nth) == (point, counts[point]):
            if torn:
                os.truncate(torn, (start + torn.stat().st_size) // 2 - 9)
            fault.action()

    def around(owner, name):
        def install(wrapper):
            original = getattr(owner, name)
            setattr(owner, name, lambda *args, **options: wrapper(partial(original, *args, **options), *args))

        return install

    @around(Network, "run")
    def forward(call, *_):
        reach("forward")
        return call()

    @around(covariance, "_add_lower_half")
    def summing(call, total, keys):
        counts["tokens"] += len(keys)
        call()
        reach("covariance")

    @around(value_search, "_search")
    def searching(call, engine, requests, *_):
        counts["searches"] += len(requests)
        reach("search")
        return call()

    @around(folder.RunFolder, "append_rows")
    def appending(call, run_folder, rows, name):
        path, kind = run_folder.path / name, name.removesuffix(".jsonl")
        start = path.stat().st_size
        reach(kind)
        call()
        reach(f"mid-line in {kind}", path, start)
        stored.writelines(f"{row['case_id']}\n" for row in rows if kind == "samples")

    @around(tensor_file, "save_file")
    def saving(call, tensors, path, *_):
        reach("tensors")
        call()
        reach("mid-tensors", path)

    @around(os, "replace")
    def renaming(call, *_):
        reach("rename")
        call()
        reach("renamed")

    # A waypoint after every update.
    sequential.SECONDS_BETWEEN_WAYPOINTS, sequential.monotonic = 0, lambda: 0
