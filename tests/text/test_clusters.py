import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

from affinitas import AffinityPropagation
from affinitas.text import canonical_forms, cluster_texts


def test_the_default_finds_the_topics(corpus):
    texts, truth, topics = corpus
    found = cluster_texts(texts)
    assert adjusted_rand_score(truth, found.labels) == 1
    assert_array_equal(found.predict(texts), found.labels)
    assert_array_equal(found.predict([topic[0] for topic in topics]), found.labels[:3])
    for row, terms in zip(found.exemplars, found.terms, strict=True):
        assert set(terms) <= set(topics[truth[row]])
        assert texts[row] in repr(found)


@pytest.mark.parametrize("given", [{"n_clusters": 30}, {"preference": 0.9}])
def test_a_count_or_preference_replaces_auto(corpus, given):
    found = cluster_texts(corpus[0], **given)
    assert found.estimator.preference == given.get("preference")
    assert len(found.exemplars) == given.get("n_clusters", len(found.exemplars))
    assert_array_equal(found.predict(corpus[0]), found.labels)


def test_weights_choose_the_exemplar(corpus):
    weight = np.where(np.arange(150) == 17, 1e6, 1)
    assert 17 in cluster_texts(corpus[0], sample_weight=weight, n_clusters=3).exemplars


@pytest.mark.parametrize("texts", [["one"], ["", ""], ["same"] * 5])
def test_nothing_to_tell_apart(texts):
    assert cluster_texts(texts).labels.tolist() == [0] * len(texts)


@pytest.mark.parametrize("mistake", [{"n_clusters": 0}, {"sample_weight": [1]}])
def test_mistakes_are_found_before_a_model_is_loaded(mistake, tmp_path):
    with pytest.raises(ValueError, match=f"{next(iter(mistake))} must"):
        cluster_texts(["a", "b"], model=str(tmp_path), **mistake)


def test_an_affinity_for_strings_is_refused():
    with pytest.raises(ValueError, match="canonical_forms"):
        cluster_texts(["a", "b"], affinity="levenshtein")


@pytest.mark.parametrize("affinity", ["levenshtein", "jaro_winkler"])
def test_canonical_forms(affinity):
    expected = dict.fromkeys(["Jonson", "Johnson", "Johnsen"], "Johnson")
    expected |= dict.fromkeys(["Wiliams", "Williams", "Willaims"], "Williams")
    names = [*expected, "Johnson", "Williams"]
    model = AffinityPropagation(affinity=affinity).fit(names)
    assert canonical_forms(names, model) == expected
    with pytest.raises(ValueError, match="fitted on 8"):
        canonical_forms(names[1:], model)
