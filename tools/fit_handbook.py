"""Fit the weights of `handbook locate` to files of cases, and report what they score on packages left out of the fit.

    fit_handbook.py PACKAGES_DIR SNAFFLE STORE CASES.jsonl... [--write]

PACKAGES_DIR is the cache that the scorer has filled, and STORE keeps the packages' embeddings between runs. A fit sees
the best sites under the weights before it, so each is made twice, from the weights in the repository. The figures come
from the program itself. It needs numpy and scipy.
"""

import argparse
import json
import subprocess
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

WEIGHTS_FILE = Path(__file__).parent.parent / "crates/handbook/src/locate/weights.toml"
HEADER = """# How much each signal counts. `tools/fit_handbook.py` writes this file.
# The columns: without embeddings for a literal request and for a loose one, then the same two with embeddings.
"""
ROUNDS = 2
# How hard each weight is pulled to zero, and the weights for a literal and a loose request to each other.
SHRINKAGE = 0.002
SAMENESS = 0.002

Array = NDArray[np.float64]
Json = dict[str, Any]
# A row for each signal, and the four columns of the weights file.
Weights = dict[str, list[float]]


@dataclass
class Example:
    # A row for each site: its signals as they count for a literal request, and then for a loose one.
    signals: Array
    # For each gold site, the rows that would count as finding it.
    targets: list[list[int]]
    weight: float


def as_toml(weights: Weights) -> str:
    return HEADER + "".join(f"{name} = {row}\n" for name, row in weights.items())


@dataclass
class Ranker:
    packages: Path
    snaffle: str
    store: str

    def answers(self, cases: list[Json], weights: Weights, embedded: bool, *flags: str) -> list[Json]:
        feed = ""
        for case in cases:
            root = self.packages / f"{case['registry']}-{case['package']}-{case['version']}"
            feed += json.dumps({"id": case["id"], "request": case["request"], "root": str(root)}) + "\n"
        with tempfile.NamedTemporaryFile("w") as file:
            file.write(as_toml(weights))
            file.flush()
            command = [self.snaffle, "--store", self.store, "handbook", "locate", "--batch", "--weights", file.name]
            command += [*flags] if embedded else [*flags, "--embeddings", "none"]
            printed = subprocess.run(command, input=feed, stdout=subprocess.PIPE, text=True, check=True).stdout
        return [json.loads(line) for line in printed.splitlines()]

    def examples(self, cases: list[Json], weights: Weights, embedded: bool) -> list[tuple[str, Example]]:
        """Each with its package's name."""
        examples = []
        for case, answer in zip(cases, self.answers(cases, weights, embedded, "--signals"), strict=True):
            targets = targets_of(case, [site["name"] for site in answer["sites"]])
            if targets:
                signals = np.array([[site["signals"][name] for name in weights] for site in answer["sites"]])
                both = np.hstack([(1 - answer["looseness"]) * signals, answer["looseness"] * signals])
                examples.append((case["package"], Example(both, targets, case["weight"])))
        return examples


def targets_of(case: Json, sites: list[str]) -> list[list[int]]:
    with_symbols = {symbol.split("::")[0] for symbol in case["gold_symbols"]}
    files = [f"{path}::" for path in case["gold_files"] if path not in with_symbols]
    targets = [[row for row, site in enumerate(sites) if site == symbol] for symbol in case["gold_symbols"]]
    targets += [[row for row, site in enumerate(sites) if site.startswith(path)] for path in files]
    return [rows for rows in targets if rows]


def fit(examples: list[Example]) -> Array:
    """Maximises the likelihood of the gold sites under a softmax over each case's sites. Gives two columns."""
    total_weight = sum(example.weight for example in examples)

    def loss(weights: Array) -> tuple[float, Array]:
        total, slope = 0.0, np.zeros_like(weights)
        for example in examples:
            scores = example.signals @ weights
            shares = np.exp(scores - scores.max())
            shares /= shares.sum()
            # A change of many sites counts for more than one of a single site, but not in proportion.
            weight = example.weight / total_weight / len(example.targets) ** 0.5
            excess = len(example.targets) * shares
            for rows in example.targets:
                found = shares[rows].sum()
                total -= weight * float(np.log(found))
                excess[rows] -= shares[rows] / found
            slope += weight * excess @ example.signals
        literal, loose = np.split(weights, 2)
        gap = literal - loose
        total += float(SHRINKAGE / 2 * weights @ weights + SAMENESS * gap @ gap)
        return float(total), slope + SHRINKAGE * weights + 2 * SAMENESS * np.concatenate([gap, -gap])

    start = np.zeros(examples[0].signals.shape[1])
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    return np.array(best).reshape(2, -1).T


def with_columns(weights: Weights, embedded: bool, columns: Array) -> Weights:
    changed = {}
    for (name, row), pair in zip(weights.items(), columns, strict=True):
        rounded = [round(float(weight), 2) + 0.0 for weight in pair]
        changed[name] = row[:2] + rounded if embedded else rounded + row[2:]
    return changed


def report(title: str, scored: list[tuple[Json, Json]]) -> None:
    for source in dict.fromkeys(case["source"] for case, _ in scored):
        recalls = []
        for case, answer in scored:
            if case["source"] == source:
                file_share = len({*answer["files"][:5]} & {*case["gold_files"]}) / len(case["gold_files"])
                symbol_share = len({*answer["symbols"][:10]} & {*case["gold_symbols"]}) / len(case["gold_symbols"])
                recalls.append([file_share, symbol_share])
        files, symbols = 100 * np.mean(recalls, axis=0)
        print(f"{title}, {source}: files at 5 {files:.1f}, symbols at 10 {symbols:.1f}", flush=True)


def read_cases(paths: list[Path]) -> list[Json]:
    cases = []
    for path in paths:
        lines = path.read_text().splitlines()
        # A case of a small file counts for a little more than one of a large file.
        cases += [json.loads(line) | {"source": path.parent.name, "weight": len(lines) ** -0.25} for line in lines]
    return sorted(cases, key=lambda case: (case["package"], case["version"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packages", type=Path)
    parser.add_argument("snaffle")
    parser.add_argument("store")
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    ranker = Ranker(args.packages, args.snaffle, args.store)
    cases = read_cases(args.cases)
    weights: Weights = tomllib.loads(WEIGHTS_FILE.read_text())

    for embedded in (False, True):
        mode = "with embeddings" if embedded else "without embeddings"
        for _ in range(ROUNDS):
            examples = ranker.examples(cases, weights, embedded)
            weights = with_columns(weights, embedded, fit([example for _, example in examples]))
        report(f"{mode}, all packages", list(zip(cases, ranker.answers(cases, weights, embedded), strict=True)))
        left_out: list[tuple[Json, Json]] = []
        for package in sorted({case["package"] for case in cases}):
            columns = fit([example for owner, example in examples if owner != package])
            own = [case for case in cases if case["package"] == package]
            left_out += zip(own, ranker.answers(own, with_columns(weights, embedded, columns), embedded), strict=True)
        report(f"{mode}, each package left out", left_out)
    if args.write:
        WEIGHTS_FILE.write_text(as_toml(weights))


if __name__ == "__main__":
    main()
