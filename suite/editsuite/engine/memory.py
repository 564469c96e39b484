"""Sizes batches in bytes."""

import ctypes
import platform
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import psutil
import torch
from transformers import PreTrainedModel

from editsuite.contracts import EditSuiteError, describe
from editsuite.engine.architecture import Architecture
from editsuite.engine.products import supports_repacking

T = TypeVar("T")
OUT_OF_MEMORY = (torch.OutOfMemoryError, MemoryError)

# A processor is at its full rate by about a thousand tokens a pass, so more memory would buy nothing.
_CPU_BYTES = 1_100_000_000
_CPU_OPERATIONS = 2e13  # two or three minutes of two cores
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + unused)
    return int(psutil.virtual_memory().available)


def keep_freed_memory() -> None:
    """Has glibc reuse large blocks, in this whole process.

    By default it maps each large tensor afresh, and the page faults cost up to a third of a training step.
    """
    if _GLIBC:
        trim_threshold, most_mappings = -1, -4  # from malloc.h
        _GLIBC.mallopt(trim_threshold, 2**31 - 1)
        _GLIBC.mallopt(most_mappings, 0)


def release_freed_memory() -> None:
    """For between phases, since the next one's tensors rarely fit the holes that the last one left."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def can_repack(model: PreTrainedModel) -> bool:
    """Whether the weights are few enough to keep two more copies of them for oneDNN."""
    room = min(1_400_000_000, free_bytes(model.device) // 4)
    return supports_repacking(model.device, model.dtype) and 2 * 4 * model.num_parameters() <= room


@dataclass
class Budget:
    """The bytes that one pass may hold, and what tokens cost. The edits in flight may hold as much again."""

    architecture: Architecture
    device: torch.device
    share: float = 1.0
    """Halved each time that the device runs out of memory all the same."""

    @property
    def bytes(self) -> int:
        free = free_bytes(self.device) // 3
        return int(self.share * (free if self.device.type == "cuda" else min(free, _CPU_BYTES)))

    def cases_in_flight(self, operations_each: float = 0) -> int:
        """Enough to fill the device, and few enough that results are written every few minutes."""
        if self.device.type != "cpu":
            return 512
        return max(int(min(_CPU_OPERATIONS / max(operations_each, 1), 32)), 1)

    def retrying(self, work: Callable[[], T]) -> T:
        """Halves the budget and tries again for as long as `work` runs out of memory."""
        while True:
            try:
                return work()
            except OUT_OF_MEMORY as error:
                if self.share < 2**-9:
                    raise EditSuiteError(
                        f"Even the smallest batch does not fit: {describe(error)}"
                    ) from error
            self.share /= 2  # outside the handler, whose traceback holds the failed batch's tensors

    def cost(self, tokens: int, *, scored: int = 0, remembered: int = 0, trained_blocks: int = 0) -> int:
        """An estimate for a row, in fp32.

        `scored` of its tokens get logits, `remembered` others keep their keys and values, and
        `trained_blocks` keep their activations for the backward pass.
        """
        shape = self.architecture
        attention = 2 * (tokens + remembered) * shape.width // 64  # scores and weights, at 64 dims a head
        block = 9 * shape.width + 3 * shape.mlp_width + attention
        floats = tokens * block * (trained_blocks + 3) + scored * 4 * shape.vocab_size
        return 4 * (floats + remembered * 2 * shape.width * shape.depth)

    def fill(self, items: Iterable[T], cost: Callable[[T], int]) -> Iterator[list[T]]:
        """Consecutive batches that each fit. An item too large for any goes alone."""
        batch: list[T] = []
        used, limit = 0, self.bytes
        for item in items:
            size = cost(item)
            if batch and used + size > limit:
                yield batch
                batch, used = [], 0
            batch.append(item)
            used += size
        if batch:
            yield batch
