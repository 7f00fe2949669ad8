"""The work of the comparison on sparse rows."""

import csv
import gzip
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder

from sparse_solvers import Task

Data = tuple[Any, Any]
"""The matrix, and each row's label."""


def public(name: str) -> Path:
    if "MONOLAYER_DATA" not in os.environ:
        raise SystemExit(f"set MONOLAYER_DATA to a folder that holds {name}")
    return Path(os.environ["MONOLAYER_DATA"], name)


def imdb(longest_phrase: int) -> Data:
    with gzip.open(public("imdb.csv.gz"), "rt", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    texts, labels = zip(*rows, strict=True)
    return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest_phrase)).fit_transform(texts), labels


def amazon() -> Data:
    """One-hot, for each column and each pair of columns."""
    labels, *columns = np.loadtxt(public("amazon_access.csv"), np.int64, delimiter=",", skiprows=1).T
    pairs = [first << 32 | second for first, second in combinations_with_replacement(columns, 2)]
    return OneHotEncoder().fit_transform(np.transpose(pairs)), labels


def newsgroups() -> Data:
    counts = sparse.load_npz(public("newsgroups_counts.npz")).astype(np.float64)
    return TfidfTransformer(sublinear_tf=True).fit_transform(counts), np.load(public("newsgroups_labels.npy"))


SOURCES: dict[str, Callable[[], Data]] = {
    "IMDB": partial(imdb, 1),
    "IMDB with word pairs": partial(imdb, 2),
    "Amazon with column pairs": amazon,
    "newsgroups": newsgroups,
}


@dataclass(frozen=True)
class Case:
    group: str
    kind: str
    source: str
    c: float = 1

    @property
    def name(self) -> str:
        return f"{self.kind}, {self.source}" + f", C = {self.c:g}" * (self.kind != "pass")

    def folder(self) -> Path:
        """Where the matrix is kept, since counting word pairs takes longer than all its fits."""
        folder = Path(os.environ["SPARSE_MATRICES"], self.source)
        if not (folder / "y.npy").exists():
            folder.mkdir(parents=True, exist_ok=True)
            x, labels = SOURCES[self.source]()
            sparse.save_npz(folder / "x.npz", sparse.csr_matrix(x).sorted_indices(), compressed=False)
            np.save(folder / "y.npy", np.unique(labels, return_inverse=True)[1].astype(np.float64))
        return folder

    def task(self) -> Task:
        return Task.load(str(self.folder()), self.kind, self.c)


CASES = [
    Case("sparse binary", "L2 logistic", "IMDB"),
    Case("sparse binary", "L2 logistic", "IMDB", 100),
    Case("sparse binary", "L2 logistic", "IMDB with word pairs", 10),
    Case("sparse binary", "L2 logistic", "Amazon with column pairs"),
    Case("sparse binary", "L1 logistic", "IMDB"),
    Case("sparse binary", "squared hinge", "IMDB"),
    Case("sparse softmax", "softmax", "newsgroups", 10),
    *(Case("sparse pass", "pass", source) for source in SOURCES),
]
