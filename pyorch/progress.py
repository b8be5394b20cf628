"""Progress bars and notices on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console


class Progress:
    """Tells the user what is happening, unless `quiet`."""

    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    @contextmanager
    def bar(self, label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Show a bar, and give a function that any thread can call to advance it."""
        if self._console.quiet:
            yield lambda steps: None
            return
        display = bars.Progress(
            bars.TextColumn("{task.description:<36}", markup=False),
            bars.BarColumn(bar_width=24),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=self._console,
            refresh_per_second=4,
        )
        with display:
            task = display.add_task(label, total=total)
            yield lambda steps: display.advance(task, steps)
            display.update(task, total=1, completed=1)
