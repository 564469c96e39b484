"""The editors' table in docs/findings.md, on CounterFact records that `adaptive` was not developed on.

python reproduction/side_by_side.py cases counterfact.json held_out.json
python reproduction/side_by_side.py table results
"""

import argparse
import json
from pathlib import Path

import editsuite
from editsuite.contracts import format_cell
from editsuite_plugins.analyzers.estimators import mean_or_bare
from editsuite_plugins.analyzers.units import Unit, by_editor, grouped, on_common_cases

IDS = Path(__file__).with_name("held_out_ids.txt")
SCORES = ["efficacy_score", "paraphrase_score", "neighborhood_score"]


def write_cases(counterfact: Path, output: Path) -> None:
    records = {str(record["case_id"]): record for record in json.loads(counterfact.read_bytes())}
    output.write_text(json.dumps([records[case_id] for case_id in IDS.read_text().split()]))


def row(unit: Unit, control: Unit | None = None) -> str:
    """The unit's means, or its paired differences from the control."""
    cases, columns = unit.cases, ["efficacy", *SCORES]
    if control:
        cases, others = (each.cases for each in on_common_cases([unit, control]))
        cases[columns] -= others[columns]
    hardest = cases[cases["perplexingness"] >= cases["perplexingness"].quantile(0.75)]
    cells = [mean_or_bare(hardest, "efficacy"), *(mean_or_bare(cases, column) for column in columns)]
    name = unit.label["editor"] + (f" less {control.label['editor']}" if control else "")
    return " | ".join([name, f"{len(hardest)}, {len(cases)}", *map(format_cell, cells)])


def print_tables(folder: Path) -> None:
    units = by_editor(editsuite.analyze(folder, analyzers=[], quiet=True).runs)
    for alike in grouped(units, lambda unit: unit.label["model"]):
        print(
            " | ".join([alike[0].label["model"], "n", "efficacy of the hardest quarter", "efficacy", *SCORES])
        )
        print(*map(row, alike), sep="\n")
        [ours] = (u for u in alike if u.config.editor.name == "adaptive" and not u.config.editor.overrides)
        print(*(row(ours, control) for control in alike if control is not ours), sep="\n", end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("step", choices=["cases", "table"])
    parser.add_argument("paths", nargs="+", type=Path)
    args = parser.parse_args()
    if args.step == "cases":
        write_cases(*args.paths)
    else:
        print_tables(*args.paths)
