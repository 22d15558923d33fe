import io
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import sparse
from scipy.cluster.hierarchy import leaves_list
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError

from affinitas import AffinityPropagation, exemplar_hierarchy, plot, preference_path
from affinitas.report import write_report

X = make_blobs(60, random_state=1)[0]
S = -cdist(X, X)
WORDS = ["colour", "color", "colr", "$x_$", r"$\nonsense{$", "separate", "seperate"]
CASES = {
    "one feature": (X[:, :1], "euclidean", 3),
    "sparse": (
        sparse.random_array((60, 50), density=0.2, random_state=0, format="csr"),
        "cosine",
        3,
    ),
    "unsigned": (np.arange(180, dtype=np.uint8).reshape(60, 3), "manhattan", 3),
    "places": (X * 5, "haversine", 3),
    "strings": (WORDS, "levenshtein", 4),
    "matrix": (S, "precomputed", 2),
    "graph": (sparse.csr_array(np.where(S > -5, S, 0)), "precomputed", 6),
    "function": ([{i, i + 1, i // 4} for i in range(12)], lambda a, b: len(a & b), 3),
    "identical": (np.ones((5, 3)), "euclidean", 1),
    "one point": (np.ones((1, 3)), "euclidean", 1),
}


@pytest.fixture(scope="module")
def model():
    return AffinityPropagation().fit(X)


def blank():
    return Figure(dpi=40).subplots()


def render(ax):
    ax.figure.savefig(io.BytesIO(), format="raw")
    return ax


@pytest.mark.parametrize(("data", "affinity", "count"), CASES.values(), ids=CASES)
def test_every_kind_of_input_is_drawn(data, affinity, count, tmp_path):
    model = AffinityPropagation(affinity=affinity, n_clusters=count).fit(data)
    left, middle, right, last = Figure(dpi=40).subplots(1, 4)
    _, *dots, stars = plot.clusters(model, data, ax=left).collections
    points = np.concatenate([each.get_offsets() for each in dots])
    assert np.isfinite(points).sum() == 2 * len(model.labels_)
    assert len(stars.get_offsets()) == count
    assert len(plot.heatmap(model, data, ax=middle).images[0].get_array()) == len(points)
    assert len(plot.dendrogram(exemplar_hierarchy(model, data), ax=right).get_yticks()) == count
    render(plot.convergence(model, ax=last))
    write_report(tmp_path / "report.html", model, data)


def test_spokes_join_points_to_their_exemplars(model):
    pyplot.switch_backend("agg")
    spokes, *_, stars = plot.clusters(model, X).collections
    pyplot.close()
    expected = np.stack([X, model.cluster_centers_[model.labels_]], axis=1)
    np.testing.assert_allclose(spokes.get_segments(), expected)
    np.testing.assert_allclose(stars.get_offsets(), model.cluster_centers_)


def test_text_is_never_mathtext(model):
    names = [r"$\nonsense{$"] * len(X)
    ax = render(plot.clusters(model, X, ax=blank(), names=names, axis_names=names[:2]))
    assert {ax.texts[0].get_text(), ax.get_xlabel()} == {names[0]}
    ax = render(plot.dendrogram(exemplar_hierarchy(model, X), ax=blank(), names=names))
    assert ax.get_yticklabels()[0].get_text().startswith(names[0])


@pytest.mark.filterwarnings("error")
def test_control_characters_leave_an_svg_readable(model):
    names, file = ["a\x1b[0m\0\udc80"] * len(X), io.BytesIO()
    ax = plot.clusters(model, X, ax=blank(), names=names, axis_names=names[:2])
    ax.figure.savefig(file, format="svg")
    assert ElementTree.fromstring(file.getvalue()).tag.endswith("svg")


def test_heavy_tails_leave_room_for_the_bulk(model):
    data = 500 + np.random.default_rng(0).standard_cauchy((1000, 2))
    heavy = AffinityPropagation().fit(data)
    ax = render(plot.clusters(heavy, data, ax=blank()))
    shown = (ax.transData - ax.transAxes).transform(data)
    assert 0 < shown.min() < shown.max() < 1
    assert (np.ptp(np.quantile(shown, [0.1, 0.9], axis=0), axis=0) > 0.15).all()
    assert 500 in ax.get_xticks().round(-1)
    assert "compressed" in ax.get_xlabel()
    assert plot.clusters(model, X, ax=blank()).get_xscale() == "linear"


def test_a_fit_on_dask_is_drawn_from_data_in_one_process():
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=30)
    model = AffinityPropagation(n_clusters=3).fit(lazy)
    assert plot.clusters(model, X, ax=blank()).get_title() == "3 clusters of 60 points"
    with pytest.raises(ValueError, match="in one process"):
        plot.clusters(model, lazy, ax=blank())


def test_labels_of_many_clusters_do_not_overlap():
    data = make_blobs(900, centers=300, cluster_std=0.05, random_state=0)[0]
    model = AffinityPropagation(n_clusters=300).fit(data)
    ax = render(plot.clusters(model, data, ax=blank(), names=["a long name"] * 900))
    drawn = [box for box in ax.texts[0]._taken if box.width > 1]
    tree = render(plot.dendrogram(exemplar_hierarchy(model, data), ax=blank()))
    for boxes in (drawn, [label.get_window_extent() for label in tree.get_yticklabels()]):
        assert len(boxes) >= 10
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_large_data_is_sampled_and_says_so():
    data = make_blobs(40_000, random_state=1)[0]
    model = AffinityPropagation(n_clusters=3).fit(data[:200])
    model.labels_ = model.predict(data)
    assert "drawn" in plot.clusters(model, data, ax=blank()).get_title()
    ax = plot.heatmap(model, data, ax=blank())
    assert ax.images[0].get_array().shape == (600, 600)
    assert "600 of 40,000" in ax.get_title()


def test_heatmap_has_a_block_for_each_cluster(model):
    ax = plot.heatmap(model, X, ax=blank())
    matrix, start = ax.images[0].get_array(), 0
    for label in ax.get_yticklabels():
        members = X[model.labels_ == int(label.get_text())]
        block = slice(start, start := start + len(members))
        assert matrix[block, block].sum() == pytest.approx(-np.sum(cdist(members, members) ** 2))
    assert start == len(X)


def test_dendrogram_follows_the_linkage_and_the_cut():
    tree = exemplar_hierarchy(AffinityPropagation(n_clusters=9).fit(X), X)
    ax = plot.dendrogram(tree, ax=blank(), n_clusters=3)
    branches = ax.collections[0]
    leaves = np.array(branches.get_segments())[:9]
    np.testing.assert_array_equal(np.argsort(leaves[:, 0, 1]), leaves_list(tree.linkage))
    assert set(leaves[:, 1, 0]) <= set(tree.linkage[:, 2])
    colours, groups = map(tuple, branches.get_colors()[:9]), tree.cut(3)[1][tree.exemplars]
    assert len(set(zip(colours, groups, strict=True))) == 3


def test_curves_show_the_history_and_the_path(model):
    ax = plot.convergence(model, ax=blank())
    exemplars = ax.figure.axes[1].lines[0].get_ydata()
    np.testing.assert_array_equal(exemplars, model.history_["n_clusters"])
    assert f"Messages ran for {model.n_iter_} iterations" in ax.get_title()
    path = preference_path(X)
    ax = render(plot.path(path, ax=blank()))
    np.testing.assert_array_equal(ax.lines[0].get_data(), [path.n_clusters, path.silhouette])
    assert [int(text.get_text()) for text in ax.texts] == path.shortlist


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (X[:10], {}, "fitted on 60 points, but X has 10"),
        (X[:, :1], {}, "fitted on 2 columns, but X has 1"),
        (X, {"names": ["a"]}, "names must hold one value for each of the 60"),
        (X, {"axis_names": ["a"]}, "axis_names must hold"),
        (X, {"projection": "umap"}, "projection must be"),
    ],
)
def test_mistakes_are_named(model, data, options, message):
    with pytest.raises(ValueError, match=message):
        plot.clusters(model, data, ax=blank(), **options)


def test_the_model_must_be_fitted():
    with pytest.raises(NotFittedError):
        plot.heatmap(AffinityPropagation(), X)
