"""What a reader spends to reach the symbols that a commit changed: by the handbook, and by searching and opening files.

With --aider it scores aider's repository map at the same budget instead, and needs `aider-chat`. A token is four bytes.
"""

import argparse
import json
import re
import runpy
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

BUDGET = 2000
LISTED_FILES = 20

Case = dict[str, Any]
Row = dict[str, float]


def path_of(symbol: str) -> str:
    return symbol.split("::")[0]


def open_files(order: list[str], sources: dict[str, str], symbols: Iterable[str]) -> tuple[int, int]:
    """The bytes read up to the first and the last of the symbols: a list of matching files, then each whole."""
    needed, first = set(map(path_of, symbols)), 0
    spent = sum(len(path) + 4 for path in order[:LISTED_FILES])
    for path in order:
        if not needed:
            break
        spent += len(sources[path])
        if path in needed:
            needed.remove(path)
            first = first or spent
    return first or spent, spent


def read_handbook(snaffle: list[str], root: Path, sources: dict[str, str], ranked: list[str], case: Case) -> Row:
    command = [*snaffle, "handbook", "--root", str(root), "locate", case["request"].lstrip("-")]
    spent, first = len(subprocess.check_output(command)), 0
    sites = json.loads(subprocess.check_output([*command, "--json"]))["sites"]
    order, left = list(dict.fromkeys([*ranked, *sources])), set(case["gold_symbols"])
    for site in sites:
        if not left:
            break
        lines = (root / site["path"]).read_text(errors="replace").split("\n")
        spent += len("\n".join(lines[site["first_line"] - 1 : site["last_line"]]))
        if (name := f"{site['path']}::{site['name']}") in left:
            left.remove(name)
            first = first or spent
    if left:
        to_first, to_all = open_files(order, sources, left)
        first, spent = first or spent + to_first, spent + to_all
    by_files = open_files(order, sources, case["gold_symbols"])
    return {
        "% of symbols named": 100 - 100 * len(left) / len(case["gold_symbols"]),
        "% of files named": 100
        * len({site["path"] for site in sites} & {*case["gold_files"]})
        / len(case["gold_files"]),
        "handbook, tokens to the first": first / 4,
        "handbook, tokens to all": spent / 4,
        "files, tokens to the first": by_files[0] / 4,
        "files, tokens to all": by_files[1] / 4,
    }


def read_aider(root: Path, sources: dict[str, str], cases: list[Case]) -> Iterator[Row]:
    from aider.io import InputOutput
    from aider.repomap import RepoMap

    class Counter:
        def token_count(self, text: str) -> int:
            return len(text) // 4

    io = InputOutput(yes=True, pretty=False)
    mapper = RepoMap(BUDGET, str(root), Counter(), io, map_mul_no_files=1, refresh="always")
    for case in cases:
        # Aider favours the words of a request, and the files that they name.
        words = set(re.split(r"\W+", case["request"]))
        stems = {word.lower() for word in words if len(word) >= 5}
        named = {path for path in sources if Path(path).stem.lower() in stems}
        text = mapper.get_repo_map([], [str(root / path) for path in sources], named, words) or ""
        parts = re.split(r"(?m)^([\w./@+-]+\.\w+):?$", text)
        shown = dict(zip(parts[1::2], parts[2::2], strict=True))
        found = [
            re.search(rf"\b{re.escape(symbol.split('::')[1].split('.')[-1])}\b", shown.get(path_of(symbol), ""))
            for symbol in case["gold_symbols"]
        ]
        yield {
            "% of symbols named": 100 * statistics.mean(match is not None for match in found),
            "% of files named": 100 * statistics.mean(path in shown for path in case["gold_files"]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("packages", type=Path, help="the cache that the scorer has filled")
    parser.add_argument("scorer", help="localize.py, whose BM25 stands for a search")
    parser.add_argument("snaffle")
    parser.add_argument("--aider", action="store_true")
    args = parser.parse_args()
    scorer = runpy.run_path(args.scorer)
    by_package: dict[tuple[str, str, str], list[Case]] = defaultdict(list)
    for case in map(json.loads, args.cases.read_text().splitlines()):
        by_package[case["registry"], case["package"], case["version"]].append(case)

    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as store:
        for package, cases in by_package.items():
            root = scorer["package_root"](args.packages, *package)
            sources = scorer["read_sources"](root)
            if args.aider:
                rows += read_aider(root, sources, cases)
                continue
            search, snaffle = scorer["Bm25"](sources).search, [args.snaffle, "--store", store]
            rows += [read_handbook(snaffle, root, sources, search(c["request"], len(sources)), c) for c in cases]
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{name}: mean {statistics.mean(values):,.0f}, median {statistics.median(values):,.0f}")


if __name__ == "__main__":
    main()
