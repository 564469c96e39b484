"""C, the second moment of a layer's keys over ordinary text, factored once for all edits."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from editsuite.contracts import EditSuiteError, describe, file_sha256
from editsuite.engine import cache
from editsuite.engine.architecture import Architecture
from editsuite.engine.corpus import Corpus, check_enough
from editsuite.engine.engine import Engine
from editsuite.engine.memory import release_freed_memory
from editsuite.engine.packing import Pack, Row

_RIDGE = 1e-6  # relative to each diagonal entry, and about the rounding error of an fp32 moment


class Covariance:
    """Holds the Cholesky factor of C in fp64, so that a solve is two triangular ones."""

    def __init__(self, moment: Tensor, tokens: int, device: torch.device) -> None:
        self.tokens = tokens
        matrix = moment.to("cpu" if device.type == "mps" else device).to(
            torch.float64, copy=True
        )  # MPS has no fp64
        diagonal = matrix.diagonal()
        # A ReLU unit that never fired would make C singular. It counts as an ordinary, independent one.
        diagonal.copy_(diagonal.where(diagonal > 0, diagonal[diagonal > 0].median()) * (1 + _RIDGE))
        self.factor, failed = torch.linalg.cholesky_ex(matrix)
        redundant = self.factor.diagonal() ** 2 < 10 * _RIDGE * diagonal
        if failed or not self.factor.diagonal().isfinite().all() or redundant.double().mean() > 0.25:
            raise EditSuiteError(
                f"The covariance of these {tokens:,} tokens is singular: mom2_dataset needs more varied text."
            )

    def solve(self, keys: Tensor) -> Tensor:
        """C^-1 k for each key: [keys, MLP width] -> the same in fp64, on the factor's device."""
        half = torch.linalg.solve_triangular(self.factor, keys.to(self.factor.device).double().T, upper=False)
        solved: Tensor = torch.linalg.solve_triangular(self.factor.T, half, upper=True)
        return solved.T

    def moment(self) -> Tensor:
        """C itself, in fp64."""
        return torch.mm(self.factor, self.factor.T)


def covariances(engine: Engine, layers: Sequence[int], corpus: Corpus) -> dict[int, Covariance]:
    """From the cache where possible. The other layers are computed in one pass and cached."""
    if corpus.kind == "npz":
        files = statistics_files(corpus, layers, engine.architecture)
        return {layer: _read_npz(file, engine) for layer, file in files.items()}
    key = [engine.fingerprint, corpus.identity()]
    stored = {layer: cache.load("covariance", [key, layer]) for layer in layers}
    # Processes on other machines have caches of their own.
    missing = engine.team.exchange([layer for layer in layers if stored[layer] is None])
    computed = _moments(engine, sorted({layer for own in missing for layer in own}), corpus)
    found = {}
    release_freed_memory()
    for layer in layers:
        cached = stored.pop(layer)
        entry = cached if cached and layer not in computed else computed[layer]
        found[layer] = Covariance(entry["moment"], int(entry["tokens"]), engine.device)
        if layer in computed:
            cache.store("covariance", [key, layer], computed.pop(layer))
    return found


def covariance_source(corpus: Corpus, layers: Sequence[int], architecture: Architecture) -> dict[str, Any]:
    """For `Editor.inputs`: what the covariances come from, with files known by their hashes."""
    if corpus.kind != "npz":
        return corpus.identity()
    return {
        "kind": "npz",
        "source": [file_sha256(f) for f in statistics_files(corpus, layers, architecture).values()],
    }


def _moments(engine: Engine, layers: Sequence[int], corpus: Corpus) -> dict[int, dict[str, Tensor]]:
    if not layers:
        return {}
    team = engine.team
    # Only a Hub dataset can be too large to tokenise ahead, which is what gives the time left.
    known = None if corpus.kind == "hub" else team.share(list(corpus.rows(engine)))
    total = corpus.tokens and corpus.tokens // team.size if known is None else sum(map(len, known))

    def own_sums() -> tuple[list[Tensor], int]:
        rows = islice(corpus.rows(engine), team.rank, None, team.size) if known is None else known
        return _sums(engine, layers, rows, total)

    release_freed_memory()
    sums, own_tokens = engine.budget.retrying(own_sums)
    tokens = sum(team.exchange(own_tokens))
    check_enough(tokens, engine.architecture)
    moments = {}
    for layer in layers:
        lower = (team.add_up(sums.pop(0)) / tokens).float().tril_()
        moments[layer] = {"moment": lower + lower.tril(-1).T, "tokens": torch.tensor([tokens])}
    return moments


@torch.no_grad()
def _sums(
    engine: Engine, layers: Sequence[int], rows: Iterable[Sequence[int]], total: int | None
) -> tuple[list[Tensor], int]:
    """K^T K of each layer, valid on and below the diagonal, and the number of tokens."""
    shape, budget = engine.architecture, engine.budget
    modules = [shape.mlp_output(layer) for layer in layers]
    exact = torch.float32 if engine.device.type == "mps" else torch.float64
    sums = [torch.zeros(shape.mlp_width, shape.mlp_width, dtype=exact, device=engine.device) for _ in layers]
    tokens = 0
    with engine.progress.bar("Computing the covariance (tokens)", total) as advance:
        for batch in budget.fill(rows, lambda row: budget.cost(len(row), trained_blocks=len(layers))):
            pack = Pack([Row(row) for row in batch], engine.device)
            counted = pack.index([token for row in pack.tokens for token in row])
            _, taps = engine.network.run(pack, stop=max(layers) + 1, tap=modules)
            for module, running in zip(modules, sums, strict=True):
                _add_lower_half(running, taps.pop(module)[0][counted].float())
            tokens += len(counted)
            advance(len(counted))
    return sums, tokens


def _add_lower_half(total: Tensor, keys: Tensor) -> None:
    """Adds K^T K on and below the diagonal, which is little over half of the product's work."""
    strip = 512
    for start in range(0, len(total), strip):
        total[start : start + strip, : start + strip] += (
            keys[:, start : start + strip].T @ keys[:, : start + strip]
        )


def statistics_files(corpus: Corpus, layers: Sequence[int], architecture: Architecture) -> dict[int, Path]:
    """An official file is named after its module: transformer.h.17.mlp.c_proj_float32_mom2_100000.npz."""
    path, files = Path(corpus.name), {}
    candidates = sorted(path.rglob("*.npz")) if path.is_dir() else [path]
    for layer in layers:
        module = architecture.mlp_output(layer)
        matches = [file for file in candidates if file.name.startswith(module)]
        if path.is_file() and len(layers) == 1 and not re.search(r"\.\d+\.", path.name):
            matches = [path]  # its name does not say which layer it is for
        if len(matches) != 1:
            raise EditSuiteError(
                f"mom2_dataset: {path} has {len(matches)} files named {module}*.npz; it needs one."
            )
        files[layer] = matches[0]
    return files


def _read_npz(file: Path, engine: Engine) -> Covariance:
    try:
        with np.load(file, allow_pickle=False) as statistics:
            total, tokens = torch.from_numpy(statistics["mom2.mom2"]), int(statistics["mom2.count"])
    except Exception as error:
        raise EditSuiteError(
            f"Cannot read mom2.mom2 and mom2.count from {file}: {describe(error)}"
        ) from error
    width = engine.architecture.mlp_width
    if total.shape != (width, width):
        raise EditSuiteError(
            f"{file} is for another model: it is {tuple(total.shape)} and this MLP is {width} wide."
        )
    return Covariance(total / tokens, tokens, engine.device)
