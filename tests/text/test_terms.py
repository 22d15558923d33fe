import pytest

from affinitas.text import distinctive_terms


def test_terms_are_whole_words_of_the_topic(corpus):
    texts, truth, topics = corpus
    for terms, topic in zip(distinctive_terms(texts, truth), topics, strict=True):
        assert len(terms) == 5
        assert set(terms) <= set(topic)


def test_shared_common_and_repeated_words_are_left_out():
    texts = ["the bank fee", "bank fees 2024", "a bank fee", "bank loan", "my bank loan rate"]
    assert distinctive_terms(texts, [0, 0, 0, 1, 1]) == [["fee"], ["loan", "rate"]]


def test_a_lone_cluster_gets_its_commonest_words():
    assert distinctive_terms(["red car", "blue car"], [0, 0], top=1) == [["car"]]


def test_unassigned_texts_and_empty_clusters():
    assert distinctive_terms(["red", "green", "blue"], [0, -1, 2]) == [["red"], [], ["blue"]]
    assert distinctive_terms(["red"], [-1]) == []
    assert distinctive_terms(["", "?"], [0, 1]) == [[], []]


@pytest.mark.parametrize(
    ("labels", "top", "cause"),
    [([0], 5, "2 integers"), ([0, 0.5], 5, "float"), ([0, 1], -1, "top")],
)
def test_bad_arguments(labels, top, cause):
    with pytest.raises(ValueError, match=cause):
        distinctive_terms(["a", "b"], labels, top)
