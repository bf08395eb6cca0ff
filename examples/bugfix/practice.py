"""Other functions than those of library.py, for the training tasks on which a harness may be tuned."""

# The comparisons are spelled out, so that a bug can be planted in each.
# ruff: noqa: PLR1716, PLR1730

from typing import Any


def area_left(side: int, hole: int) -> int:
    """The area of a square, less that of a square hole."""
    whole = side * side
    return whole - hole * hole


def count_short(words: list[str], size: int) -> int:
    """How many words have fewer letters than size."""
    count = 0
    for word in words:
        if len(word) < size:
            count += 1
    return count


def is_weekend(day: str) -> bool:
    """Whether the day is Saturday or Sunday, in any case."""
    name = day.lower()
    return name == "saturday" or name == "sunday"


def fare(miles: int, start: int) -> int:
    """The starting price and 3 for each mile, but at most 40."""
    price = start + 3 * miles
    return min(price, 40)


def smallest(values: list[int]) -> int:
    """The least of the values."""
    least = values[0]
    for value in values:
        if value < least:
            least = value
    return least


def has_blank(lines: list[str]) -> bool:
    """Whether any line is empty."""
    for line in lines:
        if line == "":
            return True
    return False


def volume(sides: list[int]) -> int:
    """The product of the sides."""
    size = 1
    for side in sides:
        size *= side
    return size


def in_stock(held: int, promised: int, wanted: int) -> bool:
    """Whether at least wanted items are free, and wanted is above 0."""
    free = held - promised
    return free >= wanted and wanted > 0


def percent(part: int, whole: int) -> float:
    """The part as a percentage of the whole, or 0 if the whole is 0."""
    if whole == 0:
        return 0
    return 100 * part / whole


def total_length(words: list[str]) -> int:
    """The number of letters in all the words."""
    length = 0
    for word in words:
        length += len(word)
    return length


CASES: dict[str, list[tuple[Any, ...]]] = {
    "area_left": [(5, 3), (3, 0)],
    "count_short": [(["a", "abc", "abcd"], 3), (["ab"], 5)],
    "is_weekend": [("Sunday",), ("saturday",), ("Monday",)],
    "fare": [(4, 5), (20, 5)],
    "smallest": [([4, 2, 9],), ([3],)],
    "has_blank": [(["a", ""],), (["a", "b"],)],
    "volume": [([2, 3, 4],), ([5],)],
    "in_stock": [(9, 4, 5), (9, 4, 6), (9, 4, 0)],
    "percent": [(1, 4), (3, 0)],
    "total_length": [(["ab", "cde"],), ([],)],
}
