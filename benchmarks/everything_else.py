"""Times what is not bulk editing, through the command line and through Python, each in a fresh process.

The command's time includes starting Python and importing torch and transformers; the call's does not.
"""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from baseline import METHODS, matching, time_inside
from harness import (
    EDITSUITE,
    LOCATING,
    Bench,
    Measured,
    bench_for,
    editing_parser,
    flags,
    in_fresh_process,
    now,
    print_header,
    print_row,
    time_call,
    time_command,
    time_process,
)

import editsuite

Timer = Callable[[dict[str, Any]], Measured]
Report = Callable[..., None]
TIMERS: dict[str, Timer] = {"cli": time_command, "python": lambda o: in_fresh_process(time_call, o)}


def report(via: str, item: str, ours: float, beside: str = "", theirs: float = 0, note: str = "") -> None:
    baseline = (f"{theirs:.2f}", f"{theirs / ours:.2f}x") if beside else ("", "")
    print_row(item, via, f"{ours:.2f}", beside, *baseline, note)


def phase(measured: Measured, *names: str) -> float:
    return sum(run.record.timings.get(name, 0) for run in measured.runs for name in names)


def warm(bench: Bench, editors: str) -> None:
    """Puts the covariances in the cache, so that the first run to be timed does not pay for them."""
    if locating := [editor for editor in editors.split(",") if editor in LOCATING]:
        in_fresh_process(time_call, bench.options(",".join(locating), [0]))


def single(bench: Bench, timer: Timer, say: Report) -> None:
    for editor in bench.args.editors.split(","):
        ours = timer(bench.options(editor, [0]))
        bridged = timer(matching(bench, ours.runs[0], [0]))
        inside = in_fresh_process(time_inside, matching(bench, ours.runs[0], [0]))
        say(f"One {editor} edit, whole run", ours.seconds, "EasyEdit through the bridge", bridged.seconds)
        say(f"One {editor} edit, editing alone", phase(ours, "edit"), "its apply function", inside.seconds)


def lm_eval_nlls(args: Any, task: Path) -> tuple[dict[int, float], list[float]]:
    """Seconds by batch size, and the NLLs: each case's new target, then its true one."""
    model_type = import_module("lm_eval.models.huggingface").HFLM
    instance = import_module("lm_eval.api.instance").Instance
    requests = [
        instance("loglikelihood", {}, (r["prompt"].replace("{}", r["subject"]), f" {r[target]['str']}"), 0)
        for r in (record["requested_rewrite"] for record in json.loads(task.read_bytes()))
        for target in ("target_new", "target_true")
    ]
    seconds = {}
    for size in args.lm_eval_batch_sizes:
        model = model_type(args.model, device=args.device, dtype=args.dtype, batch_size=size)
        start = now()
        answers = model.loglikelihood(requests, disable_tqdm=True)
        seconds[size] = now() - start
    return seconds, [-log_probability for log_probability, _ in answers]


def scoring(bench: Bench, timer: Timer, say: Report) -> None:
    count = bench.args.scored_cases
    options = bench.options("none", range(count), metrics="perplexingness")
    seconds, nlls = in_fresh_process(lm_eval_nlls, bench.args, options["task"])
    ours, best = timer(options), min(seconds, key=seconds.__getitem__)
    our_nlls = ours.runs[0].samples[["perplexingness_sum", "true_nll_before_sum"]].to_numpy().ravel()
    note = f"NLLs differ by {abs(our_nlls - nlls).max():.1e} at most; whole run {ours.seconds:.1f} s"
    say(f"Scoring {count} cases", phase(ours, "score"), f"lm-eval, batch {best}", seconds[best], note)


def covariance(bench: Bench, timer: Timer, say: Report) -> None:
    with patch.dict(os.environ, EDITSUITE_CACHE=str(bench.folder())):
        cold, cached = (timer(bench.options("memit", [0])) for _ in range(2))
    tokens = cold.runs[0].record.prepared["covariance"]["tokens"]
    note = f"{tokens:,} tokens; {phase(cached, 'prepare'):.1f} s from the cache; {cold.peak_gb:.1f} GB"
    say("Preparing MEMIT from cold", phase(cold, "prepare"), note=note)


def update(bench: Bench, timer: Timer, say: Report) -> None:
    count = bench.args.update_size
    ours = timer(bench.options("memit", range(count), edits_per_update=count))
    note = f"{ours.seconds / count:.3f} s an edit; {ours.peak_gb:.1f} GB"
    say(f"{count} edits in one MEMIT update", ours.seconds, note=note)


def grid(bench: Bench, timer: Timer, say: Report) -> None:
    editors, cases = bench.args.editors, range(bench.args.grid_cases)
    together = timer(bench.options(editors, cases))
    apart = [timer(bench.options(editor, cases)) for editor in editors.split(",")]
    note = f"scoring {phase(together, 'score'):.2f} s against {sum(phase(m, 'score') for m in apart):.2f} s"
    total = sum(measured.seconds for measured in apart)
    say(f"A grid of {editors} on {len(cases)} cases", together.seconds, "separate runs", total, note)


def startup(bench: Bench, timer: Timer, say: Report) -> None:
    python = (sys.executable, "-c")
    light = [*EDITSUITE, "list-plugins"] if timer is time_command else [*python, "import editsuite"]
    say(f"`{light[-1]}`", time_process(light).seconds)
    loading = f"import transformers; transformers.AutoModelForCausalLM.from_pretrained({bench.args.model!r})"
    ours = timer(bench.options("none", [0])).seconds
    baseline = ("loading the model alone", time_process([*python, loading]).seconds)
    say("Scoring one case, whole run", ours, *(baseline if timer is time_command else ()))


def scaling(bench: Bench, timer: Timer, say: Report) -> None:
    few, many = bench.args.sizes
    for editor in bench.args.editors.split(","):
        small, large = (timer(bench.options(editor, range(count))) for count in (few, many))
        linear = small.seconds + phase(small, "edit", "score") * (many / few - 1)
        note = f"{few} cases: {small.seconds:.1f} s, {small.peak_gb:.1f} GB; {many}: {large.peak_gb:.1f} GB"
        say(f"{editor} on {many} cases", large.seconds, f"linear growth from {few}", linear, note)


def sequence(bench: Bench, timer: Timer, say: Report) -> None:
    """EasyEdit makes the first update only, which is enough where an update's cost does not grow."""
    count, size = bench.args.sequence
    protocol = {"sequential": True, "edits_per_update": size}
    for editor in bench.args.editors.split(","):
        ours = timer(bench.options(editor, range(count), **protocol))
        item, note = (
            f"{editor}: an edit in a sequence of {count}, {size} an update",
            f"whole run {ours.seconds:.1f} s",
        )
        if editor in METHODS:
            theirs = in_fresh_process(
                time_inside, matching(bench, ours.runs[0], list(range(size)), **protocol)
            )
            gap = abs(theirs.runs[0].samples["efficacy"] - ours.runs[0].samples["efficacy"][:size]).max()
            note += f"; efficacy differs by {gap:.1e} at most"
            say(item, phase(ours, "edit") / count, "its apply function", theirs.seconds / size, note)
        else:
            say(item, phase(ours, "edit", "score") / count, note=f"with scoring; {note}")


def keep_in_python(options: dict[str, Any], exported: Path) -> list[float]:
    edit, export, start = editsuite.edit, editsuite.export, now()
    edit(**options, quiet=True)
    between = now()
    export(options["output_path"], exported)
    return [between - start, now() - between]


def keeping(bench: Bench, timer: Timer, say: Report) -> None:
    options, exported = bench.options("memit", [0]), bench.folder()
    if timer is time_command:
        commands = (
            ["edit", *flags(options)],
            ["export", str(options["output_path"]), f"--output_path={exported}"],
        )
        seconds = [time_process([*EDITSUITE, *command]).seconds for command in commands]
    else:
        seconds = in_fresh_process(keep_in_python, options, exported)
    size = sum(file.stat().st_size for file in options["output_path"].iterdir())
    say("`edit`, one fact with MEMIT", seconds[0], note=f"{size / 1e3:.0f} kB")
    say("`export`", seconds[1])


def lm_eval_alone(args: Any, folder: Path) -> float:
    lm_eval = import_module("lm_eval")
    model = import_module("lm_eval.models.huggingface").HFLM(
        args.model, device=args.device, dtype=args.dtype, batch_size=8
    )
    manager = import_module("lm_eval.tasks").TaskManager(include_path=folder, include_defaults=False)
    start = now()
    lm_eval.simple_evaluate(model, tasks=["facts"], task_manager=manager, log_samples=False)
    return now() - start


def abilities(bench: Bench, timer: Timer, say: Report) -> None:
    folder, count = bench.folder(), bench.args.lm_eval_documents
    task = {
        "task": "facts",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(bench.task(range(count)))}},
        "test_split": "test",
        "output_type": "loglikelihood",
        "metric_list": [{"metric": "acc"}],  # perplexity's bootstrap would take longer than the model
        "doc_to_text": "{{ requested_rewrite.prompt.replace('{}', requested_rewrite.subject) }}",
        "doc_to_target": " {{ requested_rewrite.target_true['str'] }}",
    }
    (folder / "facts.yaml").write_text(json.dumps(task))
    ours = timer(bench.options("ft", [0], lm_eval_tasks="facts", lm_eval_args=f"include_path={folder}"))
    twice = 2 * in_fresh_process(lm_eval_alone, bench.args, folder)
    say(f"lm-eval before and after, {count} documents", phase(ours, "lm_eval"), "lm-eval alone, twice", twice)


def processes(bench: Bench, timer: Timer, say: Report) -> None:
    """Each has one thread."""
    if timer is not time_command:
        return
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc_per_node=2",
        "-m",
        "editsuite",
    ]
    cases = range(bench.args.shared_cases)
    with patch.dict(os.environ, OMP_NUM_THREADS="1", MKL_NUM_THREADS="1"):
        one, two = (time_command(bench.options("memit", cases), start) for start in (EDITSUITE, launcher))
    gap = abs(one.runs[0].samples["efficacy"] - two.runs[0].samples["efficacy"]).max()
    note = f"efficacy differs by {gap:.1e} at most"
    say(f"MEMIT on {len(cases)} cases in two processes", two.seconds, "one process", one.seconds, note)


_ITEMS = single, scoring, covariance, update, grid, startup, scaling, sequence, keeping, abilities, processes
ITEMS = {item.__name__: item for item in _ITEMS}


def main() -> None:
    options = editing_parser(__doc__)
    options.add_argument("--only", nargs="+", choices=ITEMS, default=list(ITEMS), help="what to time")
    options.add_argument("--via", nargs="+", choices=TIMERS, default=list(TIMERS), help="how to run it")
    options.add_argument("--scored_cases", type=int, default=2000, help="for scoring")
    options.add_argument("--lm_eval_batch_sizes", type=int, nargs="+", default=[32], help="the best counts")
    options.add_argument("--update_size", type=int, default=1000, help="for update")
    options.add_argument("--grid_cases", type=int, default=20, help="for grid")
    options.add_argument("--sizes", type=int, nargs=2, default=[200, 2000], help="for scaling")
    options.add_argument("--sequence", type=int, nargs=2, default=[40, 2], help="its cases, and an update's")
    options.add_argument("--lm_eval_documents", type=int, default=200, help="for abilities")
    options.add_argument("--shared_cases", type=int, default=400, help="for processes")
    args = options.parse_args()

    with bench_for(args) as bench:
        if {"single", "grid", "scaling", "sequence"} & set(args.only):
            warm(bench, args.editors)
        if {"update", "keeping", "processes"} & set(args.only):
            warm(bench, "memit")
        print_header("Item", "Through", "Ours, s", "Beside", "Its s", "Ratio", "Notes")
        for item in args.only:
            for via in args.via:
                ITEMS[item](bench, TIMERS[via], partial(report, via))


if __name__ == "__main__":
    main()
