"""Times each reader, `validate` and `publish` on made-up facts, small and large."""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any

import pandas as pd
from harness import print_header, print_row

import editsuite
from editsuite.catalog.tasks import find_tasks, load_cases
from editsuite.runner.workload import load_workloads

COUNTERFACT_SIZE = 21_919

Record = dict[str, Any]


def flat(n: int) -> Record:
    return {
        "subject": f"Place {n}",
        "prompt": "{} is in",
        "target_true": "Peru",
        "target_new": "Norway",
        "paraphrase_1": "{} lies in",
        "paraphrase_2": "{} can be found in",
        "locality_prompt": f"The mayor of Place {n} is",
        "locality_answer": "Ann",
        "topic": f"topic {n % 10}",
    }


def rewrite(n: int) -> Record:
    targets = {"target_new": {"str": "Norway"}, "target_true": {"str": "Peru"}}
    return {"prompt": "{} is in", "subject": f"Place {n}", "relation_id": "P17", **targets}


def counterfact(n: int) -> Record:
    counts = {"paraphrase_prompts": 2, "neighborhood_prompts": 10, "generation_prompts": 10}
    probes = {key: [f"Place {n + i} lies in" for i in range(count)] for key, count in counts.items()}
    return {"case_id": n, "requested_rewrite": rewrite(n), **probes}


def zsre(n: int) -> Record:
    request = {"subject": f"Place {n}", "src": f"Where is Place {n}?", "alt": "Norway", "answers": ["Peru"]}
    return request | {"rephrase": f"Place {n} is where?", "loc": "who wrote it", "loc_ans": "Ann"}


def knowedit(n: int) -> Record:
    probes = [{"prompt": f"Fact {i} of Place {n} is", "ground_truth": [["a", "b", "c"]]} for i in range(10)]
    request = {"subject": f"Place {n}", "prompt": f"Place {n} is in", "target_new": "Norway"}
    return request | {"portability": {"Reasoning": probes}, "locality": {"Relation_Specificity": probes}}


def mquake(n: int) -> Record:
    answer = {"new_answer": "Harald", "new_answer_alias": ["Harald V"]}
    return {"requested_rewrite": [rewrite(n), rewrite(n + 1)], "questions": ["Who rules it?"] * 3, **answer}


def load(path: Path) -> None:
    load_cases(find_tasks(str(path))[0], None)


def jobs(folder: Path, size: int) -> Iterator[tuple[str, Callable[[], object]]]:
    frame = pd.DataFrame(map(flat, range(size)))
    writers: dict[str, Callable[[Path], object]] = {
        "csv": partial(frame.to_csv, index=False),
        "tsv": partial(frame.to_csv, index=False, sep="\t"),
        "xlsx": partial(frame.to_excel, index=False),
        "parquet": frame.to_parquet,
        "json": partial(frame.to_json, orient="records"),
        "jsonl": partial(frame.to_json, orient="records", lines=True),
    }
    for suffix, write in writers.items():
        write(path := folder / f"flat.{suffix}")
        yield f"load {suffix}", partial(load, path)
    for schema in (counterfact, zsre, knowedit, mquake):
        path = folder / f"{schema.__name__}.json"
        path.write_text(json.dumps([schema(n) for n in range(size)]))
        yield f"load the schema of {schema.__name__}", partial(load, path)
    task, published = folder / "counterfact.json", folder / "published"
    yield "validate counterfact", partial(editsuite.validate, task)
    yield "publish counterfact", partial(editsuite.publish, task, published, license="mit")
    yield "load the published folder", partial(load, published)


def scaling() -> None:
    print_header("CounterFact-shaped cases", "MB", "CPU seconds", "Microseconds a case")
    for size in (COUNTERFACT_SIZE, 10 * COUNTERFACT_SIZE):
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "counterfact.json")
            path.write_text(json.dumps([counterfact(n) for n in range(size)]))
            load_workloads("hierarchydata")  # so that imports do not count
            start = time.process_time()
            load_workloads(path)
            seconds = time.process_time() - start
            megabytes = path.stat().st_size / 1e6
        print_row(f"{size:,}", f"{megabytes:.0f}", f"{seconds:.1f}", f"{1e6 * seconds / size:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 20_000], help="numbers of cases")
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts, so imports do not")
    parser.add_argument(
        "--scaling",
        action="store_true",
        help="only load CounterFact's size and ten times that, as a run does",
    )
    args = parser.parse_args()
    if args.scaling:
        scaling()
        return

    seconds: dict[str, list[str]] = {}
    for size in args.sizes:
        with TemporaryDirectory() as scratch:
            for name, job in jobs(Path(scratch), size):
                fastest = min(repeat(job, "gc.enable()", number=1, repeat=args.repeats))
                seconds.setdefault(name, []).append(f"{fastest:.3f}")
    print_header("Seconds", *(f"{size:,} cases" for size in args.sizes))
    for name, cells in seconds.items():
        print_row(name, *cells)


if __name__ == "__main__":
    main()
