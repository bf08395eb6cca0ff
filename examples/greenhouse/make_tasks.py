"""Writes tasks.jsonl. The data is invented, and no two splits share a sentence or an id."""

import json
import random
from pathlib import Path

KINDS = [
    ("water_bed", "bed", "litres", "BED", [
        "Give {id} {n} litres of water.", "Water {id} with {n} litres.",
        "{id} looks dry; it needs {n} litres.", "Could you water {id}? About {n} litres.",
        "Run {n} litres of water onto {id}.", "Please irrigate {id}, {n} litres in all.",
    ]),
    ("set_temperature", "house", "degrees", "HOUSE", [
        "Set {id} to {n} degrees.", "Change the temperature in {id} to {n}.",
        "{id} should be kept at {n} degrees.", "Could you bring {id} to {n} degrees?",
        "Hold the temperature of {id} at {n}.", "Please make it {n} degrees in {id}.",
    ]),
    ("order_seeds", "item", "packets", "SEED", [
        "Order {n} packets of {id}.", "Buy {id}, {n} packets.",
        "We are out of {id}; get {n} packets.", "Could you order {id}? We need {n} packets.",
        "Put in an order for {n} packets of {id}.", "Please purchase {n} more packets of {id}.",
    ]),
]  # fmt: skip


def main() -> None:
    draw = random.Random(0)
    ids = iter(draw.sample(range(100, 1000), 84))
    lines = []
    for place, (split, count) in enumerate([("train", 24), ("confirm", 36), ("test", 24)]):
        for number in range(count):
            tool, thing, amount, prefix, sentences = KINDS[number % 3]
            name, n = f"{prefix}-{next(ids)}", draw.randint(3, 30)
            request = sentences[2 * place + number // 3 % 2].format(id=name, n=n)
            task: dict[str, object] = {"id": f"{split}-{number}", "split": split, "family": tool, "request": request}
            task["expected"] = [tool, name, n]
            if split == "train":
                task["reference_replies"] = [{"name": tool, "arguments": {thing: name, amount: n}}, "Done."]
            lines.append(json.dumps(task) + "\n")
    Path(__file__).with_name("tasks.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
