#!/usr/bin/env python3
"""Chooses the scenarios of `certify --quick`, or says how many mutants they catch.

Usage: benches/quick.py BINARY choose [RESULTS.json ...] > suites/quick.txt
       benches/quick.py BINARY measure

`choose` takes few written scenarios that together catch every mutant, and have a hit on every
clause and level. They also keep each clause's hits and breaches in the certifications named.
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

NOT_ABOUT_THE_CLIENT = {"incidents", "mixed", "defaults"}
# Each way to hand a message back has its own code, which may take a refusal for success.
ALWAYS = ["orderly-dead-letter-is-refused", "send-back-is-refused", "sweep-is-refused"]
# No mutant needs their suites, and a suite that has none here runs whole.
ALWAYS += ["master-dies-and-slave-serves", "offsets-outgrow-32-bits"]


def listed(binary: str, what: str) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = json.loads(
        subprocess.check_output([binary, "list", what, "--json"])
    )
    return items


def scenarios_of(binary: str, words: list[str]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as out:
        done = subprocess.run([binary, *words, "--out", out], capture_output=True, check=False)
        if done.returncode not in (0, 1, 3):
            sys.exit(done.stderr.decode())
        return scenarios_in(Path(out, "results.json"))


def scenarios_in(results: Path) -> list[dict[str, Any]]:
    scenarios: list[dict[str, Any]] = json.loads(results.read_text())["scenarios"]
    return scenarios


def is_caught(scenario: dict[str, Any]) -> bool:
    """By a breach that fails a run without --strict."""
    return any(it["status"] == "fail" and not it.get("warning") for it in scenario["clauses"])


def choose(binary: str, certifications: list[str]) -> None:
    written = [it for it in listed(binary, "scenarios") if it["suite"] not in NOT_ABOUT_THE_CLIENT]
    names = [it["name"] for it in written]
    gains: dict[str, set[str]] = defaultdict(set)
    runs = [scenarios_of(binary, ["run", *names])]
    runs += [scenarios_in(Path(it)) for it in certifications]
    for client, scenarios in enumerate(runs):
        for scenario in scenarios:
            hit = (it for it in scenario["clauses"] if it["hits"])
            gains[scenario["name"]] |= {f"{client} {it['id']} {it['level']}" for it in hit}
            failed = (it for it in scenario["clauses"] if it["status"] == "fail")
            gains[scenario["name"]] |= {f"{client} fails {it['id']} {it['level']}" for it in failed}
    for mutant in listed(binary, "mutants"):
        family = mutant["breaks"].split("-")[0]
        related = [it["name"] for it in written if any(c.startswith(family) for c in it["proves"])]
        run = scenarios_of(binary, ["run", *related, "--client", f"mutant:{mutant['name']}"])
        for scenario in filter(is_caught, run):
            gains[scenario["name"]].add(mutant["name"])
    missing = set().union(*(gains[name] for name in names))
    chosen = list(ALWAYS)
    missing = missing.difference(*(gains[name] for name in chosen))
    while missing:
        chosen.append(max(names, key=lambda name: len(gains[name] & missing)))
        missing -= gains[chosen[-1]]
    for name in chosen[len(ALWAYS) :]:
        if gains[name] <= set().union(*(gains[other] for other in chosen if other != name)):
            chosen.remove(name)
    print("\n".join(sorted(chosen)))


def measure(binary: str) -> None:
    mutants = [it["name"] for it in listed(binary, "mutants")]
    quick = ["certify", "--quick", "--client"]
    missed = [
        name
        for name in mutants
        if not any(map(is_caught, scenarios_of(binary, [*quick, f"mutant:{name}"])))
    ]
    print(f"caught {len(mutants) - len(missed)} of {len(mutants)}", *missed, sep="\n")


def main() -> None:
    match sys.argv[1:]:
        case [binary, "choose", *certifications]:
            choose(binary, certifications)
        case [binary, "measure"]:
            measure(binary)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
