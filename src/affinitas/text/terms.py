"""The words that set each cluster apart."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from affinitas.runtime.arrays import slices
from affinitas.text.tokens import check_texts, count_parts, grams, is_unspaced, words

#: The English list lacks contractions' stems, and holds some words that name topics.
_COMMON = ENGLISH_STOP_WORDS.union(
    ["couldn", "did", "didn", "does", "doesn", "don", "hasn", "haven", "isn", "ll", "ve", "wasn"]
) - {"amount", "bill", "call", "fire", "interest", "name", "system", "top"}
_PARTICLES = re.compile("[的了被吗呢啊我你]")
_LONGEST = 4
#: Chinese words are learnt from about this many characters.
_STUDIED = 300_000


def _unspaced_words(runs: list[str]) -> dict[str, float]:
    """Stretches of unspaced text that may be words, each with how likely that is.

    A word recurs with different characters beside it, while a piece of one keeps its neighbour.
    """
    runs = runs[:: 1 + sum(map(len, runs)) // _STUDIED]
    phrases = Counter(chain.from_iterable(map(_PARTICLES.split, runs)))
    count = Counter(chain.from_iterable(grams(each, range(2, _LONGEST + 2)) for each in phrases))
    extended = Counter[str]()
    for gram, times in count.items():
        if times > 1:
            for inner in gram[1:], gram[:-1]:
                extended[inner] = max(extended[inner], times)
    return {
        gram: max(1 - extended[gram] / times, 0.05)
        for gram, times in count.items()
        if len(gram) <= _LONGEST and (times > 1 or gram in phrases)
    }


def _lexicon(texts: list[str]) -> dict[str, float]:
    """The terms that may be shown, each with a weight of at most one."""
    found = dict.fromkeys(chain.from_iterable(map(words, texts)))
    spaced = (word for word in found if not is_unspaced(word))
    readable = (word for word in spaced if len(word) > 1 and not word.isdigit())
    lexicon = {word: 1.0 for word in readable if word not in _COMMON}
    return lexicon | _unspaced_words(list(filter(is_unspaced, found)))


def _terms(word: str) -> dict[str, float]:
    return dict.fromkeys(grams(word, range(2, _LONGEST + 1)) if is_unspaced(word) else [word], 1.0)


def _repeats(term: str, other: str) -> bool:
    """Whether two terms overlap in Chinese, or differ only by an English ending."""
    if is_unspaced(term):
        return any(pair in other for pair in grams(term, [2]))
    short, long = sorted((term, other), key=len)
    return long.removeprefix(short) in ("s", "es", "d", "ed", "ing") and long.startswith(short)


def _first_distinct(ranked: Iterable[str], top: int) -> list[str]:
    chosen: list[str] = []
    for term in ranked:
        if len(chosen) == top:
            break
        if not any(_repeats(term, other) for other in chosen):
            chosen.append(term)
    return chosen


def distinctive_terms(texts: Iterable[str], labels: Any, top: int = 5) -> list[list[str]]:
    """For each cluster from 0 up, at most `top` words that set it apart, the best first.

    A word in a share `p` of the cluster's texts and `q` of all texts scores `p * log(p / q)`. A
    lone cluster gets its commonest words. Texts with a negative label belong to no cluster.
    """
    texts, labels = check_texts(texts), np.asarray(labels)
    if labels.shape != (len(texts),) or labels.dtype.kind not in "iu":
        raise ValueError(
            f"labels must be {len(texts)} integers, one for each text, not {labels.dtype} of "
            f"shape {labels.shape}."
        )
    if not isinstance(top, int | np.integer) or top < 0:
        raise ValueError(f"top must be a whole number of terms, not {top!r}.")
    kept = np.flatnonzero(labels >= 0)
    texts, labels = [texts[row] for row in kept], labels[kept].astype(np.intp)
    sizes, lexicon = np.bincount(labels), _lexicon(texts)
    terms, weight = list(lexicon), np.array(list(lexicon.values()))
    columns = {term: column for column, term in enumerate(terms)}
    members = sparse.eye_array(len(sizes), format="csr")[labels]
    counts = sparse.csr_array((len(sizes), len(terms)))
    for part in slices(len(texts), 20_000):
        counts += members[part].T @ count_parts(texts[part], _terms, columns).sign()

    overall, result = counts.sum(axis=0) / len(texts), []
    for size, first, last in zip(sizes, counts.indptr, counts.indptr[1:], strict=False):
        found, share = counts.indices[first:last], counts.data[first:last] / size
        score = weight[found] * share * (np.log(share / overall[found]) if size < len(texts) else 1)
        ranked = found[np.lexsort((found, -score))[: np.count_nonzero(score > 0)]]
        result.append(_first_distinct((terms[column] for column in ranked), top))
    return result
