from pathlib import Path

import numpy as np
import pytest

ENGLISH = [
    ["card", "stolen", "wallet", "freeze", "thief", "missing"],
    ["password", "login", "reset", "locked", "username", "forgotten"],
    ["parcel", "courier", "delivery", "tracking", "shipped", "address"],
]
CHINESE = [
    ["股票", "基金", "银行", "利率", "投资者", "上涨"],
    ["足球", "比赛", "教练", "冠军", "世界杯", "球员"],
    ["高考", "学生", "老师", "录取", "研究生", "考试"],
]


@pytest.fixture(params=["english", "chinese"])
def corpus(request):
    """150 texts, their topics, and each topic's words. All topics share the filler words."""
    topics, filler, space = {
        "english": (ENGLISH, ["the", "my", "please", "today", "again"], " "),
        "chinese": (CHINESE, ["今天", "可能", "已经", "一个", "的"], ""),
    }[request.param]
    random, truth = np.random.default_rng(0), np.arange(150) % 3
    drawn = ([*random.choice(topics[t], 3, False), *random.choice(filler, 2, False)] for t in truth)
    return [space.join(random.permutation(words)) for words in drawn], truth, topics


@pytest.fixture
def tiny_model(tmp_path, monkeypatch):
    """The folder `models/tiny` below a new working folder: a random BERT that reads 16 tokens."""
    pytest.importorskip("sentence_transformers")
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    monkeypatch.chdir(tmp_path)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ":", "query", "topic", "text"]
    words += [word for topic in ENGLISH for word in topic]
    tokenizer = BertTokenizer({word: i for i, word in enumerate(words)}, model_max_length=16)
    tokenizer.save_pretrained("plain")
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained("plain")
    SentenceTransformer("plain", local_files_only=True).save("models/tiny", create_model_card=False)
    return Path("models/tiny")
