"""Fits a linear probe on embeddings, and saves it as probe.json.

    python linear_probe.py [EMBEDDINGS.npy LABELS.npy]

Without files, it embeds scikit-learn's handwritten digits with a random, frozen layer.
"""

import sys
import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import monolayer


def embedded_digits() -> tuple[np.ndarray, np.ndarray]:
    pixels, labels = load_digits(return_X_y=True)
    layer = np.random.default_rng(0).normal(size=(pixels.shape[1], 384))
    embeddings = np.maximum((pixels - 8) @ layer, 0)
    return (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).astype(np.float32), labels


def main() -> None:
    if len(sys.argv) not in (1, 3):
        sys.exit(__doc__)
    X, y = [np.load(path) for path in sys.argv[1:]] or embedded_digits()
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

    start = time.perf_counter()
    # Embeddings differ widely in length, so no one C suits them all.
    probe = monolayer.LogisticRegressionCV(
        Cs=np.logspace(-2, 3, 6), cv=3, scoring="neg_log_loss", use_legacy_attributes=False
    ).fit(X_train, y_train)
    seconds = time.perf_counter() - start

    print(f"{len(X_train):,} rows of {X.shape[1]}: chose C={probe.C_:g} in {seconds:.2f} s")
    print(f"held-out accuracy {np.mean(probe.predict(X_test) == y_test):.3f}")
    print(f"digest {probe.digest_}")
    probe.save("probe.json")


if __name__ == "__main__":
    main()
