#!/usr/bin/env python3
"""Explores every mutant, and says how soon each is found and how small its reproduction is.

Usage: benches/mutants.py BINARY [FLAG ...]    The flags go to `explore --strict`.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def explore(binary: str, mutant: str, flags: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        command = [binary, "explore", "--strict", "--client", f"mutant:{mutant}", "--out", out]
        done = subprocess.run(command + flags, stdout=subprocess.DEVNULL, check=False)
        if done.returncode not in (0, 1, 3):
            sys.exit(f"{mutant}: explore ended with code {done.returncode}")
        results: dict[str, Any] = json.loads(Path(out, "results.json").read_text())
        return results


def spread(what: str, values: list[float]) -> None:
    if values:
        print(f"{what}: median {statistics.median(values):g}, most {max(values):g}")


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    binary, flags = sys.argv[1], sys.argv[2:]
    mutants = json.loads(subprocess.check_output([binary, "list", "mutants", "--json"]))
    cases, shrinkings = [], []
    for mutant in mutants:
        results = explore(binary, mutant["name"], flags)
        explored = results["explored"]
        failures = [it for it in results["scenarios"] if it["verdict"] == "fail"]
        breached = [it["what"] for it in explored["symptoms"] if it["verdict"] == "fail"]
        shrinkings += [it["shrinking"] for it in failures if "shrinking" in it]
        if failures:
            cases.append(explored["cases"])
        found = " ".join(dict.fromkeys(breached)) or "NOT FOUND"
        print(f"{mutant['name']:42}{explored['cases']:6} cases  {found}", flush=True)
    print(f"found {len(cases)} of {len(mutants)}")
    spread("cases until the failure", cases)
    spread("lines in a reproduction", [it["lines"] for it in shrinkings])
    spread("seconds of shrinking", [it["wall_ms"] / 1000 for it in shrinkings])


if __name__ == "__main__":
    main()
