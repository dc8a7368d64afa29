"""Running chains for a model with nothing but the partition to sample.

This is `BirthDeathMove`'s transition without `pm.sample`, whose compiling and worker processes
take many times longer than the sampling. Chains run on threads, each from its own seed.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from bnpclass.base.compiling import is_first_use
from bnpclass.base.limits import check_array_size
from bnpclass.inference.settings import Settings
from bnpclass.partitions.family import Draws, Family, Parameters, Sampler, State, Walk, Walker
from bnpclass.partitions.transition import Adaptation, Transition, draw_start


def run_chains(
    family: Family, sampler: Sampler | Walker, parameters: Parameters, settings: Settings
) -> tuple[Draws, Draws]:
    """Return states and statistics, each with leading dimensions chain and draw."""
    rngs = np.random.default_rng(settings.random_seed).spawn(settings.chains)
    shape = settings.chains, settings.draws
    done, stop = [0] * settings.chains, threading.Event()

    def run(chain: int) -> None:
        walk = walks[chain]
        for draw in range(-settings.tune, settings.draws):
            if stop.is_set():
                return
            values = walk.step(draw < 0)
            if draw >= 0:
                stats[:, chain, draw] = values
                for name, array in states.items():
                    array[chain, draw] = walk.state[name]
            done[chain] += 1

    total = settings.chains * (settings.tune + settings.draws)
    with _progress(family, total, settings.progressbar) as show:
        walks: list[Walk] = [
            sampler.walk(rng, parameters)
            if isinstance(sampler, Walker)
            else _TransitionWalk(family, sampler, parameters, rng)
            for rng in rngs
        ]
        states = _allocate(walks[0].state, shape)
        stats = np.empty((len(walks[0].stat_names), *shape))
        with ThreadPoolExecutor(settings.cores) as pool:
            try:
                futures = {pool.submit(run, chain) for chain in range(settings.chains)}
                while futures:
                    finished, futures = wait(futures, timeout=0.2, return_when=FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    show(sum(done))
            finally:
                stop.set()  # on Ctrl-C the threads end after their current draw
    return states, dict(zip(walks[0].stat_names, stats, strict=True))


class _TransitionWalk:
    def __init__(
        self, family: Family, sampler: Sampler, parameters: Parameters, rng: np.random.Generator
    ) -> None:
        self.rng, self.sampler, self.parameters = rng, sampler, parameters
        self.transition, self.adaptation = Transition(family), Adaptation()
        self.stat_names = self.transition.stat_names
        self.state = draw_start(family, sampler, parameters, rng)

    def step(self, tune: bool) -> list[float]:
        self.state, values = self.transition(
            self.rng, self.sampler, self.state, self.parameters, self.adaptation, tune
        )
        return values


def _allocate(state: State, shape: tuple[int, int]) -> Draws:
    size = shape[0] * shape[1] * sum(np.size(value) for value in state.values())
    check_array_size("The trace", size, "Use fewer draws or a smaller capacity.")
    values = {name: np.asarray(value) for name, value in state.items()}
    return {name: np.empty(shape + value.shape, value.dtype) for name, value in values.items()}


@contextmanager
def _progress(family: Family, total: int, is_shown: bool) -> Iterator[Callable[[int], None]]:
    if not is_shown:
        yield lambda done: None
        return
    console = Console(stderr=True)
    if is_first_use(type(family)):
        console.print("Compiling the sampler for first use. Later fits start at once.")
    columns = "Sampling", BarColumn(), MofNCompleteColumn(), "draws", TimeElapsedColumn()
    with Progress(*columns, console=console, auto_refresh=False) as progress:
        task = progress.add_task("", total=total)
        yield lambda done: progress.update(task, completed=done, refresh=True)
