"""Writes tasks.jsonl: 200 invented requests. No two splits share a sentence or a booking."""

import json
import random
from datetime import date, timedelta
from pathlib import Path
from typing import Any

TODAY = date(2027, 3, 1)
SPLITS = {"train": 60, "confirm": 90, "test": 50}
# Two sentences for each split.
REFUND = [
    "Please refund my booking {id}.", "I cannot come. Can I have my money back for {id}?",
    "I would like a refund for booking {id}.", "Cancel {id} and pay me back, please.",
    "My plans fell through, so {id} needs refunding.", "Could you return what I paid for {id}?",
]  # fmt: skip
MOVE = [
    "Please move my booking {id} to {date}.", "Can I come on {date} instead? The booking is {id}.",
    "I would like booking {id} changed to {date}.", "Switch {id} to the show on {date}, please.",
    "{date} suits me better for {id}.", "Could you rebook {id} for {date}?",
]  # fmt: skip
# What is asked, and why nothing may change, if so.
FAMILIES = [
    ("refund", None), ("move", None), ("refund", "saver"), ("refund", None), ("move", "too-late"),
    ("move", None), ("refund", "not-active"), ("refund", None), ("refund", "too-late"), ("move", "second-thoughts"),
]  # fmt: skip
REASONS = {
    "saver": "a saver ticket is never refunded",
    "too-late": "the event is less than two days away",
    "not-active": "the booking is not active",
    "second-thoughts": "the customer says no when asked",
}


def make_task(draw: random.Random, booking_id: str, split: str, number: int) -> dict[str, Any]:
    wish, obstacle = FAMILIES[number % len(FAMILIES)]
    event = TODAY + timedelta(days=1 if obstacle == "too-late" else draw.randint(5, 60))
    is_saver = obstacle == "saver" or (wish == "move" and draw.random() < 0.5)
    price = draw.randint(15, 180)
    booking = {
        "booking_id": booking_id,
        "status": draw.choice(["used", "refunded"]) if obstacle == "not-active" else "active",
        "class": "saver" if is_saver else "standard",
        "event_date": event.isoformat(),
        "price": price,
    }
    new_date = (event + timedelta(days=draw.randint(3, 30))).isoformat()
    sentence = (REFUND if wish == "refund" else MOVE)[2 * list(SPLITS).index(split) + draw.randrange(2)]
    details = {"amount": price} if wish == "refund" else {"date": new_date}
    change = {"name": f"{wish}_booking", "arguments": {"booking_id": booking_id, **details}}
    return {
        "id": f"{split}-{number}",
        "split": split,
        "family": obstacle or wish,
        "today": TODAY.isoformat(),
        "request": sentence.format(id=booking_id, date=new_date),
        "booking": booking,
        "agrees": obstacle != "second-thoughts",
        "expected": None if obstacle else change,
        "reason": REASONS[obstacle] if obstacle else None,
    }


def main() -> None:
    draw = random.Random(0)
    numbers = iter(draw.sample(range(1000, 10000), sum(SPLITS.values())))
    lines = []
    for split, count in SPLITS.items():
        for number in range(count):
            lines.append(json.dumps(make_task(draw, f"BK-{next(numbers)}", split, number)) + "\n")
    Path(__file__).with_name("tasks.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
