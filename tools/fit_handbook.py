"""Fit the weights of `handbook locate` to a cases file, and report what they score on packages left out of the fit.

    fit_handbook.py CASES.jsonl PACKAGES_DIR SNAFFLE [--write]

PACKAGES_DIR is the cache that the scorer has filled. The signals that follow links depend on the first weights, so
after `--write`, build and run it again until the figures settle. It needs numpy and scipy.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

SOURCE = Path(__file__).parent.parent / "crates/handbook/src/locate"
LINKED = ("same_file", "same_type", "calls", "state", "twin")
SHRINKAGE = 0.002

Vector = NDArray[np.float64]


@dataclass
class Case:
    gold: dict[str, Any]
    names: list[str]
    is_symbol: list[bool]
    signals: Vector

    def targets(self) -> list[list[int]]:
        """For each gold site, the rows that would count as finding it."""
        named = {symbol.split("::")[0] for symbol in self.gold["gold_symbols"]}
        files = [f"{path}::" for path in self.gold["gold_files"] if path not in named]
        rows = [[row for row, name in enumerate(self.names) if name == s] for s in self.gold["gold_symbols"]]
        rows += [[row for row, name in enumerate(self.names) if name.startswith(path)] for path in files]
        return [found for found in rows if found]

    def recalls(self, weights: Vector) -> tuple[float, float]:
        shares = softmax(self.signals @ weights)
        by_file: dict[str, float] = defaultdict(float)
        for name, share in zip(self.names, shares, strict=True):
            by_file[name.split("::")[0]] += share
        files = sorted(by_file, key=lambda path: -by_file[path])[:5]
        symbols = [self.names[row] for row in np.argsort(-shares) if self.is_symbol[row]][:10]
        gold_files, gold_symbols = self.gold["gold_files"], self.gold["gold_symbols"]
        return len(set(files) & set(gold_files)) / len(gold_files), len(set(symbols) & set(gold_symbols)) / len(
            gold_symbols
        )


def load(cases_file: Path, packages: Path, snaffle: str, names: list[str]) -> list[Case]:
    golds = [json.loads(line) for line in cases_file.read_text().splitlines()]
    feed = "".join(
        json.dumps(
            {
                "id": g["id"],
                "request": g["request"],
                "root": f"{packages}/{g['registry']}-{g['package']}-{g['version']}",
            }
        )
        + "\n"
        for g in golds
    )
    with tempfile.TemporaryDirectory() as store:
        command = [snaffle, "--store", store, "handbook", "locate", "--batch", "--signals"]
        lines = subprocess.run(command, input=feed, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    found = [json.loads(line)["sites"] for line in lines]
    return [
        Case(
            gold,
            [s["name"] for s in sites],
            [s["is_symbol"] for s in sites],
            np.array([[s["signals"][n] for n in names] for s in sites]),
        )
        for gold, sites in zip(golds, found, strict=True)
        if sites
    ]


def fit(cases: list[Case], free: Vector) -> Vector:
    """Maximises the likelihood of the gold sites under a softmax over each case's candidates."""
    data = [(case.signals * free, targets) for case in cases if (targets := case.targets())]

    def loss(weights: Vector) -> tuple[float, Vector]:
        total, slope = 0.0, np.zeros_like(weights)
        for signals, targets in data:
            scores = signals @ weights
            share = len(targets) ** 0.5
            total += share * logsumexp(scores)
            slope += share * softmax(scores) @ signals
            for rows in targets:
                total -= (scores[rows[0]] if len(rows) == 1 else logsumexp(scores[rows])) / share
                slope -= (signals[rows[0]] if len(rows) == 1 else softmax(scores[rows]) @ signals[rows]) / share
        penalty = float(SHRINKAGE * weights @ weights)
        return total / len(data) + penalty, slope / len(data) + 2 * SHRINKAGE * weights

    return np.array(minimize(loss, np.zeros(len(free)), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)


def report(title: str, scored: list[tuple[Case, Vector]]) -> None:
    recalls = np.array([case.recalls(weights) for case, weights in scored])
    scattered = recalls[["scattered" in case.gold["tags"] for case, _ in scored], 1]
    print(
        f"{title}: files {100 * recalls[:, 0].mean():.1f}, symbols {100 * recalls[:, 1].mean():.1f}, scattered {100 * scattered.mean():.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("packages", type=Path)
    parser.add_argument("snaffle")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()

    names = re.findall(r'"(\w+)"', (SOURCE / "signals.rs").read_text().split("const NAMES")[1].split("];")[0])
    cases = load(args.cases, args.packages, args.snaffle, names)
    everything = np.ones(len(names))
    first, final = fit(cases, np.array([float(name not in LINKED) for name in names])), fit(cases, everything)
    report("all packages", [(case, final) for case in cases])
    packages = {case.gold["package"] for case in cases}
    held_out = {package: fit([c for c in cases if c.gold["package"] != package], everything) for package in packages}
    report("each package left out", [(case, held_out[case.gold["package"]]) for case in cases])
    if args.write:
        path = SOURCE / "weights.rs"
        text = path.read_text().split("pub(super) const FIRST")[0]
        for constant, weights in (("FIRST", first), ("FINAL", final)):
            rows = "".join(f"    {weight:.1f}, // {name}\n" for weight, name in zip(weights, names, strict=True))
            text += f"pub(super) const {constant}: Signals = [\n{rows}];\n"
        path.write_text(text)


if __name__ == "__main__":
    main()
