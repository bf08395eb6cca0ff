"""Compares the embedded model's speed in several builds of Snaffle, as a share of the first one's.

Usage: installed_speed.py NATIVE_BINARY OTHER_BINARY...

Build the first with RUSTFLAGS="-C target-cpu=native". Each plays the same episodes, in turn, with nothing cached.
"""

import json
import subprocess
import sys
import tempfile

ROUNDS = 2
RUN = ["run", "--env", "shop", "--limit", "8", "--model", "local:HuggingFaceTB/SmolLM2-360M-Instruct", "--json"]


def tokens_a_second(binary: str) -> float:
    with tempfile.TemporaryDirectory() as store:
        done = subprocess.run([binary, *RUN, "--store", store], capture_output=True, check=True)
    summary = json.loads(done.stdout)
    return float(summary["tokens"]["output"] / summary["seconds"])


def main() -> None:
    binaries = sys.argv[1:]
    if len(binaries) < 2:
        sys.exit(__doc__)
    best = dict.fromkeys(binaries, 0.0)
    for _ in range(ROUNDS):
        for binary in binaries:
            best[binary] = max(best[binary], tokens_a_second(binary))
    for binary, speed in best.items():
        print(f"{speed / best[binaries[0]]:.2f}  {speed:.1f} tokens out a second  {binary}")


if __name__ == "__main__":
    main()
