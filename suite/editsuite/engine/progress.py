"""Progress bars with the time left, and the seconds that each phase took."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import perf_counter

from rich import progress as rich
from rich.console import Console
from rich.text import Text

Advance = Callable[[int], None]


class Progress:
    """Draws on standard error. In a log file, it writes a line every half minute instead."""

    def __init__(self, quiet: bool = True) -> None:
        self.console = Console(stderr=True, quiet=quiet)
        self.seconds: dict[str, float] = defaultdict(float)
        self._animated = not quiet and (self.console.is_terminal or self.console.is_jupyter)
        self._bars = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(bar_width=24),
            rich.MofNCompleteColumn(),
            rich.TimeElapsedColumn(),
            rich.TimeRemainingColumn(),
            rich.TextColumn("left"),
            console=self.console,
            speed_estimate_period=3600,  # a batch can take minutes
            refresh_per_second=2,
            transient=True,
        )

    def say(self, text: str, style: str = "") -> None:
        self.console.print(Text(text, style), soft_wrap=True)

    @contextmanager
    def timed(self, phase: str) -> Iterator[None]:
        """Counts the time towards `phase`, except for what a phase inside it claims."""
        start = perf_counter() - sum(self.seconds.values())
        try:
            yield
        finally:
            elapsed = perf_counter() - sum(self.seconds.values()) - start
            self.seconds[phase] += elapsed

    @contextmanager
    def bar(self, description: str, total: int | None, summary: bool = True) -> Iterator[Advance]:
        """Yields a function to call with each amount done. A bar inside another leaves no line behind."""
        outermost = not self._bars.tasks
        task_id = self._bars.add_task(description, total=total)
        task = self._bars.tasks[-1]
        self._bars.advance(task_id, 0)  # rich needs two samples for an estimate
        logged = perf_counter()

        def advance(amount: int) -> None:
            nonlocal logged
            self._bars.advance(task_id, amount)
            if not self._animated and perf_counter() - logged > 30 and task.time_remaining:
                logged = perf_counter()
                self.say(
                    f"{description}: {task.completed:,.0f} of {total:,}, {task.time_remaining:.0f} s left"
                )

        with ExitStack() as stack:
            stack.callback(self._bars.remove_task, task_id)
            if outermost and self._animated:
                stack.enter_context(self._bars)
            yield advance
        if outermost and summary:
            self.say(f"{description}: {task.completed:,.0f} in {task.elapsed:.0f} s", "dim")
