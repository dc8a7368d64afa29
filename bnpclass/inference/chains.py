"""Running chains for a model with nothing but our own variables to sample.

These are the step methods' transitions without `pm.sample`, whose compiling and worker processes
take many times longer than the sampling. Chains run on threads, each from its own seed.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from bnpclass.base.compiling import announcing
from bnpclass.base.limits import check_array_size
from bnpclass.inference.settings import Settings
from bnpclass.partitions.family import Draws, State, Walk


class Chains:
    """Chains that can go on after a look at their draws, of which they keep a fixed number."""

    def __init__(self, start: Callable[[np.random.Generator], Walk], settings: Settings) -> None:
        self.start, self.settings = start, settings
        self.walks: list[Walk] = []
        self.kept = np.empty(0, np.int64)  # the numbers of the kept draws, from the end of tuning
        self.length = -settings.tune
        self.states: Draws = {}
        self.stats: Draws = {}

    def run(self, length: int) -> None:
        """Go on to `length` draws after tuning. The kept draws are spread over nearly all."""
        settings, first = self.settings, self.length
        done, stop = [0] * settings.chains, threading.Event()

        def advance(chain: int) -> None:
            walk = self.walks[chain]
            for draw in range(first, length):
                if stop.is_set():
                    return
                values = walk.step(draw < 0)
                if draw in slots:
                    for name, value in zip(self.stats, values, strict=True):
                        self.stats[name][chain, slots[draw]] = value
                    for name, value in walk.state.items():
                        self.states[name][chain, slots[draw]] = value
                done[chain] += 1

        label = "Sampling further" if self.walks else "Sampling"
        with _progress(label, settings.chains * (length - first), settings.progressbar) as show:
            self._begin()  # which refuses a trace that is too large
            slots = self._make_room(length)
            with ThreadPoolExecutor(settings.cores) as pool:
                try:
                    futures = {pool.submit(advance, chain) for chain in range(settings.chains)}
                    while futures:
                        finished, futures = wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION)
                        for future in finished:
                            future.result()
                        show(sum(done))
                finally:
                    stop.set()  # on Ctrl-C the threads end after their current draw

    def _begin(self) -> None:
        if not self.walks:
            shape = self.settings.chains, self.settings.draws
            rngs = np.random.default_rng(self.settings.random_seed).spawn(shape[0])
            self.walks = list(map(self.start, rngs))
            self.states = _allocate(self.walks[0].state, shape)
            self.stats = {name: np.empty(shape) for name in self.walks[0].stat_names}

    def _make_room(self, length: int) -> dict[int, int]:
        """Thin the draws kept so far. Return the slot of each new draw that will be kept."""
        settings, first = self.settings, self.length
        # Chains that needed longer may also have needed longer to forget their start.
        wanted = np.linspace(0.1 * (length - settings.draws), length - 1, settings.draws).round()
        new, n_old = wanted[wanted >= first].astype(np.int64), int(np.sum(wanted < first))
        candidates = (
            np.flatnonzero(self.kept >= min(wanted[0], self.kept[-n_old])) if n_old else new[:0]
        )
        old = candidates[np.linspace(0, len(candidates) - 1, n_old).round().astype(np.int64)]
        for array in (*self.states.values(), *self.stats.values()):
            array[:, :n_old] = array[:, old]
        self.kept, self.length = np.append(self.kept[old], new), length
        return dict(zip(new.tolist(), range(n_old, settings.draws), strict=True))


def _allocate(state: State, shape: tuple[int, int]) -> Draws:
    size = shape[0] * shape[1] * sum(np.size(value) for value in state.values())
    check_array_size("The trace", size, "Use fewer draws or a smaller capacity.")
    values = {name: np.asarray(value) for name, value in state.items()}
    return {name: np.empty(shape + value.shape, value.dtype) for name, value in values.items()}


@contextmanager
def _progress(label: str, total: int, is_shown: bool) -> Iterator[Callable[[int], None]]:
    if not is_shown:
        yield lambda done: None
        return
    console, message = (
        Console(stderr=True),
        "Compiling the sampler for first use. Later fits start at once.",
    )
    columns = label, BarColumn(), MofNCompleteColumn(), "draws", TimeElapsedColumn()
    with (
        Progress(*columns, console=console, auto_refresh=False) as progress,
        announcing(lambda: console.print(message)),
    ):
        task = progress.add_task("", total=total)
        yield lambda done: progress.update(task, completed=done, refresh=True)
