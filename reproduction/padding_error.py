"""Scores real FT and LoRA edits the way that the paper's code does, and recomputes its Tables 3 and 4.

That code puts a fact's two sentences, with the new and the true target, into one batch. For FT and LoRA it
pads them on the left, and then reads the logits as if they were padded on the right. So where the new target
has fewer tokens than the true one, its NLL is read too early, both before and after the edit.

    python reproduction/padding_error.py measure RUN... --data_dir DIR    # edits those facts again
    python reproduction/padding_error.py table RUN...
"""

import argparse
import json
from pathlib import Path

import pandas as pd
import torch
from scipy.stats import pearsonr, ttest_ind
from torch import nn

from editsuite import registry
from editsuite.contracts import Edit, Group, Request, Run
from editsuite.engine import Engine, ModelSource, Progress
from editsuite.engine.merging import merged
from editsuite.results import load_runs
from editsuite.runner.workload import load_workloads

MISREAD = Path(__file__).with_name("misread.jsonl")
COLUMNS = ["perplexingness", "efficacy"]


@torch.no_grad()
def misread_nll(model: nn.Module, engine: Engine, request: Request, padding: int) -> float:
    example = engine.tokenizer.example(request.prompt, request.target_new)
    ids = [engine.tokenizer.stock.eos_token_id] * padding + [*example.prompt, *example.target]
    inputs = torch.tensor([ids], device=engine.device)
    mask = (torch.arange(len(ids), device=engine.device) >= padding).long()[None]
    log_probs = model(input_ids=inputs, attention_mask=mask).logits[0].log_softmax(-1)
    return float(-log_probs[list(example.predicting), list(example.target)].mean())


def measure(run: Run, data_dir: str | None) -> list[dict[str, object]]:
    """An edit is made again from the run's settings and seed. `gap` says how well it matches the run's."""
    config, rows = run.config, run.ok.set_index("case_id")
    padding = (rows["target_true_tokens"] - rows["target_new_tokens"]).astype(int).to_dict()
    [workload] = load_workloads([config.task.name], limit=config.task.limit, data_dir=data_dir)
    cases = [case for case in workload.cases if padding[case.case_id] > 0]

    engine = ModelSource(config.model.name, config.model.loading_args()).load(Progress(quiet=False))
    kind = registry.find("editor", config.editor.name).load()
    editor = kind(engine, kind.hparams_type(**config.editor.hparams), config.seed)
    edits: list[Edit] = editor.edit([Group.of([case], config.seed) for case in cases])

    found = []
    for case, edit in zip(cases, edits, strict=True):
        [request], shift = case.requests, padding[case.case_id]
        before = misread_nll(engine.model, engine, request, shift)
        with merged(edit, engine.model):
            after, right = (misread_nll(engine.model, engine, request, n) for n in (shift, 0))
        gap = abs(right - rows["efficacy"].to_dict()[case.case_id])
        found.append(
            {
                "editor": config.editor.name,
                "case_id": case.case_id,
                "perplexingness": before,
                "efficacy": after,
                "gap": gap,
            }
        )
    return found


def table(runs: list[Run], misread: pd.DataFrame) -> None:
    print("| Editor | Scoring | n | Misread | r | p |\n|---|---|---|---|---|---|")
    for run in runs:
        right = run.ok.set_index("case_id")
        changes = misread[misread["editor"] == run.config.editor.name].set_index("case_id")
        wrong = right.copy()
        wrong.update(changes[COLUMNS])
        for name, rows, count in (("right", right, 0), ("misread", wrong, len(changes))):
            levels = (rows.loc[rows["level"] == level, "efficacy"] for level in ("specific", "abstract"))
            r, p = pearsonr(*rows[COLUMNS].T.to_numpy())[0], ttest_ind(*levels, alternative="less").pvalue
            print(f"| {run.config.editor.name} | {name} | {len(rows)} | {count} | {r:.3f} | {p:.3g} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["measure", "table"])
    parser.add_argument(
        "runs", nargs="+", help="folders with one model's FT and LoRA runs on hierarchydata_paper"
    )
    parser.add_argument("--data_dir")
    parser.add_argument("--misread", type=Path, default=MISREAD, help="where the misread NLLs are kept")
    args = parser.parse_args()
    runs = [
        run
        for run in load_runs(args.runs)
        if run.config.editor.name in ("ft", "lora") and run.config.task.name == "hierarchydata_paper"
    ]
    if args.step == "measure":
        rows = [row for run in runs for row in measure(run, args.data_dir)]
        args.misread.write_text("".join(json.dumps(row) + "\n" for row in rows))
    table(runs, pd.read_json(args.misread, lines=True))


if __name__ == "__main__":
    main()
