"""What a run used and what it found, in one screenful."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from affinitas.estimator import AffinityPropagation
from affinitas.runtime.arrays import Floats, Indices
from affinitas.solve.solution import STOPS

from .clustering import Clustering
from .dataset import Dataset
from .messages import count, listing
from .screen import Screen

_CLUSTERS, _FEATURES, _FARTHEST = 15, 8, 5


def show(result: Clustering, screen: Screen) -> None:
    if screen.quiet:
        return
    data = result.data
    show_fit(result, len(data.rows), screen)
    sizes = np.bincount(result.labels)
    _show_clusters(result, sizes, screen)
    mean = np.average(result.similarity, weights=data.weight)
    facts = {"Mean distance": f"{-mean + 0:,.1f} {unit}"} if (unit := data.metric.unit) else {}
    if len(sizes) > _CLUSTERS:
        facts["Not shown"] = count(len(sizes) - _CLUSTERS, "smaller cluster")
    if len(alone := data.rows[result.exemplars[sizes == 1]] + 1):
        facts["Single-point clusters"] = f"row{'s' * (len(alone) > 1)} {listing(alone, 8)}"
    screen.facts(facts)
    _show_farthest(result, screen)


def show_fit(result: Clustering, rows: int, screen: Screen) -> None:
    data, model = result.data, result.model
    found = f"{count(len(result.exemplars), 'cluster')} in {count(rows, 'row')}"
    took = f"{result.seconds:.2f} s"
    if result.compiling:
        took += f", of which {result.compiling:.2f} s to compile on first use"
    screen.say(f"{found} ({data.metric.name}, {model.method_} method, {took})", "bold")
    # A person who is watching has seen the plan as the fit began.
    plan = {} if screen.live else {"Plan": model.plan_}
    screen.facts(data.describe() | plan | _quality(model))


def show_assigned(sizes: Indices, rows: int, notes: Sequence[str], screen: Screen) -> None:
    """How many of the rows `predict` placed, given the number in each cluster."""
    clusters = f"{np.count_nonzero(sizes):,} of {count(len(sizes), 'cluster')}"
    screen.say(f"{count(int(sizes.sum()), 'row')} in {clusters}", "bold")
    if skipped := rows - int(sizes.sum()):
        notes = [*notes, f"{count(skipped, 'row')} got no cluster"]
    screen.facts({"Notes": "; ".join(notes)})


def show_sizes(sizes: Indices, exemplar_rows: Indices, screen: Screen) -> None:
    shown = np.argsort(-sizes, kind="stable")[:_CLUSTERS]
    title = "Clusters" if len(shown) == len(sizes) else f"The {len(shown)} largest clusters"
    screen.table(title, _numbers(shown, sizes, exemplar_rows), {})


def _numbers(
    shown: Indices, sizes: Indices, exemplar_rows: Indices, mass: Floats | None = None
) -> dict[str, list[str]]:
    numbers = {"cluster": list(map(str, shown)), "size": [f"{size:,}" for size in sizes[shown]]}
    if mass is not None:
        numbers["weight"] = [f"{share:.1%}" for share in mass[shown] / mass.sum()]
    return numbers | {"exemplar_row": list(map(str, exemplar_rows[shown] + 1))}


def shortlist(counts: list[int], stands_out: bool) -> str:
    listed = f"k = {listing(counts, 5)}"
    if stands_out:
        return f"{listed}; {counts[0]} stands out"
    return f"{listed}; no count stands out, so choose one that suits you with -k"


def _quality(model: AffinityPropagation) -> dict[str, str]:
    facts = {}
    if hasattr(model, "shortlist_"):
        facts["Shortlist"] = shortlist(model.shortlist_, model.stands_out_)
    single = not (model.n_clusters or np.ndim(model.preference_))
    preference = f" at preference {model.preference_:.6g}" if single else ""
    facts["Objective"] = (
        f"net similarity {model.net_similarity_:.6g}{preference}; {STOPS[model.stop_reason_]}"
    )
    if model.certify:
        gap, bound = model.optimality_gap_, model.upper_bound_
        facts["Certificate"] = (
            f"within {100 * gap:.2g}% of the best possible, which is at most {bound:.6g}"
            if gap
            else "proven the best possible"
        )
    return facts


def _show_clusters(result: Clustering, sizes: Indices, screen: Screen) -> None:
    """The largest clusters, each with its exemplar."""
    data = result.data
    mass = np.bincount(result.labels, data.weight)
    shown = np.argsort(-mass, kind="stable")[:_CLUSTERS]
    weights = None if data.weight is None else mass.astype(float)
    numbers = _numbers(shown, sizes, data.rows[result.exemplars], weights)
    words = _cells(data, result.exemplars[shown])
    if result.terms is not None:
        words["terms"] = [", ".join(result.terms[label]) for label in shown]
    elif data.metric.takes == "strings":
        words["variants"] = [_variants(result, label) for label in shown]
    screen.table("Clusters and their exemplars", numbers, words)


def _variants(result: Clustering, label: int) -> str:
    strings = result.data.X
    spellings = Counter(strings[result.labels == label])
    del spellings[strings[result.exemplars[label]]]
    return ", ".join(spelling for spelling, _ in spellings.most_common(12))


def _show_farthest(result: Clustering, screen: Screen) -> None:
    data, similarity = result.data, result.similarity.copy()
    similarity[result.exemplars] = np.inf
    points = np.argsort(similarity, kind="stable")[:_FARTHEST]
    if len(points := points[similarity[points] < np.inf]):
        numbers = {
            "row": list(map(str, data.rows[points] + 1)),
            "cluster": list(map(str, result.labels[points])),
            "similarity": [f"{value:.5g}" for value in similarity[points]],
        }
        screen.table("Farthest from their exemplar", numbers, _cells(data, points))


def _cells(data: Dataset, points: Indices) -> dict[str, list[str]]:
    """These points' names and features, as the user wrote them."""
    features = data.preparation.columns[:_FEATURES] if data.preparation else ()
    return {name: data.cells(name, points) for name in (data.name_column, *features) if name}
