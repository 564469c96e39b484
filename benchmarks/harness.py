"""What the benchmarks share: their options, fresh processes, and tables."""

import argparse
import json
import os
import platform
import re
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from time import perf_counter
from typing import Any, ParamSpec, TypeVar

import torch
import transformers

import editsuite
from editsuite.contracts import Run
from editsuite.results import load_runs

P = ParamSpec("P")
T = TypeVar("T")

EDITSUITE = (sys.executable, "-m", "editsuite")
LOCATING = {"rome", "r_rome", "memit", "alphaedit"}
_GB_PER_RSS_UNIT = 1e-9 if sys.platform == "darwin" else 1024e-9


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_gb: float
    """Of host memory. A process starts with its parent's peak, so the parent never loads a model."""
    runs: Sequence[Run] = ()


@dataclass(frozen=True)
class Bench:
    args: argparse.Namespace
    scratch: Path

    def folder(self) -> Path:
        return Path(mkdtemp(dir=self.scratch))

    def task(self, indices: Sequence[int]) -> Path:
        """A file of these records of --data."""
        records, file = json.loads(self.args.data.read_bytes()), self.folder() / "cases.json"
        if max(indices) >= len(records):
            sys.exit(f"{self.args.data} has only {len(records)} cases.")
        file.write_text(json.dumps([records[index] for index in indices]))
        return file

    def options(self, editor: str, indices: Sequence[int], **more: Any) -> dict[str, Any]:
        """For `editsuite run`, with an output folder from which nothing can be resumed."""
        args = self.args
        options = {"task": self.task(indices), "editor": editor, "model": args.model, "device": args.device}
        if LOCATING & set(editor.split(",")):
            options["editor_args"] = f"mom2_dataset={args.mom2_dataset}"
        return options | {"model_args": f"dtype={args.dtype}", "output_path": self.folder()} | more


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="a JSON file in CounterFact's schema")
    parser.add_argument("--model", default="openai-community/gpt2", help="a Hub name or a folder")
    parser.add_argument("--dtype", default="float32", help="for both sides")
    parser.add_argument("--device", default="cpu", help="for both sides")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads(), help="for both sides")
    return parser


def editing_parser(description: str | None) -> argparse.ArgumentParser:
    options = parser(description)
    options.add_argument("--editors", default="rome,memit,lora,ft", help="a comma list")
    options.add_argument("--mom2_dataset", default="model", help="'model' or a text file")
    return options


@contextmanager
def bench_for(args: argparse.Namespace) -> Iterator[Bench]:
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(args.threads)
    os.environ |= {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    print(f"{args.model} in {args.dtype} on {_hardware(args.device)}, {args.threads} thread(s); ", end="")
    print(f"torch {torch.__version__}, transformers {transformers.__version__}\n")
    with TemporaryDirectory() as scratch:
        yield Bench(args, Path(scratch))


def _hardware(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{name[1] if name else platform.processor()} ({torch.backends.cpu.get_cpu_capability()})"


def in_fresh_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def now() -> float:
    """The time once the accelerator has caught up."""
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return perf_counter()


def time_process(command: Sequence[str]) -> Measured:
    with TemporaryFile("w+") as output:
        start = perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{output.read()}")
    return Measured(seconds, usage.ru_maxrss * _GB_PER_RSS_UNIT)


def flags(options: dict[str, Any]) -> list[str]:
    return [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]


def time_command(options: dict[str, Any], start: Sequence[str] = EDITSUITE) -> Measured:
    """The whole of `editsuite run`: start-up, editing, scoring and the report."""
    measured = time_process([*start, "run", *flags(options)])
    return Measured(measured.seconds, measured.peak_gb, load_runs([options["output_path"]]))


def time_call(options: dict[str, Any]) -> Measured:
    """`editsuite.run` in this process, which has imported torch and transformers."""
    start = now()
    results = editsuite.run(**options, quiet=True)
    seconds = now() - start
    if results.failed:
        raise RuntimeError(f"{options['editor']}: {results.samples['error'].dropna().iloc[0]}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _GB_PER_RSS_UNIT
    return Measured(seconds, peak, load_runs([options["output_path"]]))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))
