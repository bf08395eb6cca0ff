"""Small sound functions, into which plant_bugs.py plants bugs. CASES has the arguments that test each."""

from typing import Any


def total_price(prices: list[int], discount: int) -> int:
    """The sum of the prices, less the discount."""
    total = 0
    for price in prices:
        total += price
    return total - discount


def count_above(values: list[int], limit: int) -> int:
    """How many values are greater than the limit."""
    count = 0
    for value in values:
        if value > limit:
            count += 1
    return count


def factorial(number: int) -> int:
    """The product of 1 to number."""
    product = 1
    for factor in range(1, number + 1):
        product *= factor
    return product


def is_teenager(age: int) -> bool:
    """Whether the age is from 13 to 19."""
    is_old_enough = age >= 13
    return is_old_enough and age <= 19


def clamp(value: int, low: int, high: int) -> int:
    """The nearest number to value from low to high."""
    value = max(value, low)
    return min(value, high)


def mean(values: list[int]) -> float:
    """The average, or 0 for no values."""
    if len(values) == 0:
        return 0
    return sum(values) / len(values)


def perimeter(width: int, height: int) -> int:
    """The length around a rectangle."""
    half = width + height
    return 2 * half


def evens(values: list[int]) -> list[int]:
    """The even values, in order."""
    kept = []
    for value in values:
        if value % 2 == 0:
            kept.append(value)
    return kept


def spread(values: list[int]) -> int:
    """The largest value less the smallest."""
    largest = max(values)
    smallest = min(values)
    return largest - smallest


def to_seconds(minutes: int, seconds: int) -> int:
    """A duration in seconds."""
    whole = minutes * 60
    return whole + seconds


def initials(name: str) -> str:
    """The first letter of each word, in upper case."""
    letters = ""
    for word in name.split():
        letters += word[0].upper()
    return letters


def has_negative(values: list[int]) -> bool:
    """Whether any value is below zero."""
    for value in values:
        if value < 0:
            return True
    return False


def sum_of_squares(values: list[int]) -> int:
    """The sum of each value times itself."""
    total = 0
    for value in values:
        total += value * value
    return total


def shipping(weight: int) -> int:
    """5 up to 10 kilos, and 2 more for each further kilo."""
    if weight <= 10:
        return 5
    extra = weight - 10
    return 5 + 2 * extra


def count_letter(text: str, letter: str) -> int:
    """How often a lower-case letter occurs, in either case."""
    count = 0
    for other in text.lower():
        if other == letter:
            count += 1
    return count


def is_sorted(values: list[int]) -> bool:
    """Whether no value is greater than the next."""
    for place in range(len(values) - 1):
        if values[place] > values[place + 1]:
            return False
    return True


def balance(start: int, deposits: list[int], fees: list[int]) -> int:
    """The start, plus the deposits, less the fees."""
    for deposit in deposits:
        start += deposit
    return start - sum(fees)


def power(base: int, exponent: int) -> int:
    """The base, multiplied by itself exponent times."""
    result = 1
    for _ in range(exponent):
        result *= base
    return result


def longest(words: list[str]) -> str:
    """The first of the longest words."""
    best = words[0]
    for word in words:
        if len(word) > len(best):
            best = word
    return best


def can_drive(age: int, has_licence: bool) -> bool:
    """Whether someone is at least 18 and has a licence."""
    is_adult = age >= 18
    return is_adult and has_licence


def pages_needed(items: int, per_page: int) -> int:
    """How many pages hold all the items."""
    pages = items // per_page
    if items % per_page != 0:
        pages += 1
    return pages


def running_totals(values: list[int]) -> list[int]:
    """The sum so far, after each value."""
    total = 0
    totals = []
    for value in values:
        total += value
        totals.append(total)
    return totals


def to_fahrenheit(celsius: int) -> float:
    """Nine fifths of the temperature, plus 32."""
    scaled = celsius * 9 / 5
    return scaled + 32


def is_prime(number: int) -> bool:
    """Whether the number has exactly two divisors."""
    if number < 2:
        return False
    for divisor in range(2, number):
        if number % divisor == 0:
            return False
    return True


def overlap(first_end: int, second_start: int) -> int:
    """How long two shifts overlap, and never below zero."""
    length = first_end - second_start
    return max(length, 0)


def digit_sum(number: int) -> int:
    """The sum of the decimal digits."""
    total = 0
    for digit in str(number):
        total += int(digit)
    return total


def wage(hours: int, rate: int) -> int:
    """The pay, with hours past 40 counting twice."""
    pay = hours * rate
    if hours > 40:
        pay += (hours - 40) * rate
    return pay


def index_of(values: list[int], wanted: int) -> int:
    """The first place of a value, or -1."""
    for place, value in enumerate(values):
        if value == wanted:
            return place
    return -1


def triangle_number(rows: int) -> int:
    """The sum of 1 to rows."""
    total = 0
    for row in range(1, rows + 1):
        total += row
    return total


def is_leap(year: int) -> bool:
    """Every fourth year, but of the hundredth only every fourth."""
    if year % 100 == 0:
        return year % 400 == 0
    return year % 4 == 0


def change_due(paid: int, price: int, count: int) -> int:
    """What is left after buying count items."""
    cost = price * count
    return paid - cost


def all_passed(marks: list[int]) -> bool:
    """Whether every mark is at least 50."""
    for mark in marks:
        if mark < 50:
            return False
    return True


CASES: dict[str, list[tuple[Any, ...]]] = {
    "total_price": [([3, 4], 2), ([], 0)],
    "count_above": [([1, 5, 9], 5), ([7, 8], 2)],
    "factorial": [(4,), (1,)],
    "is_teenager": [(13,), (19,), (20,), (12,)],
    "clamp": [(5, 1, 9), (0, 1, 9), (12, 1, 9)],
    "mean": [([2, 4],), ([],), ([5],)],
    "perimeter": [(3, 4), (1, 1)],
    "evens": [([1, 2, 4, 7],)],
    "spread": [([3, 9, 4],)],
    "to_seconds": [(2, 5), (0, 9)],
    "initials": [("blue river",)],
    "has_negative": [([1, -2],), ([0, 3],)],
    "sum_of_squares": [([1, 3],), ([],)],
    "shipping": [(4,), (13,)],
    "count_letter": [("Banana bread", "b"), ("kiwi", "a")],
    "is_sorted": [([1, 2, 2],), ([2, 1],), ([1, 3, 2],)],
    "balance": [(10, [5, 5], [3])],
    "power": [(2, 3), (5, 0)],
    "longest": [(["ab", "cde", "fgh"],), (["one", "xyz"],)],
    "can_drive": [(18, True), (30, False), (15, True)],
    "pages_needed": [(10, 5), (11, 5)],
    "running_totals": [([1, 2, 3],)],
    "to_fahrenheit": [(10,), (0,)],
    "is_prime": [(2,), (9,), (7,), (1,)],
    "overlap": [(9, 6), (4, 6)],
    "digit_sum": [(123,), (0,)],
    "wage": [(10, 3), (42, 3)],
    "index_of": [([4, 6], 6), ([4], 9)],
    "triangle_number": [(4,), (1,)],
    "is_leap": [(2024,), (1900,), (2000,), (2023,)],
    "change_due": [(20, 3, 4)],
    "all_passed": [([50, 80],), ([49, 90],)],
}
