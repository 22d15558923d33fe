from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from affinitas.text import TextEncoder, cluster_texts

pytestmark = pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the extra")

PETS = ["My puppy barks all night", "Dogs love long walks", "A terrier chased the ball"]
MONEY = ["Interest rates went up", "The bank refused my loan", "Mortgages are getting expensive"]


def test_english_model_groups_by_meaning_and_repeats_its_rows():
    texts = PETS + MONEY
    found = cluster_texts(texts, model="all-MiniLM-L6-v2", n_clusters=2)
    assert found.labels.tolist() == [0, 0, 0, 1, 1, 1]
    assert found.predict(["Feeding a spaniel", "Credit card debt"]).tolist() == [0, 1]

    texts += ["", "word " * 1000, *(f"order number {number}" for number in range(100))]
    encoder = TextEncoder("all-MiniLM-L6-v2")
    X = encoder.fit_transform(texts)
    restored = TextEncoder.from_state(encoder.state())
    assert_array_equal(restored.transform(texts[::-1]), X[::-1])
    assert_array_equal(np.vstack([restored.transform([text]) for text in texts[::21]]), X[::21])


def test_multilingual_model_groups_across_languages():
    texts = [*PETS, "小狗喜欢散步", *MONEY, "银行提高了贷款利率"]
    found = cluster_texts(texts, model="paraphrase-multilingual-MiniLM-L12-v2", n_clusters=2)
    assert found.labels.tolist() == [0, 0, 0, 0, 1, 1, 1, 1]
    assert found.predict(["Der Hund bellt", "房贷太贵"]).tolist() == [0, 1]


def test_a_folder_without_a_model(tmp_path):
    with pytest.raises(ValueError, match="Cannot load the text model"):
        TextEncoder(tmp_path).fit_transform(["a"])


def test_a_model_that_is_not_a_transformer(tmp_path):
    from sentence_transformers import SentenceTransformer, models
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel

    static = models.StaticEmbedding(Tokenizer(WordLevel({"a": 0}, "a")), embedding_dim=4)
    SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    with pytest.raises(ValueError, match="not a transformer"):
        TextEncoder(tmp_path).fit_transform(["a"])
