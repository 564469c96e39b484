"""The processes that torchrun or accelerate started for one command, and what passes between them."""

import atexit
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TypeVar

import safetensors.torch
import torch
from torch import Tensor, distributed

from editsuite.contracts import EditSuiteError

T = TypeVar("T")

# One process may wait for another's whole batch. One that dies is noticed at once, by its closed socket.
_PATIENCE = timedelta(hours=6)
_VALUE, _FAULT = b"=", b"!"


class SharedFault(EditSuiteError):
    """A fault of one process or more, which every process raises."""


class _Loss(EditSuiteError):
    pass


@dataclass(frozen=True)
class Team:
    """Every process must make the same exchanges in the same order. A team of one exchanges nothing."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def exchange(self, value: T) -> list[T]:
        """Every process's value, by rank. It travels as JSON."""
        if self.size == 1:
            return [value]
        return [json.loads(message) for message in self._gather(json.dumps(value).encode())]

    def rejoin(self, own: Sequence[T]) -> list[T]:
        """From a result for each item of this process's `share`, those of all items in their order."""
        parts = self.exchange(list(own))
        return [parts[i % self.size][i // self.size] for i in range(sum(map(len, parts)))]

    def pool(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The tensors of all processes."""
        messages = self._gather(safetensors.torch.save({name: x.clone() for name, x in tensors.items()}))
        return {name: x for message in messages for name, x in safetensors.torch.load(message).items()}

    def add_up(self, tensor: Tensor) -> Tensor:
        if self.size == 1:
            return tensor
        self.exchange(None)  # where a process that has failed would be waiting
        return _sum(tensor).to(tensor.device)

    @contextmanager
    def in_step(self) -> Iterator[None]:
        """All processes leave this together, and a fault of one is raised in all at their next exchange."""
        try:
            yield
        except (SharedFault, _Loss):
            raise
        except (EditSuiteError, OSError) as error:
            if self.size > 1:
                with suppress(_Loss):
                    self._gather(str(error).encode(errors="backslashreplace"), _FAULT)
            raise
        self.exchange(None)

    def _gather(self, content: bytes, kind: bytes = _VALUE) -> list[bytes]:
        """Not `all_gather_object`, which would unpickle what comes over the network."""
        message = kind + content
        lengths = _sum(torch.eye(self.size, dtype=torch.long)[self.rank] * len(message)).tolist()
        # gloo gathers only tensors of one size.
        padded = torch.frombuffer(bytearray(message.ljust(max(lengths))), dtype=torch.uint8)
        received = [torch.empty_like(padded) for _ in lengths]
        with _noticing_a_loss():
            distributed.all_gather(received, padded)
        messages = [x[:length].numpy().tobytes() for x, length in zip(received, lengths, strict=True)]
        for rank, each in enumerate(messages):
            if each.startswith(_FAULT):
                where = f"In process {rank}: " if len(set(messages)) > 1 else ""
                raise SharedFault(where + each[1:].decode())
        return [each[1:] for each in messages]


@cache
def launched_team() -> Team:
    """A program that has set up torch.distributed for itself is left alone: it may call from one process."""
    if os.environ.get("WORLD_SIZE", "1") == "1" or distributed.is_initialized():
        return Team()
    try:
        # gloo on GPUs too: little passes between processes, and all of it starts or ends on the host.
        distributed.init_process_group("gloo", timeout=_PATIENCE)
    except (RuntimeError, ValueError) as error:
        raise EditSuiteError(f"WORLD_SIZE is set, but the processes cannot meet: {error}") from error
    atexit.register(_disband)
    return Team(distributed.get_rank(), distributed.get_world_size())


def _disband() -> None:
    """gloo's threads must end before the interpreter does, or the process may abort as it exits."""
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _sum(tensor: Tensor) -> Tensor:
    total = tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
    with _noticing_a_loss():
        distributed.all_reduce(total)
    return total


@contextmanager
def _noticing_a_loss() -> Iterator[None]:
    """gloo raises a plain RuntimeError, for a closed connection as for a timeout."""
    try:
        yield
    except RuntimeError as error:
        raise _Loss(
            "Another process of this run has stopped. Finished cases are kept, and the same command resumes."
        ) from error
