"""Milliseconds per case for each metric alone, under a rank-one edit of its own for each case."""

from itertools import islice

import torch
from harness import bench_for, now, parser, print_header, print_row

from editsuite import registry
from editsuite.catalog.tasks import find_tasks, load_cases
from editsuite.contracts import Edit, LowRank
from editsuite.engine import Engine, ModelSource


def rank_one(engine: Engine) -> Edit:
    """Random, since the time does not depend on what an edit says."""
    shape = engine.architecture
    down, up = torch.randn(shape.mlp_width, 1) / shape.mlp_width, torch.randn(1, shape.width)
    return Edit((LowRank(shape.mlp_output(shape.depth // 3), down, up),))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sizes", type=int, nargs="+", default=[4, 64], help="numbers of cases")
    options.add_argument("--metrics", nargs="+", default=[e.name for e in registry.installed("metric")])
    args = options.parse_args()
    cases = load_cases(find_tasks(str(args.data))[0], None).cases

    with bench_for(args):
        torch.set_num_threads(args.threads)
        engine = ModelSource(args.model, {"dtype": args.dtype}, args.device).load()
        print_header("Metric", *(f"{size} cases" for size in args.sizes))
        for name in args.metrics:
            metric, times = registry.find("metric", name).load()(), []
            having = (case for case in cases if list(metric.queries(case)))
            for size in args.sizes:  # other cases each time, since the unedited model's answers are kept
                if len(chosen := list(islice(having, size))) < size:
                    break
                start = now()
                answered = engine.answer([(rank_one(engine), metric.queries(case)) for case in chosen])
                for case, answers in zip(chosen, answered, strict=True):
                    metric.compute(case, answers)
                times.append(f"{1000 * (now() - start) / size:.0f}")
            if times:
                print_row(name, *times)


if __name__ == "__main__":
    main()
