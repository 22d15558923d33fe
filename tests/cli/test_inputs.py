"""Distances, embeddings and other inputs that are easy to take for something else."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from naive import blobs, same_partition
from scipy.spatial.distance import cdist, pdist

from affinitas import AffinityPropagation, load_model, save_model

X, TRUTH = blobs(15), np.arange(15) % 3
D = cdist(X, X).round(3)


def finds_the_groups(result):
    assert result.status == 0, result.err
    return same_partition(result.column("cluster"), TRUTH)


def write_pairs(header, values):
    lines = [f"p{i},p{k},{values[i, k]}" for i, k in combinations(range(15), 2)]
    Path("pairs.csv").write_text("\n".join([header, *lines]))


def test_a_matrix_of_distances_is_refused_until_the_user_says_which_it_is(run):
    np.savetxt("d.csv", D, delimiter=",")
    assert run("cluster d.csv --affinity precomputed").refused("--distances", "--similarities")
    assert run("explore d.csv --affinity precomputed").refused("--distances")
    assert finds_the_groups(run("cluster d.csv --distances --save-model m --report r.html"))
    assert finds_the_groups(run("predict m d.csv"))
    assert not finds_the_groups(run("cluster d.csv --similarities -k 3"))
    assert run("cluster d.csv --distances --affinity l2").refused("cannot be used together")


def test_condensed_distances(run):
    np.save("d.npy", pdist(X))
    np.savetxt("d.txt", pdist(X))
    for name in ("d.npy", "d.txt"):
        assert finds_the_groups(run(f"cluster {name} --distances"))
        assert run(f"cluster {name} --affinity precomputed").refused("condensed", "--distances")


@pytest.mark.parametrize("name", ["distance", "km"])
def test_pairs_of_distances(run, name):
    write_pairs(f"a,b,{name}", D)
    assert run("cluster pairs.csv --triplets -k 3").refused("--distances")
    assert finds_the_groups(run("cluster pairs.csv --triplets --distances -k 3"))


def test_pairs_that_are_listed_once(run):
    write_pairs("a,b,similarity", 10 - D)
    both = run("cluster pairs.csv --triplets")
    assert finds_the_groups(both)
    assert "holds both ways" in both.err
    directed = run("cluster pairs.csv --triplets --directed -k 3")
    assert directed.column("is_exemplar")[-1] == "true"  # the last point links to no other


@pytest.mark.parametrize("name", ["in.parquet", "in.jsonl"])
def test_a_column_of_lists_is_an_embedding(run, name):
    rng = np.random.default_rng(0)
    vectors = (np.eye(16)[TRUTH] + rng.normal(0, 0.05, (15, 16))) * rng.lognormal(0, 2, (15, 1))
    frame = pd.DataFrame({"price": np.arange(15) // 5 * 9.5, "vector": vectors.tolist()})
    frame.to_parquet("in.parquet")
    Path("in.jsonl").write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
    result = run(f"cluster {name} -k 3 --save-model m --report r.html --plot p.png")
    assert finds_the_groups(result)
    assert "cosine" in result.err
    assert "vector alone, an embedding" in result.err
    assert finds_the_groups(run(f"predict m {name}"))
    for same in (frame, vectors):
        assert same_partition(load_model("m").predict(same), TRUTH)
    for option in ("--columns price", "--ignore vector"):
        labels = run(f"cluster {name} -k 3 {option}").column("cluster")
        assert same_partition(labels, np.arange(15) // 5)


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_model_fitted_on_a_boolean_column(run, name):
    frame = pd.DataFrame({"size": X[:, 0] / 50, "member": np.arange(15) < 7})
    estimator = AffinityPropagation(n_clusters=2).fit(frame)
    save_model("m", estimator)
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("in.parquet")
    assert run(f"predict m {name}").column("cluster") == list(map(str, estimator.labels_))


def test_a_guessed_encoding_is_shown_even_to_a_quiet_run(run):
    cities = ["Москва", "Казань", "Самара", "Новгород", "Владимир"] * 3
    lines = ["город,доход", *(f"{city},{x:.2f}" for city, x in zip(cities, X[:, 0], strict=True))]
    Path("in.csv").write_text("\n".join(lines), "cp1251")
    result = run("cluster in.csv -k 2 -q")
    assert (result.column("город"), "1251" in result.err) == (cities, True)
    assert run("cluster in.csv -k 2 -q --encoding cp1251").err == ""


def test_the_ids_of_typed_pairs_do_not_become_formulas(run):
    pd.DataFrame({"i": ["=1+1", "b"], "k": ["b", "=1+1"], "s": -1.0}).to_parquet("pairs.parquet")
    assert run("cluster pairs.parquet --triplets -k 1").column("id") == ["'=1+1", "b"]
