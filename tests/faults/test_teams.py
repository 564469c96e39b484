import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from editsuite.cli import main
from faults.victims import HUNG, Fault, Victim, assert_same_folders, team

GRID = ("single", "--editor", "none,memit")


def succeed(members):
    leader, *followers = (member.succeeds() for member in members)
    assert "Report: " in leader.output and [f.output for f in followers] == [""] * len(followers)
    return members


def refusal(members):
    """What the leader says, which is all that is said."""
    assert [member.status for member in members] == [1] + [0] * (len(members) - 1)
    assert not any(member.output for member in members[1:])
    return members[0].output.splitlines()[-1]


def test_torchrun_gives_the_folder_of_one_process(command, undisturbed):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node", "2"]
    launcher += ["--rdzv_backend", "c10d", "--rdzv_endpoint", "127.0.0.1:0", "--local_addr", "127.0.0.1"]
    done = subprocess.run(
        [*launcher, "-m", "editsuite", *map(str, command(*GRID))],
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=HUNG,
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("Results: "), done.stderr.count("Report: ")) == (1, 1)
    assert done.stderr.splitlines()[-1].startswith("Report: ") and "Warning" not in done.stderr
    assert_same_folders("results", undisturbed(*GRID)[0])
    records = [json.loads(path.read_bytes()) for path in Path("results").rglob("results.json")]
    assert [record["environment"]["processes"] for record in records] == ["2", "2"]


def test_torchruns_parser_passes_on_every_option():
    from torch.distributed.run import parse_args

    for name in ("run", "reproduce", "repeat"):
        words = [name, *(spelling for option in main.commands[name].params for spelling in option.opts)]
        assert parse_args(["--nproc_per_node", "2", "-m", "editsuite", *words]).training_script_args == words


def test_the_covariance_and_one_updates_searches_are_shared_out(command, undisturbed, tmp_path):
    expected, alone = undisturbed("sampling")
    members = succeed(team(2, command("sampling")))
    assert [member.counts["searches"] for member in members] == [4, 3]
    assert [member.counts["tokens"] for member in members] == [alone["tokens"] / 2] * 2
    assert_same_folders("results", expected)

    # The leader's cache is warm now, and that of a process on another machine is not.
    elsewhere = {1: {"EDITSUITE_CACHE": str(tmp_path / "elsewhere")}}
    succeed(team(2, command("sampling", "--output_path", "again"), environments=elsewhere))
    assert_same_folders("again", expected)
    assert len(list((tmp_path / "elsewhere").rglob("*.safetensors"))) == 3


@pytest.mark.parametrize("protocol", ["single", "batch"])
def test_there_may_be_fewer_cases_than_processes(command, undisturbed, protocol):
    members = succeed(team(3, command(protocol, "--limit", 2)))
    assert [member.counts["searches"] for member in members] == [1, 1, 0]
    assert_same_folders("results", undisturbed(protocol, "--limit", 2)[0])


@pytest.mark.parametrize(("size", "dying", "then"), [(3, 1, 2), (2, 0, 1)])
def test_when_one_dies_the_others_stop_and_another_number_resumes(command, undisturbed, size, dying, then):
    words = command("single", "--batch_size", 1)
    members = team(size, words, faults={dying: Fault("search", 2)})
    assert members[0].stored == list(range(size))
    assert members.pop(dying).status == -signal.SIGKILL
    for member in members:
        assert member.status == 1
        assert member.output.splitlines()[-1].startswith("Error: Another process of this run has stopped.")
    again = succeed(team(then, words) if then > 1 else [Victim(words)])
    assert sum(member.counts["searches"] for member in again) == 7 - size
    assert_same_folders("results", undisturbed("single")[0])


def test_a_sequential_run_is_refused(command):
    assert refusal(team(2, command("sequential"))).startswith("Error: A sequential run cannot be shared")
    assert not Path("results").exists()


def test_a_fault_of_the_leader_alone_stops_all(command, undisturbed):
    expected = undisturbed("single")[0]
    folder = "results" / next(expected.rglob("results.json")).parent.relative_to(expected)
    folder.mkdir(parents=True)
    with FileLock(folder / ".lock"):
        assert "In process 0: Another process is writing" in refusal(team(2, command("single")))


def test_a_fault_of_a_follower_alone_is_told_by_the_leader(command):
    members = team(2, command("single"), environments={1: {"EDITSUITE_DATA_DIR": "missing"}})
    assert refusal(members) == "Error: In process 1: --data_dir: there is no folder missing."


def test_failed_cases_of_any_process_are_counted_once(command, faulty):
    members = team(2, command(*GRID, "--metrics", "faulty"))
    assert refusal(members).startswith("Error: 4 case(s) failed")
    assert Victim(command(*GRID, "--metrics", "faulty", "--output_path", "alone")).wait().status == 1
    assert_same_folders("results", "alone")
    assert [log.read_text().count("case 2\n") for log in Path("results").rglob("errors.log")] == [1, 1]
