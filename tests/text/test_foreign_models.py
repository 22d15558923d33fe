"""A saved model names a folder. Whatever the folder holds, none of it runs."""

import io
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from affinitas import load_model, save_model
from affinitas.text import cluster_texts, loading

TEXTS = ["card stolen", "stolen wallet", "password reset", "login reset"]


class Marker:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def update(path, **settings):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))


def first_module(folder, kind):
    modules = json.loads((folder / "modules.json").read_text())
    modules[0]["type"] = kind
    (folder / "modules.json").write_text(json.dumps(modules))


def own_module(folder):
    first_module(folder, "own.Thing")


def own_architecture(folder):
    classes = {"AutoConfig": "own.Thing", "AutoModel": "own.Thing"}
    update(folder / "config.json", model_type="own", auto_map=classes)


def own_architecture_that_trusts_itself(folder):
    own_architecture(folder)
    trust = {f"{part}_kwargs": {"trust_remote_code": True} for part in ("model", "config")}
    update(folder / "sentence_bert_config.json", **trust)


def own_tokenizer(folder):
    classes = {"AutoTokenizer": ["own.Thing", "own.Thing"]}
    update(folder / "tokenizer_config.json", tokenizer_class="Thing", auto_map=classes)


def own_tokenizer_that_asks(folder):
    own_tokenizer(folder)
    own_architecture(folder)
    package = "sentence_transformers.sentence_transformer.modules"
    first_module(folder, f"{package}.tokenizer.word.TransformersTokenizerWrapper")


def pickled_weights(folder):
    import torch

    (folder / "model.safetensors").unlink()
    torch.save({"weight": Marker()}, folder / "pytorch_model.bin")


def pickled_weights_that_trust_themselves(folder):
    pickled_weights(folder)
    update(folder / "config.json", dtype=None)  # so that the weights are opened to find it
    update(folder / "sentence_bert_config.json", model_args={"weights_only": False})


def own_attention_kernel(folder):
    settings = {"attn_implementation": "someone/kernel", "allow_all_kernels": True}
    update(folder / "sentence_bert_config.json", model_kwargs=settings)


REFUSED = [
    own_module,
    own_architecture,
    own_architecture_that_trusts_itself,
    own_tokenizer_that_asks,
    pickled_weights,
    pickled_weights_that_trust_themselves,
]


@pytest.mark.parametrize("change", [*REFUSED, own_tokenizer, own_attention_kernel])
def test_no_code_runs(tiny_model, change, monkeypatch):
    save_model("saved", cluster_texts(TEXTS, model=str(tiny_model), n_clusters=2))
    loading.load.cache_clear()
    (tiny_model / "own.py").write_text("import os\nos.mkdir('ran')\nclass Thing: pass\n")
    change(tiny_model)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n" * 9))
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", os.path.abspath("hf"))
    monkeypatch.setattr("sys.path", list(sys.path))
    # Stands in for fetching a kernel and importing it.
    monkeypatch.setattr(
        "transformers.integrations.hub_kernels.get_kernel", lambda *_, **__: os.mkdir("ran")
    )
    refusal = pytest.raises(ValueError, match="code of its own, which affinitas never runs")
    try:
        with refusal if change in REFUSED else suppress(ValueError):
            load_model("saved").predict(TEXTS)
    finally:
        assert not Path("ran").exists()
