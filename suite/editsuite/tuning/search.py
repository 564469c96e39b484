"""Proposes settings with Optuna, and says when to give one up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import log, prod
from random import Random
from typing import Any

import optuna

from editsuite.tuning.budget import WHOLE_TRIALS
from editsuite.tuning.trials import FIRST_BATCH

_RANDOM_TRIALS = 4

Place = tuple[int, ...]
"""For each setting, the index of its value."""


@dataclass
class Proposal:
    settings: dict[str, Any]
    _trial: optuna.Trial
    loss: float | None = None
    """On the cases so far."""

    def promising(self, loss: float, cases: int) -> bool:
        """Successive halving: only the better half of those that reach so many cases gets more."""
        self.loss = loss
        self._trial.report(loss, cases)
        return not self._trial.should_prune()


def proposals(
    candidates: Mapping[str, Sequence[Any]], start: Mapping[str, Any], seed: int
) -> Iterator[Proposal]:
    """Each combination once, from `start` on. Candidates are in order, so neighbours behave alike."""
    sizes, draw = [len(values) for values in candidates.values()], Random(seed)
    halving = optuna.pruners.SuccessiveHalvingPruner(min_resource=FIRST_BATCH, reduction_factor=2)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.GPSampler(seed=seed, n_startup_trials=1 + _RANDOM_TRIALS),
        pruner=halving if prod(sizes) > WHOLE_TRIALS else optuna.pruners.NopPruner(),
    )
    space: dict[str, optuna.distributions.BaseDistribution] = {
        key: optuna.distributions.IntDistribution(0, len(values) - 1) for key, values in candidates.items()
    }

    def ask(place: Sequence[int] | None = None) -> tuple[optuna.Trial, Place]:
        if place is not None:
            study.enqueue_trial(dict(zip(candidates, place, strict=True)))
        trial = study.ask(space)
        return trial, tuple(trial.params[key] for key in candidates)

    first = [values.index(start[key]) for key, values in candidates.items()]
    tried: set[Place] = set()
    worst = 0.0
    while len(tried) < prod(sizes):
        trial, place = ask(None if tried else first)
        if place in tried:  # the same cases would give the same scores
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            trial, place = ask(_untried_near(place, sizes, tried, draw))
        tried.add(place)
        yield (proposal := Proposal({k: candidates[k][i] for k, i in trial.params.items()}, trial))
        # One that was given up or could not run still tells the sampler where not to look.
        worst = max(worst, proposal.loss or 0)
        study.tell(trial, log(0.25 + (worst if proposal.loss is None else proposal.loss)))


def _untried_near(place: Place, sizes: Sequence[int], tried: set[Place], draw: Random) -> Place:
    walk = list(place)
    while tuple(walk) in tried:
        axis = draw.randrange(len(walk))
        walk[axis] = min(max(walk[axis] + draw.choice((-1, 1)), 0), sizes[axis] - 1)
    return tuple(walk)
