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
