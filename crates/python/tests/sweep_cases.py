"""The sweep's problems: awkward data and settings, each drawn from one seed."""

from dataclasses import dataclass

import numpy as np

USUAL_LOSSES = {"linear": 0.36, "logistic": 0.3, "softmax": 0.26, "sigmoid-mse": 0.08}
#: Half of the cases draw their loss from these, and may have offsets.
OTHER_LOSSES = {"poisson": 0.24, "gamma": 0.17, "tweedie": 0.2, "svm": 0.27, "logistic": 0.07, "linear": 0.05}
LOSSES = USUAL_LOSSES | OTHER_LOSSES
LOG_LINK = ("poisson", "gamma", "tweedie")
PENALTIES = {"none": 0.25, "l2": 0.37, "l1": 0.23, "elastic": 0.15}
SHAPES = {"tall": 0.42, "square": 0.12, "wide": 0.26, "very wide": 0.16, "long": 0.02, "large": 0.02}
MOSTLY_ZERO = 0.15
TIGHTER = {np.float64: [1e-8, 1e-10, 1e-20], np.float32: [1e-5, 1e-6, 1e-20]}


@dataclass
class Case:
    seed: int
    loss: str
    penalty: str
    x: np.ndarray
    y: np.ndarray
    """Class codes, or a column of values for each output."""
    classes: int
    row_weights: np.ndarray | None
    bias: bool
    scale: str
    tolerance: float | None
    traits: list[str]
    l1: float = 0.0
    l2: float = 0.0
    power: float | None = None
    offsets: np.ndarray | None = None

    @property
    def targets(self):
        """A column for each output."""
        if not self.classes:
            return self.y
        one_hot = np.eye(self.classes)[self.y]
        return one_hot[:, 1:] if self.classes == 2 and self.loss != "softmax" else one_hot

    def __str__(self):
        shape = "x".join(map(str, [*self.x.shape, self.targets.shape[1]]))
        numbers = {"l1": self.l1, "l2": self.l2, "tolerance": self.tolerance, "power": self.power}
        settings = [f"{name}={value:.1e}" for name, value in numbers.items() if value]
        words = [self.loss, shape, self.x.dtype.name, f"scale={self.scale}", *settings]
        return " ".join([*words, *["no-bias"] * (not self.bias), *self.traits])


def pick(random, chances):
    return list(chances)[random.choice(len(chances), p=list(chances.values()))]


def spread(random, least, most, size=None):
    """Even in the logarithm."""
    return np.exp(random.uniform(np.log(least), np.log(most), size))


def is_other(seed):
    """By a stream that leaves the hard cases of test_sweep.py among the usual ones."""
    return np.random.default_rng([seed, 190]).random() < 0.5


def kind(seed):
    """The loss and the penalty, without the cost of making the data."""
    random = np.random.default_rng([seed, 0])
    return pick(random, OTHER_LOSSES if is_other(seed) else USUAL_LOSSES), pick(random, PENALTIES)


def draw_shape(random, penalty):
    match pick(random, SHAPES):
        case "tall":
            features = int(spread(random, 1, 40))
            return 8 + int(features * spread(random, 1.5, 30)), features
        case "square":
            rows = int(spread(random, 8, 50))
            return rows, rows + int(random.integers(-2, 3))
        case "wide":
            rows = int(spread(random, 6, 40))
            return rows, min(int(rows * spread(random, 1.3, 8)), 100)
        case "very wide":
            # The elastic net's reference factorises a matrix as wide as its non-zeros.
            return int(spread(random, 10, 70)), int(
                spread(random, 300, 400 if penalty == "elastic" else 5000)
            )
        case "long":
            return int(spread(random, 10_001, 25_000)), int(spread(random, 2, 16))
    return int(spread(random, 80, 800)), int(spread(random, 80, 300))


def draw_columns(random, rows, features, dtype, traits):
    """The columns at a size near 1, from which the target is made, and as the fit is given them."""

    def has(trait, chance):
        if random.random() < chance:
            traits.append(trait)
        return trait in traits

    def some():
        return random.choice(features, random.integers(1, features // 4 + 2), replace=False)

    plain = random.normal(size=(rows, features))
    if has("heavy-tails", 0.1):
        plain /= np.sqrt(random.chisquare(2, plain.shape) / 2)
    if has("correlated", 0.35):
        factors = random.integers(1, 4)
        common = random.normal(size=(rows, factors)) @ random.normal(size=(factors, features))
        plain = common + spread(random, 1e-2 if dtype == np.float32 else 1e-4, 1) * plain
    is_free = np.ones(features, bool)
    if has("rare", 0.3):
        for column in some():
            plain[:, column] = 0
            plain[random.choice(rows, random.integers(1, 4), replace=False), column] = 1
            is_free[column] = random.random() < 0.5
    if features > 2 and has("one-hot", 0.12):
        levels = random.integers(2, min(features, 8))
        plain[:, :levels] = np.eye(levels)[random.integers(levels, size=rows)]
        is_free[:levels] = False
    # A stream of its own, so that the other traits keep their seeds.
    thinning = random.spawn(1)[0]
    if features > 10 and thinning.random() < MOSTLY_ZERO:
        traits.append("mostly-zero")
        is_full = thinning.random(features) < 0.02
        plain *= (thinning.random(plain.shape) < spread(thinning, 0.01, 0.09)) | is_full
    if has("constant", 0.06):
        plain[:, random.integers(features)] = random.choice([0, 1, 0.1])
    x = plain.copy()
    if features > 5 and has("powers", 0.05):
        degrees = np.arange(1, random.integers(3, 7 if dtype == np.float64 else 4))
        times = random.uniform(-1, 1, (rows, 1))
        plain[:, -degrees], x[:, -degrees] = (
            times**degrees,
            (random.choice([30, 2000]) + 20 * times) ** degrees,
        )
        is_free[-degrees] = False
    if has("shifted", 0.3):
        columns = some()
        columns = columns[: 1 if "mostly-zero" in traits else None]
        x[:, columns] += is_free[columns] * spread(
            random, 3, 1e3 if dtype == np.float32 else 1e5, len(columns)
        )
    if has("units", 0.55):
        reach = random.choice([1e2, 1e4])
        x *= np.where(is_free, spread(random, 1 / reach, reach, features), 1)
    elif has("one-unit", 0.4):
        x *= np.where(is_free, spread(random, 1e-4, 1e4), 1)
    x = x.astype(dtype)
    if features > 1 and has("duplicates", 0.25):
        for column in some():
            original = random.integers(features)
            # Three times a column is its duplicate only to within rounding.
            x[:, column] = x[:, original] * dtype(random.choice([1, 1, -2, 3]))
            plain[:, column] = plain[:, original]
    return plain, x


def draw_target(random, plain, loss, dtype, traits):
    features = plain.shape[1]
    choices = {"linear": [1, 1, 1, 2, 3], "softmax": [2, 3, 3, 3, 4, 5]}.get(loss, [2, 2, 2, 2, 2, 3])
    width = min(random.choice(choices), 3 if features > 100 else 5)
    truth = random.normal(size=(features, width)) * (random.random((features, 1)) < random.choice([0.2, 1]))
    scores = plain @ truth
    scores /= scores.std() or 1
    if loss != "linear":
        scores = spread(random, 0.3, 10) * scores + random.normal(size=width)
        codes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
        codes[:width] = range(width)
        return codes.astype(np.uint32), int(width)
    if scores.any() and random.random() < 0.12:
        traits.append("noiseless")
    else:
        scores += spread(random, 1e-2, 3) * random.normal(size=scores.shape)
    values = (scores + random.choice([0, 1, 100])) * spread(random, 1e-3, 1e3)
    return values.astype(dtype).astype(np.float64), 0


def draw_amounts(random, plain, power, offsets, dtype, traits):
    """From mostly zeros to counts of a million, and amounts in any unit."""
    scores = plain @ (
        random.normal(size=plain.shape[1]) * (random.random(plain.shape[1]) < random.choice([0.2, 1]))
    )
    scores = np.clip(spread(random, 0.1, 2) * (scores - scores.mean()) / (scores.std() or 1), -8, 8)
    means = np.exp(scores + (0 if offsets is None else offsets))
    if scores.any() and random.random() < 0.05:
        traits.append("noiseless")
        values = means
    elif power == 2:
        values = means * random.gamma(spread(random, 0.2, 1e3), size=len(means))
    else:
        values = random.poisson(means * spread(random, 0.05, random.choice([3, 1e6]))).astype(float)
        values[0] = max(values[0], 1)
        values *= 1 if power == 1 else random.gamma(3, size=len(means))
    unit = spread(random, 1e-6, 1e6) if power > 1 or random.random() < 0.2 else 1
    return (values * unit).astype(dtype).astype(np.float64)[:, None], 0


def draw_offsets(random, rows, traits):
    if random.random() < 0.5:
        return None
    traits.append("offsets")
    return spread(random, 0.1, 3) * random.uniform(-2, 2, rows) + random.choice([0, 0, 5, -10])


def draw_row_weights(random, x, y, classes, traits):
    """Fills some rows of weight zero with values that would spoil any sum that took them in."""
    if random.random() < 0.65:
        return None
    traits.append("weights")
    weights = spread(random, 1, random.choice([3, 1e3]), len(x)) * spread(random, 1e-3, 1e3)
    if random.random() < 0.5:
        traits.append("zero-weights")
        # The first rows hold one of each class.
        dropped = 5 + np.flatnonzero(random.random(len(x) - 5) < 0.2)
        weights[dropped] = 0
        if random.random() < 0.5:
            traits.append("junk")
            x[dropped] = spread(random, 1e3, 1e25) * random.normal(size=x[dropped].shape)
            if not classes:
                y[dropped] = spread(random, 1e3, 1e25)
    return weights


def draw_penalties(random, case):
    """L1 is a share of the slope at zero, of the steepest feature or of a middling one."""
    used = slice(None) if case.row_weights is None else case.row_weights > 0
    # Under a log link the loss has the target's units, to some power.
    mean = case.y[used].mean()
    if case.penalty in ("l2", "elastic"):
        case.l2 = (mean ** (2 - case.power) if case.power else 1) * spread(
            random, *([1e-4, 1] if random.random() < 0.5 else [1e-8, 1e2])
        )
    if case.penalty in ("l1", "elastic"):
        x, targets = case.x[used].astype(np.float64), case.targets[used]
        varies = np.ptp(x, axis=0) > 0
        slopes = np.abs((x - x.mean(axis=0)).T @ (targets - targets.mean(axis=0))).max(axis=1)[varies] / len(
            x
        )
        if case.scale == "standard":
            slopes /= x.std(axis=0)[varies]
        slopes *= mean ** (1 - case.power) if case.power else 1
        slope = np.quantile(slopes, random.choice([0.5, 1])) if varies.any() else 0
        case.l1 = float(slope if slope > 1e-12 else 1) * spread(random, random.choice([1e-2, 1e-5]), 1.5)


def draw(seed):
    (loss, penalty), random, traits = kind(seed), np.random.default_rng([seed, 1]), []
    dtype = np.float32 if random.random() < 0.35 else np.float64
    plain, x = draw_columns(random, *draw_shape(random, penalty), dtype, traits)
    offsets = draw_offsets(random, len(x), traits) if is_other(seed) else None
    power = {"poisson": 1.0, "gamma": 2.0}.get(loss)
    if loss == "tweedie":
        power = float(random.choice([1.01, 1.2, 1.5, 1.5, 1.8, 1.99]))
    if power:
        y, classes = draw_amounts(random, plain, power, offsets, dtype, traits)
    else:
        y, classes = draw_target(random, plain, loss, dtype, traits)
    if offsets is not None and max(classes - 1, y.size // len(y)) > 1:
        offsets = None
        traits.remove("offsets")
    row_weights = draw_row_weights(random, x, y, classes, traits)
    bias, scale = random.random() < 0.8, "none" if random.random() < 0.6 else "standard"
    tolerance = float(random.choice(TIGHTER[dtype])) if random.random() < 0.15 else None
    case = Case(
        seed,
        loss,
        penalty,
        x,
        y,
        classes,
        row_weights,
        bias,
        scale,
        tolerance,
        traits,
        power=power,
        offsets=offsets,
    )
    draw_penalties(random, case)
    return case
