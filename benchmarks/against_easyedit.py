"""Seconds per edit beside EasyEdit's, with the same model, cases, settings, threads and precision."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

import torch
from baseline import METHODS, matching, time_inside
from harness import (
    Bench,
    Measured,
    bench_for,
    editing_parser,
    in_fresh_process,
    print_header,
    print_row,
    time_call,
    time_command,
)
from operations import OperationCounter
from transformers import AutoTokenizer

from editsuite import registry
from editsuite.contracts import Run
from editsuite.engine.products import product_rate
from editsuite_plugins.editors.easyedit.checkout import methods

LEGEND = """
- Ours: the whole command over {cases} cases. EasyEdit: only its apply function, on {baseline_cases} of them.
- Subset's work: the tokens times search steps of those cases, over the mean of all. FT and LoRA record no \
steps, so theirs is tokens alone. Corrected is the ratio divided by it, for ROME and MEMIT.
- Less arithmetic: the operations executed in editing, counted on the same {counted_cases} case(s) on both \
sides. Higher rate is the rest of the corrected ratio.
- Share of peak: our editing's operations over the whole command's time, against the measured product rate.
- Efficacy gap: the largest on the shared cases, in nats. LoRA starts at random. Memory is the host's."""


@dataclass(frozen=True)
class Rehearsal:
    operations_of_counted: float
    operations_per_case: float
    product_rate: float


def rehearse(options: dict[str, Any], counted: int, dtype: str) -> Rehearsal:
    """Our editor on the subset, untimed. It warms the covariance's cache and counts operations."""
    editor: Any = registry.find("editor", options["editor"]).load()
    edit, few, whole = editor.edit, OperationCounter(), OperationCounter()

    def counting(self: Any, groups: Any) -> Any:
        if counted and not few.total:
            with few:
                edit(self, groups[:counted])
            self.engine.searched.clear()
        with whole:
            return edit(self, groups)

    with patch.object(editor, "edit", counting):
        (run,) = time_call(options).runs
    rate = product_rate(torch.device(options["device"]), getattr(torch, dtype), seconds=1)
    return Rehearsal(few.total, whole.total / len(run.samples), rate)


def count_then_time(counted: dict[str, Any] | None, timed: dict[str, Any]) -> tuple[Measured, float]:
    """In this order, so that torch's lazy imports and first allocations are not charged to EasyEdit."""
    counter = OperationCounter()
    if counted:
        time_inside(counted, counter)
    return time_inside(timed), counter.total


def relative_work(run: Run, task: Path, subset: list[int]) -> float:
    """How much more arithmetic than the average case those of the subset need."""
    tokenizer = AutoTokenizer.from_pretrained(run.config.model.name)
    templates = run.record.prepared.get("context_templates", ["{}"])
    context = fmean(len(tokenizer.tokenize(template.replace("{}", ""))) for template in templates)
    requests = [record["requested_rewrite"] for record in json.loads(task.read_bytes())]
    texts = [f"{r['prompt'].replace('{}', r['subject'])} {r['target_new']['str']}" for r in requests]
    passes = run.samples["search_steps"] + 1 if "search_steps" in run.samples else [1] * len(texts)
    work = [(context + len(tokenizer.tokenize(t))) * n for t, n in zip(texts, passes, strict=True)]
    return fmean(work[index] for index in subset) / fmean(work)


def compare(bench: Bench, editor: str) -> None:
    args = bench.args
    subset = [(2 * i + 1) * args.cases // (2 * args.baseline_cases) for i in range(args.baseline_cases)]
    rehearsal = in_fresh_process(rehearse, bench.options(editor, subset), args.counted_cases, args.dtype)
    options = bench.options(editor, range(args.cases))
    if args.every_metric:
        options["metrics"] = ",".join(entry.name for entry in registry.installed("metric"))
    ours = time_command(options)
    (run,) = ours.runs
    counted = matching(bench, run, subset[: args.counted_cases]) if args.counted_cases else None
    theirs, their_operations = in_fresh_process(count_then_time, counted, matching(bench, run, subset))

    our_seconds, their_seconds = ours.seconds / args.cases, theirs.seconds / len(subset)
    work = relative_work(run, options["task"], subset)
    # One short prompt takes EasyEdit as long as a longer one, so only its value searches scale with the work.
    corrected = their_seconds / (work if "search_steps" in run.samples else 1) / our_seconds
    arithmetic = their_operations / rehearsal.operations_of_counted if counted else None
    our_rate = rehearsal.operations_per_case / work / our_seconds
    gap = abs(run.samples["efficacy"].to_numpy()[subset] - theirs.runs[0].samples["efficacy"].to_numpy())
    print_row(
        METHODS[editor],
        f"{their_seconds:.3f}",
        f"{our_seconds:.3f}",
        f"{their_seconds / our_seconds:.1f}x",
        f"{work:.2f}",
        f"{corrected:.1f}x",
        *((f"{arithmetic:.1f}x", f"{corrected / arithmetic:.1f}x") if arithmetic else ("-", "-")),
        f"{theirs.peak_gb:.1f}",
        f"{ours.peak_gb:.1f}",
        f"{our_rate / rehearsal.product_rate:.0%} of {rehearsal.product_rate / 1e9:.0f} GFLOP/s",
        "-" if editor == "lora" else f"{gap.max():.1e}",
    )


def main() -> None:
    options = editing_parser(__doc__)
    options.add_argument("--cases", type=int, default=200, help="for our side")
    options.add_argument("--baseline_cases", type=int, default=8, help="for EasyEdit, spread over ours")
    options.add_argument("--counted_cases", type=int, default=1, help="of those, to count operations on")
    options.add_argument("--every_metric", action="store_true", help="on our side; EasyEdit still only edits")
    args = options.parse_args()
    editors = args.editors.split(",")
    if not (0 <= args.counted_cases <= args.baseline_cases <= args.cases and args.baseline_cases):
        sys.exit("It needs 0 <= --counted_cases <= --baseline_cases <= --cases, and a baseline case.")
    if not METHODS.keys() >= set(editors):
        sys.exit(f"--editors takes some of {', '.join(METHODS)}.")
    methods()  # without EasyEdit, stop now and not after our side's run

    with bench_for(args) as bench:
        print_header(
            *("Editor", "EasyEdit, s/edit", "Ours, s/edit", "Ratio", "Subset's work", "Corrected"),
            *("Less arithmetic", "Higher rate", "EasyEdit, GB", "Ours, GB", "Share of peak", "Efficacy gap"),
        )
        for editor in editors:
            compare(bench, editor)
    print(LEGEND.format(**vars(args)))


if __name__ == "__main__":
    main()
