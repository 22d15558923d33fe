import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from affinitas import load_model, save_model
from affinitas.text import TextEncoder, cluster_texts, loading
from affinitas.text.pretrained import Pretrained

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
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer
    from tokenizers.models import WordLevel

    static = StaticEmbedding(Tokenizer(WordLevel({"a": 0}, "a")), embedding_dim=4)
    SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    with pytest.raises(ValueError, match="not a transformer"):
        TextEncoder(tmp_path).fit_transform(["a"])


TEXTS = ["card stolen", "stolen wallet", "password reset", "login reset", "parcel", "courier"]


def declare(folder, **settings):
    path = folder / "config_sentence_transformers.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def embed(features, *texts):
    return features.transform(list(texts), "cpu").toarray()


def test_long_texts_with_one_opening_are_told_apart_by_the_rest():
    opening = "Thank you for writing to us, and we will reply as soon as we can. " * 18
    texts = [opening + f"{text}. " * 120 for text in PETS + MONEY]
    found = cluster_texts(texts, model="all-MiniLM-L6-v2", n_clusters=2)
    assert found.labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_long_text_is_the_mean_of_its_pieces_whatever_the_other_texts(tiny_model):
    features = Pretrained.fit(str(tiny_model), "query: ", "cpu")
    first, second = "card " * 7, "text " * 7  # with the prompt, 12 words fit
    pieces = loading.load(features.folder, "cpu").encode([f"query: {first}", f"query: {second}"])
    alone = embed(features, first + second)
    assert_allclose(alone[0], pieces.mean(axis=0), atol=1e-6)
    assert_array_equal(embed(features, "login " * 99, first, first + second, "")[[2]], alone)


def test_a_prompt_that_fills_the_window(tiny_model):
    with pytest.raises(ValueError, match="no room in 16 tokens"):
        TextEncoder(tiny_model, prompt="topic " * 14).fit(TEXTS)


def test_e5_gets_its_prefix_under_any_name(tmp_path):
    name = "intfloat/e5-small-v2"
    found, model = embed(Pretrained.fit(name, None, "cpu"), PETS[0]), loading.load(name, "cpu")
    assert_allclose(found[0], model.encode(f"query: {PETS[0]}"), atol=1e-6)
    model.save(str(tmp_path))
    assert Pretrained.fit(str(tmp_path), None, "cpu").prompt == "query: "


@pytest.mark.parametrize(
    ("name", "prompts", "default", "expected"),
    [
        ("a", {}, None, ""),
        (
            "a",
            {"query": "Find: ", "document": "text: ", "Clustering": "topic: "},
            "query",
            "topic: ",
        ),
        ("a", {"mine": "topic: ", "document": "text: "}, "mine", "topic: "),
        ("a", {"query": "Find: ", "document": "text: "}, None, "text: "),
        ("a", {"query": "Find: "}, None, ""),
        ("a", {"query": "query: ", "passage": "passage: "}, None, "query: "),
        ("multilingual-e5-base", {}, None, "query: "),
        ("multilingual-e5-large-instruct", {}, None, ""),
        ("sentence5-base", {}, None, ""),
    ],
)
def test_the_prompt_that_is_chosen(tiny_model, name, prompts, default, expected):
    declare(tiny_model, prompts=prompts, default_prompt_name=default)
    folder = tiny_model.rename(name)
    assert TextEncoder(folder).fit(TEXTS).state()["prompt"] == expected
    assert TextEncoder(folder, prompt="").fit(TEXTS).state()["prompt"] == ""


@pytest.mark.parametrize(("default", "prefix"), [(None, ""), ("mine", "text: ")])
def test_a_state_of_format_1_reads_as_the_library_does(tiny_model, default, prefix):
    """It cuts at the window, and adds only a prompt that the model has as its default."""
    declare(
        tiny_model, prompts={"clustering": "topic: ", "mine": "text: "}, default_prompt_name=default
    )
    name = str(tiny_model.resolve().rename(Path("e5-small").resolve()))
    state = TextEncoder(name).fit(TEXTS).state()
    old = TextEncoder.from_state(
        {key: state[key] for key in ("model", "axes", "places", "targets")}
    )
    long = "card " * 14 + "parcel " * 30
    expected = loading.load(name, "cpu").encode(prefix + "card " * 14, prompt="")
    for encoder in old, TextEncoder.from_state(old.state()):
        assert_allclose(embed(encoder._features, long)[0], expected, atol=1e-6)


def test_a_relative_folder_is_found_from_anywhere_and_after_a_move(tiny_model, monkeypatch):
    found, home = cluster_texts(TEXTS, model=str(tiny_model), n_clusters=3), Path.cwd()
    save_model("saved", found)
    (moved := home / "moved").mkdir()
    monkeypatch.chdir(moved)
    assert_array_equal(load_model(home / "saved").predict(TEXTS), found.labels)
    (home / "models").rename(home / "away")
    with pytest.raises(FileNotFoundError, match=r"folder is missing\. Put it at"):
        load_model(home / "saved").predict(TEXTS)
    shutil.copytree(home / "away", "models")
    assert_array_equal(load_model(home / "saved").predict(TEXTS), found.labels)


def test_another_model_in_the_same_folder_is_refused(tiny_model):
    encoder = TextEncoder(tiny_model).fit(TEXTS)
    model = loading.load(str(tiny_model.resolve()), None)
    for weights in model.parameters():
        weights.data.normal_()
    model.save(str(tiny_model), create_model_card=False)
    loading.load.cache_clear()
    with pytest.raises(ValueError, match="no longer the text model"):
        encoder.transform(TEXTS)


def test_the_device_reaches_the_model(tiny_model, monkeypatch):
    asked, real = [], loading.SentenceTransformer

    def spy(name, device, **options):
        asked.append(device)
        return real(name, device=device, **options)

    monkeypatch.setattr(loading, "SentenceTransformer", spy)
    found = cluster_texts(TEXTS, model=str(tiny_model), device="cpu")
    restored = TextEncoder.from_state(found.encoder.state())
    restored.transform(TEXTS)
    assert asked == ["cpu", None]
    for device in "cuda:99", "gpu":
        with pytest.raises(ValueError, match=f"cannot run on device='{device}'"):
            restored.set_params(device=device).transform(TEXTS)


def test_a_quiet_command_with_a_model_says_nothing(tiny_model):
    Path("in.txt").write_text("\n".join([*TEXTS, "parcel " * 40]))
    line = f"-m affinitas cluster in.txt --model {tiny_model} -k3 -q"
    done = subprocess.run([sys.executable, *line.split()], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
