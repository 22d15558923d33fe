import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks, get_tags

from affinitas import AffinityPropagation
from affinitas.text import TextEncoder
from affinitas.text.tokens import words


def test_texts_of_a_topic_are_closer_than_any_others(corpus):
    texts, truth, _ = corpus
    X = TextEncoder().fit_transform(texts)
    assert X.dtype == np.float32
    assert_allclose(np.linalg.norm(X, axis=1), 1, rtol=1e-5)
    same = truth[:, None] == truth
    assert (X @ X.T)[same].min() > (X @ X.T)[~same].max()


@pytest.mark.parametrize("sampled", [False, True])
def test_a_row_does_not_depend_on_its_batch(corpus, sampled, monkeypatch):
    if sampled:
        monkeypatch.setattr("affinitas.text.encoder._SAMPLE", 60)
        monkeypatch.setattr("affinitas.text.smoothing._MOST_LANDMARKS", 40)
    texts, encoder = corpus[0], TextEncoder()
    X = encoder.fit_transform(texts)
    assert_array_equal(encoder.transform(["other words", *texts[::-1]])[1:], X[::-1])
    assert_array_equal(np.vstack([encoder.transform([text]) for text in texts]), X)


def test_order_and_repeats_do_not_matter(corpus):
    texts = corpus[0]
    again = TextEncoder().fit_transform(texts[::-1] + texts[:1] * 50)
    assert_array_equal(again[: len(texts)][::-1], TextEncoder().fit_transform(texts))


def test_every_process_gives_the_same_rows():
    code = (
        "from affinitas.text import TextEncoder;"
        "print(TextEncoder().fit_transform(['red apple', 'green apple pie', 'red car']).tolist())"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    )
    assert first == second


def test_state_survives_a_file_without_pickle(corpus):
    texts, encoder, file = corpus[0], TextEncoder(), io.BytesIO()
    X = encoder.fit_transform(texts)
    np.savez(file, **encoder.state())
    file.seek(0)
    assert_array_equal(TextEncoder.from_state(np.load(file)).transform(texts), X)


@pytest.mark.parametrize(
    "texts", [[""], ["one"], ["", "?!"], ["a", "b"], ["a", "a", "", "b", "字"]]
)
def test_tiny_inputs(texts):
    encoder = TextEncoder()
    X = encoder.fit_transform(texts)
    assert X.any(axis=1).tolist() == [text.isalpha() for text in texts]
    assert len(np.unique(X, axis=0)) == len({text.strip("?!") for text in texts})
    assert_array_equal(TextEncoder.from_state(encoder.state()).transform(texts), X)


def test_a_misspelt_word_is_recognised_and_an_unknown_one_is_zero():
    encoder = TextEncoder()
    X = encoder.fit_transform(["parcel delivery", "password reset", "stolen wallet"])
    misspelt, unknown = encoder.transform(["pasword", "qqqq"])
    assert (X @ misspelt).argmax() == 1
    assert not unknown.any()


def test_words():
    assert words("Ｃ++ and STRAßE, 发布iPhone手机!") == [
        *("c++", "and", "strasse", "发布", "iphone", "手机")
    ]
    assert words("हिन्दी भाषा 👍") == ["हिन्दी", "भाषा", "👍"]


def test_any_column_of_strings_will_do():
    texts = ["red apple", "green apple", "red car"]
    for column in np.array(texts), pd.Series(texts, index=[7, 5, 3]), iter(texts):
        assert_array_equal(TextEncoder().fit_transform(column), TextEncoder().fit_transform(texts))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one text", "single string"),
        ([], "no texts"),
        (None, "NoneType"),
        (pd.DataFrame({"text": ["a"], "more": ["b"]}), "one column"),
        (["a", np.nan], "Text 1 is nan"),
    ],
)
def test_bad_texts(texts, cause):
    with pytest.raises(ValueError, match=cause):
        TextEncoder().fit_transform(texts)


def test_unfitted_and_incomplete():
    with pytest.raises(NotFittedError):
        TextEncoder().transform(["a"])
    with pytest.raises(ValueError, match=r"incomplete.*vocabulary"):
        TextEncoder.from_state({})


def test_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[embeddings\]"'):
        TextEncoder("never-loaded").fit_transform(["a"])


@pytest.mark.parametrize("routing", [False, True])
def test_in_a_pipeline(corpus, routing):
    texts, truth, _ = corpus
    with config_context(enable_metadata_routing=routing):
        steps = TextEncoder(), AffinityPropagation(affinity="cosine", n_clusters=3)
        pipeline = clone(make_pipeline(*steps))
        labels = pipeline.fit_predict(texts)
        assert adjusted_rand_score(truth, labels) == 1
        assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(texts), labels)
    assert len(pipeline[0].get_feature_names_out()) == pipeline[1].n_features_in_


def test_follows_scikit_learns_conventions(tmp_path):
    encoder = TextEncoder(tmp_path, prompt="a: ", device="cuda")
    assert clone(encoder).get_params() == {"model": tmp_path, "prompt": "a: ", "device": "cuda"}
    assert get_tags(encoder).input_tags.string
    assert not hasattr(encoder, "set_fit_request")
    estimator_checks.check_no_attributes_set_in_init("TextEncoder", encoder)
    estimator_checks.check_parameters_default_constructible("TextEncoder", TextEncoder())

    texts = ["red apple", "green apple", "red car"]
    fitted = TextEncoder().fit(iter(texts), y=[0, 1, 2]).set_params(model="changed later")
    assert_array_equal(fitted.transform(texts=texts), TextEncoder().fit_transform(texts))
    assert "model" not in fitted.state()


@pytest.mark.parametrize(
    "given", [{"model": 3}, {"prompt": "query: "}, {"model": "a", "prompt": 1}]
)
def test_bad_parameters(given):
    with pytest.raises(ValueError, match=f"{list(given)[-1]} must be"):
        TextEncoder(**given).fit(["a"])
