import os
import random
import resource
import signal
from functools import partial
from pathlib import Path

import pytest
import torch

from editsuite.engine import cache
from faults.victims import FORKS, HUNG, Fault, Victim, assert_same_folders, die_in_next_write, pause

POINTS = ["forward", "covariance", "mid-tensors", "rename", "renamed", "samples", "mid-line in samples"]
KILLS = [
    *(("single", point) for point in POINTS),
    *(("sampling", point) for point in ("forward", "mid-tensors")),
    *(("sequential", point) for point in (*POINTS, "checkpoints", "mid-line in checkpoints")),
]


@pytest.fixture
def resumes(command, undisturbed):
    def resumes(protocol, victim):
        again = Victim(command(protocol)).succeeds()
        assert not set(victim.stored) & set(again.stored) and len(set(again.stored)) == len(again.stored)
        assert_same_folders("results", undisturbed(protocol)[0])
        return again

    return resumes


def seeded_kill(seed):
    return pytest.param(*KILLS[seed % len(KILLS)], seed, marks=pytest.mark.soak)


@pytest.mark.parametrize(
    ("protocol", "point", "seed"),
    [
        ("single", "mid-line in samples", 0),
        ("single", "covariance", 0),
        ("sequential", "mid-line in checkpoints", 0),
        *map(seeded_kill, range(1, 51)),
    ],
)
def test_a_killed_run_resumes(command, undisturbed, resumes, protocol, point, seed):
    nth = random.Random(seed).randint(1, undisturbed(protocol)[1][point])
    victim = Victim(command(protocol), Fault(point, nth)).wait()
    assert victim.status == -signal.SIGKILL
    resumes(protocol, victim)


def test_a_kill_inside_the_write_of_a_waypoint_keeps_the_one_before(command, resumes):
    victim = Victim(
        command("sequential"), Fault("tensors", 4, die_in_next_write)
    ).wait()  # two are the cache's
    assert (victim.status, victim.stored) == (-signal.SIGXFSZ, [0, 1, 2, 3])
    assert resumes("sequential", victim).counts["searches"] == 5


def test_a_cache_entry_is_as_readable_as_any_file_and_old_scraps_go(fresh_cache):
    (folder := fresh_cache / "text").mkdir(parents=True)
    for name in (".old.partial", ".new.partial"):
        (folder / name).touch()
    os.utime(folder / ".old.partial", (0, 0))
    cache.store("text", "key", {"ids": torch.ones(1)})
    new, entry = sorted(folder.iterdir())
    assert (new.name, entry.stat().st_mode) == (".new.partial", new.stat().st_mode)


@pytest.mark.parametrize(("protocol", "cause"), [("single", signal.SIGINT), ("sequential", signal.SIGTERM)])
def test_a_signal_stops_a_run_with_one_line(command, resumes, protocol, cause):
    victim = Victim(command(protocol), Fault("search", 3, partial(signal.raise_signal, cause))).wait()
    assert (victim.status, victim.stored) == (128 + cause, [0, 1, 2, 3])
    assert victim.output.splitlines()[-1].startswith(f"Stopped by {cause.name}. Finished cases are kept")
    assert resumes(protocol, victim).counts["searches"] == 3


@pytest.mark.parametrize(
    ("point", "nth", "place", "stored"), [("samples", 2, "results", [0, 1]), ("tensors", 2, "cache", [])]
)
def test_a_full_disk_is_named_and_costs_no_finished_case(command, resumes, point, nth, place, stored):
    fill = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    victim = Victim(command("single"), Fault(point, nth, fill)).wait()
    assert (victim.status, victim.stored) == (1, stored)
    last = victim.output.splitlines()[-1]
    assert last.startswith("Error: Cannot write") and f"{place}/" in last and "File too large" in last
    assert not list(Path().rglob("*.partial"))
    resumes("single", victim)


def test_two_runs_on_one_cache_and_then_a_damaged_one(command, undisturbed, fresh_cache):
    expected, counts = undisturbed("batch")
    both_writing = Fault("tensors", 1, partial(FORKS.Barrier(2).wait, HUNG))
    for victim in [Victim(command("batch", "--output_path", name), both_writing) for name in "ab"]:
        victim.succeeds()

    files = sorted(fresh_cache.rglob("*.safetensors"))
    for file, cut in zip(files, (True, False), strict=True):
        content = file.read_bytes()
        file.write_bytes(content[:-100] if cut else content[:-8] + bytes([content[-8] ^ 1]) + content[-7:])
    assert Victim(command("batch", "--output_path", "c")).succeeds().counts["tokens"] == counts["tokens"]
    for name in "abc":
        assert_same_folders(name, expected)


def test_a_second_run_on_a_folder_is_refused_and_harms_nothing(command, undisturbed):
    barrier = FORKS.Barrier(2)
    first = Victim(command("single"), Fault("samples", 2, partial(pause, barrier)))
    barrier.wait(HUNG)
    second = Victim(command("single")).wait()
    barrier.wait(HUNG)
    assert second.status == 1 and "Another process is writing results/" in second.output
    assert first.succeeds().stored == list(range(7))
    assert_same_folders("results", undisturbed("single")[0])
