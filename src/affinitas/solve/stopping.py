"""Running the messages: how much to damp them, and when to stop."""

import numpy as np

from affinitas.runtime.arrays import Array, Floats
from affinitas.solve.messages import Messages
from affinitas.solve.problem import Run, Settings
from affinitas.solve.rows import Rows
from affinitas.solve.sizing import Forecast

_MOST_DAMPING = 0.97


def pass_messages(rows: Rows, forecast: Forecast, settings: Settings) -> tuple[Messages, Run]:
    """Iterate on filled rows until the settings' rule, or else the automatic one, says stop."""
    problem = rows.problem
    preference = problem.preference - forecast.price
    nearest = rows.pool.similarity[rows.pool.start + 1]
    ceiling = np.maximum(preference, nearest)
    if not settings.textbook:
        preference = _jittered(preference, ceiling, settings.seed)
    # Light rows and oscillation make rows deep; only an exact run is obliged to follow them down.
    budget = None if settings.method == "exact" else 2 * rows.stored + 500_000
    messages = Messages(rows, preference, budget)

    # The more points a cluster has, the more of them answer a change at once, and overshoot.
    damping = settings.damping or float(np.clip(1 - 1.5 / np.sqrt(forecast.size), 0.6, 0.95))
    window, tolerance = settings.convergence_iter, 0.05 if settings.polish else 0.002
    converged, calm_until = False, 0
    # Where a polish follows anyway, messages that will not settle are worth only so much work.
    hands_over = settings.polish and not (settings.damping or settings.max_iter or window)
    patience = min(100 * rows.stored + 50_000_000, 240 * rows.stored) if hands_over else np.inf
    spent = 0
    while not converged:
        last = settings.max_iter or max(200, int(100 / (1 - damping)) + (window or 0))
        if messages.iteration >= last:
            break
        settings.progress("Passing messages", messages.iteration, last)
        period = 64 if settings.damping and window else int(np.ceil(1.25 / (1 - damping)))
        messages.advance(min(period, last - messages.iteration), damping, window)
        if window:
            converged = messages.has_stood(window)
        else:
            converged = _settled(messages.history, period, float(ceiling.sum()), tolerance)
        spent += period * rows.stored
        converged |= spent > patience
        due = not settings.damping and messages.iteration >= calm_until
        if due and _oscillates(messages.history, period, forecast):
            damping = min(_MOST_DAMPING, 1 - 0.6 * (1 - damping))
            calm_until = messages.iteration + 2 * period
    return messages, Run(messages.history, converged, exact=not messages.finish())


def _jittered(preference: Floats, ceiling: Floats, seed: int) -> Floats:
    """Points that tie exactly would wait for each other for ever; a millionth tells them apart."""
    cost = np.where(preference > -np.inf, ceiling - preference, 0.0)
    return preference - 1e-6 * cost * np.random.default_rng(seed).random(len(cost))


def _settled(history: Array, period: int, ceiling: float, tolerance: float) -> bool:
    """Whether the messages have all but stopped moving, or the objective has long been level.

    A set of exemplars that stands still proves nothing: it also does so while the messages are
    still on their way down to a low preference.
    """
    if len(history) < 3 * period:
        return False
    net, drift = history["net_similarity"], history["drift"]
    scale = max(ceiling - net[-1], 1e-6 * drift.max(), 1e-12 * abs(ceiling))
    recent = slice(-period, None)
    if drift[recent].mean() <= tolerance * scale and np.ptp(net[recent]) <= tolerance * scale:
        return True
    # A few exemplars may flicker for ever without getting anywhere.
    span = 6 * period
    if len(history) < 3 * span or history["n_clusters"][-span:].max() == 0:
        return False
    progress = abs(net[-span:].mean() - net[-2 * span : -span].mean())
    return bool(progress <= 0.02 * scale and drift[-span:].mean() <= 0.5 * scale)


def _oscillates(history: Array, period: int, forecast: Forecast) -> bool:
    """Whether crowds of exemplars come and go, or the messages fail to slow down."""
    if len(history) < 3 * period:
        return False
    recent, before = history[-period:], history[-2 * period : -period]
    crowded = recent["changed"].sum() > 8 * forecast.clusters + 8
    slowing = recent["drift"].sum() < 0.8 * before["drift"].sum()
    return bool(not slowing and (crowded or len(history) > 12 * period))
