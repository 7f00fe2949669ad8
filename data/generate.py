"""Writes the invented tables of docs/recipes.md into the current folder, the same each time."""

import csv
import math
import random
from collections.abc import Iterable, Iterator

Row = list[str | int | float]

dice = random.Random(1)


def pick(*choices: str) -> str:
    # Only `random` is promised to give the same numbers in every version of Python.
    return choices[int(dice.random() * len(choices))]


def between(low: float, high: float) -> float:
    return low + (high - low) * dice.random()


def poisson(mean: float) -> int:
    count, product = 0, dice.random()
    while product > math.exp(-mean):
        count, product = count + 1, product * dice.random()
    return count


def policies() -> Iterator[Row]:
    """A year brings 0.2 claims at 40 in the country; towns have 1.3 times as many, and cities 1.8."""
    for _ in range(20_000):
        age, years = int(between(18, 80)), round(between(0.05, 1), 2)
        area, fuel = pick("country", "country", "town", "city"), pick("petrol", "petrol", "diesel")
        rate = 0.2 * 0.98 ** (age - 40) * {"country": 1, "town": 1.3, "city": 1.8}[area]
        yield [age, area, fuel, years, poisson(rate * years)]


def payments() -> Iterator[Row]:
    """Ten payments a customer. Fraud is rare, and likelier for large sums, abroad and at night."""
    for customer in range(2_000):
        risk = between(-1, 1)
        for _ in range(10):
            amount, abroad, night = math.exp(between(1, 6)), dice.random() < 0.1, dice.random() < 0.2
            score = -7 + 0.011 * amount + 2.2 * abroad + 1.4 * night + risk
            fraud = dice.random() < 1 / (1 + math.exp(-score))
            yield [f"c{customer}", round(amount, 2), int(abroad), int(night), "yes" if fraud else "no"]


def reviews(count: int) -> Iterator[Row]:
    """Three remarks a review, of which most agree with its verdict. A "not" turns one round."""
    praise, blame = ("good", "fresh", "quick", "lovely"), ("bad", "stale", "slow", "dreary")
    for _ in range(count):
        liked, remarks = dice.random() < 0.5, []
        for _ in range(3):
            is_kind, is_negated = liked == (dice.random() < 0.85), dice.random() < 0.3
            word = pick(*(praise if is_kind != is_negated else blame))
            remarks.append(
                f"The {pick('food', 'service', 'room', 'coffee')} was {'not ' * is_negated}{word}."
            )
        yield [" ".join(remarks), "liked" if liked else "disliked"]


def write(name: str, header: str, rows: Iterable[Row]) -> None:
    with open(name, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


write("policies.csv", "age area fuel years claims", policies())
write("payments.csv", "customer amount abroad night fraud", payments())
write("reviews.csv", "review verdict", reviews(3_000))
write("new-reviews.csv", "review verdict", reviews(1_000))
