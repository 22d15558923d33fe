"""Running the messages: how much to damp them, and when to stop."""

import numpy as np

from affinitas.runtime.arrays import Array, Flags, Floats
from affinitas.solve.forecast import Forecast
from affinitas.solve.messages.state import Messages
from affinitas.solve.messages.sweep import RECORD
from affinitas.solve.rows import Rows
from affinitas.solve.solution import MessageRun, Settings, Stop

# These were tuned on the sets of the defaults benchmark. Times are in units of 1 / (1 - damping)
# iterations, which is how long a damped message takes to follow a change.

#: The more points a cluster has, the more of them answer a change at once, and overshoot. So the
#: damping starts at 1 - `_STEP` / sqrt(size), within these bounds.
_STEP, _FIRST_DAMPING = 1.5, (0.6, 0.95)
#: On oscillation the step shrinks by this factor, up to this damping.
_CALMING, _MOST_DAMPING = 0.6, 0.97
#: The time between two looks at the run, and the most time; and the same as iterations.
_PERIOD, _MOST_TIME, _TEXTBOOK_PERIOD, _LEAST_MAX_ITER = 1.25, 100, 64, 200
#: Movement below this share of the cost counts as settled: before a search, and with none.
_TOLERANCE, _FINE_TOLERANCE = 0.05, 0.002
#: A level objective counts too: over this many periods, with this progress and drift at most.
_LEVEL_PERIODS, _LEVEL_PROGRESS, _LEVEL_DRIFT = 6, 0.02, 0.5
#: Before a search, unsettled messages get this many passes over the rows, and up to the second
#: number while that takes fewer than this many more pairs.
_PASSES, _MOST_PASSES, _SPARE_WORK = 100, 240, 50_000_000
#: Unless the run is exact, rows may grow to twice their size and this many pairs more.
_SPARE_PAIRS = 500_000
#: Oscillation is this many changes a cluster in a period, or this many periods, in either case
#: without the drift falling to this share.
_CROWD, _LONG_PERIODS, _SLOWING = 8, 12, 0.8
#: Points that tie exactly would wait for each other for ever; this share of a cost parts them.
_JITTER = 1e-6


def pass_messages(
    rows: Rows, forecast: Forecast, settings: Settings, exact: bool
) -> tuple[Flags, Floats, MessageRun]:
    """The exemplars, and the belief in each point, once the settings' rule or ours says stop."""
    problem = rows.problem
    if settings.textbook and not problem.n_clusters and (plain := _all_alike(rows)) is not None:
        return plain, problem.preference, MessageRun(np.zeros(0, RECORD), "settled", exact=True)
    preference = problem.preference - forecast.price
    ceiling = np.maximum(preference, rows.pool.similarity[rows.pool.start + 1])
    if not settings.textbook:
        cost = np.where(problem.allowed, ceiling - preference, 0.0)
        preference -= _JITTER * cost * np.random.default_rng(settings.seed).random(problem.size)
    messages = Messages(rows, preference, None if exact else 2 * rows.stored + _SPARE_PAIRS)
    stop = _iterate(messages, float(ceiling.sum()), forecast, settings)
    run = MessageRun(messages.history, stop, exact=not messages.is_cut_short.any())
    return messages.is_exemplar, messages.belief, run


def _iterate(messages: Messages, ceiling: float, forecast: Forecast, settings: Settings) -> Stop:
    rows, window, spent, calm_until = messages.rows, settings.convergence_iter, 0, 0
    damping = settings.damping or float(
        np.clip(1 - _STEP / np.sqrt(forecast.size), *_FIRST_DAMPING)
    )
    tolerance, budget = _TOLERANCE if settings.polish else _FINE_TOLERANCE, np.inf
    if settings.polish and not (settings.damping or settings.max_iter or window):
        budget = min(_PASSES * rows.stored + _SPARE_WORK, _MOST_PASSES * rows.stored)
    while True:
        usual = max(_LEAST_MAX_ITER, int(_MOST_TIME / (1 - damping)) + (window or 0))
        if messages.iteration >= (last := settings.max_iter or usual):
            return "max_iter"
        settings.progress("Passing messages", messages.iteration, last)
        period = int(np.ceil(_PERIOD / (1 - damping)))
        period = _TEXTBOOK_PERIOD if settings.damping and window else period
        messages.advance(min(period, last - messages.iteration), damping, window)
        if (
            messages.has_stood(window)
            if window
            else _is_settled(messages.history, period, ceiling, tolerance)
        ):
            return "settled"
        if (spent := spent + period * rows.stored) > budget:
            return "budget"
        due = not settings.damping and messages.iteration >= calm_until
        if due and _oscillates(messages.history, period, forecast):
            damping = min(_MOST_DAMPING, 1 - _CALMING * (1 - damping))
            calm_until = messages.iteration + 2 * period


def _all_alike(rows: Rows) -> Flags | None:
    """scikit-learn's answer where all similarities, and all preferences, are equal."""
    problem, pool = rows.problem, rows.pool
    nearest, preference = pool.similarity[pool.start + 1], problem.preference
    if preference.min() < preference.max() or nearest.min() < nearest.max() or problem.fixed.any():
        return None
    points = np.arange(problem.size)
    for i in points:
        row, others = np.full(problem.size - 1, i), points[points != i]
        if (problem.weighted(problem.source.pairs(row, others), row) != nearest[0]).any():
            return None
    return problem.flags(points if preference[0] > nearest[0] else points[:1])


def _is_settled(history: Array, period: int, ceiling: float, tolerance: float) -> bool:
    """Whether the messages have all but stopped moving, or the objective has long been level.

    A set of exemplars that stands still proves nothing: it also does so while the messages are
    still on their way down to a low preference.
    """
    if len(history) < 3 * period:
        return False
    net, drift = history["net_similarity"], history["drift"]
    scale = max(ceiling - net[-1], _JITTER * drift.max(), 1e-12 * abs(ceiling))
    recent = slice(-period, None)
    if drift[recent].mean() <= tolerance * scale and np.ptp(net[recent]) <= tolerance * scale:
        return True
    # A few exemplars may flicker for ever without getting anywhere.
    span = _LEVEL_PERIODS * period
    if len(history) < 3 * span or history["n_clusters"][-span:].max() == 0:
        return False
    progress = abs(net[-span:].mean() - net[-2 * span : -span].mean())
    return bool(
        progress <= _LEVEL_PROGRESS * scale and drift[-span:].mean() <= _LEVEL_DRIFT * scale
    )


def _oscillates(history: Array, period: int, forecast: Forecast) -> bool:
    """Whether crowds of exemplars come and go, or the messages fail to slow down."""
    if len(history) < 3 * period:
        return False
    recent, before = history[-period:], history[-2 * period : -period]
    crowded = recent["changed"].sum() > _CROWD * (forecast.clusters + 1)
    slowing = recent["drift"].sum() < _SLOWING * before["drift"].sum()
    return bool(not slowing and (crowded or len(history) > _LONG_PERIODS * period))
