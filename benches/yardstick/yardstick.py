#!/usr/bin/env python3
"""How many of PIT's mutants of the Java client's consumer `certify` catches.

Usage: yardstick.py WORK sample SEED COUNT     prints mutants with their source, to be labelled
       yardstick.py WORK run BINARY LABELS [MOST]
       yardstick.py WORK try BINARY NUMBER SCENARIO...   runs a survivor with these scenarios

WORK is a folder for the jars, the mutants and the outcomes, from which a run goes on. Each line of
LABELS is a mutant's number, `harmful` or `harmless`, and why. A harmful mutant meets the scenarios
that reach its line, likeliest first and at most MOST of them, until one shows a new breach.
"""

import json
import os
import random
import re
import subprocess
import sys
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

VERSION = "5.5.0"
HERE = Path(__file__).parent
DEPENDENCIES = [
    ("org.apache.rocketmq", "rocketmq-client", VERSION, ""),
    ("org.apache.rocketmq", "rocketmq-client", VERSION, "sources"),
    ("org.pitest", "pitest", "1.17.4", ""),
    ("org.ow2.asm", "asm", "9.7.1", ""),
]
PUSH_CONSUMER = re.compile(
    r"org/apache/rocketmq/client/(consumer/store/\w+|consumer/rebalance/\w+Averagely"
    r"|impl/consumer/(DefaultMQPushConsumerImpl|ConsumeMessage(Concurrently|Orderly)Service"
    r"|MessageQueueLock|ProcessQueue|Pull(APIWrapper|MessageService|Request)"
    r"|Rebalance(Impl|PushImpl|Service)))(\$.*)?"
)
POP = re.compile(r".*[pP]op([A-Z].*)?|ackAsync|getRebalanceResultFromBroker|update\w+Assignment")
# A clause that the released client breaches in more scenarios than this may do so by a race.
# A breach of it then counts only at the MUST level, in a written scenario.
MOST_KNOWN = 2
# What any scenario costs beside its own time.
BOOT_MS = 500

Breach = tuple[str, str, str]
Result = dict[str, Any]


@dataclass(frozen=True)
class Mutant:
    number: int
    type: str
    method: str
    line: int
    change: str

    def place(self) -> str:
        return f"{self.type}:{self.line}"

    def __str__(self) -> str:
        return f"{self.number} {self.type.split('/')[-1]}.{self.method}:{self.line} {self.change}"


def build(work: Path) -> None:
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version><classifier>{classifier}</classifier></dependency>"
        for group, name, version, classifier in DEPENDENCIES
    )
    (work / "mutants").mkdir(parents=True, exist_ok=True)
    (work / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>hotfire</groupId>"
        "<artifactId>yardstick</artifactId><version>0</version>"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
    fetch = ["mvn", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
    subprocess.run(fetch, cwd=work, check=True, stdout=sys.stderr)
    sources = [str(it.resolve()) for it in HERE.glob("*.java")]
    subprocess.run(["javac", "-cp", "jars/*", "-d", "classes", *sources], cwd=work, check=True)
    (work / "manifest").write_text("Premain-Class: Agent\nClass-Path: jars/asm-9.7.1.jar\n")
    subprocess.run(
        ["jar", "cfm", "agent.jar", "manifest", "-C", "classes", "."], cwd=work, check=True
    )
    with zipfile.ZipFile(work / f"jars/rocketmq-client-{VERSION}.jar") as jar:
        types = sorted(it.removesuffix(".class") for it in jar.namelist() if it.endswith(".class"))
    mutate = ["java", "-cp", "jars/*:classes", "Mutants", "mutants"]
    listing = subprocess.check_output([*mutate, *filter(PUSH_CONSUMER.fullmatch, types)], cwd=work)
    (work / "mutants.tsv").write_bytes(listing)


def all_mutants(work: Path) -> list[Mutant]:
    if not (work / "mutants.tsv").exists():
        build(work)
    rows = (line.split("\t") for line in (work / "mutants.tsv").read_text().splitlines())
    mutants = [Mutant(int(it[0]), it[1], it[2], int(it[3]), it[4]) for it in rows]
    return [it for it in mutants if not POP.fullmatch(it.method) and "Logger::" not in it.change]


def sample(work: Path, seed: int, count: int) -> None:
    mutants = all_mutants(work)
    alike = [(it.place(), it.change) for it in mutants]
    ranks = {it: alike[: index + 1].count(alike[index]) for index, it in enumerate(mutants)}
    random.Random(seed).shuffle(mutants)
    with zipfile.ZipFile(work / f"jars/rocketmq-client-{VERSION}-sources.jar") as jar:
        for mutant in mutants[:count]:
            source = jar.read(mutant.type.split("$")[0] + ".java").decode().splitlines()
            print(f"{mutant} (no. {ranks[mutant]} there)\n    {source[mutant.line - 1].strip()}")


def hotfire(binary: str, work: Path, words: list[str], agent: str, out: str) -> list[Result]:
    """The scenarios' results, or none if the client refuses to start."""
    flags = ["--client", f"java:{VERSION}", f"--build-flag=-javaagent:{work}/agent.jar={agent}"]
    command = [binary, *words, *flags, "--out", str(work / out)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    scenarios: list[Result] = json.loads((work / out / "results.json").read_text())["scenarios"]
    if not scenarios and "refuses to start" not in done.stderr:
        sys.exit(done.stderr)
    return scenarios


def breaches(scenarios: list[Result]) -> dict[Breach, bool]:
    """Each breach, and whether it fails the run without --strict."""
    return {
        (scenario["name"], clause["id"], clause["level"]): not clause.get("warning")
        for scenario in scenarios
        for clause in scenario["clauses"]
        if clause["status"] == "fail"
    }


class Trial:
    """The released client's certification, and what has become of each mutant so far."""

    def __init__(self, binary: str, work: Path) -> None:
        self.binary, self.work = binary, work
        if not (work / "released/results.json").exists():
            (work / "lines").write_text("\n".join(it.place() for it in all_mutants(work)))
            hotfire(binary, work, ["certify"], str(work / "lines"), "released")
        released = json.loads((work / "released/results.json").read_text())["scenarios"]
        self.known = breaches(released)
        self.racy = Counter(it[1:] for it in self.known)
        self.cost = {it["name"]: it["wall_ms"] + BOOT_MS for it in released}
        self.reach: dict[str, set[str]] = {}
        for name in (it for it in self.cost if not it.startswith("case-")):
            logs = "".join(it.read_text() for it in (work / "released/logs" / name).glob("*"))
            self.reach[name] = set(re.findall(r"^reached (\S+)", logs, re.MULTILINE))
        self.rarity = Counter(place for places in self.reach.values() for place in places)
        (work / "outcomes").mkdir(exist_ok=True)

    def reaching(self, mutant: Mutant) -> list[str]:
        return [name for name, places in self.reach.items() if mutant.place() in places]

    def order(self, mutant: Mutant) -> Iterator[str]:
        """First those that reach the most lines near the mutant's for their time, and rare lines
        above all. Each line counts for less once it has been reached, so that the next differs."""
        near = {f"{mutant.type}:{mutant.line + step}": abs(step) for step in range(-40, 41)}
        worth = {it: 1 / count / (1 + near.get(it, 400)) for it, count in self.rarity.items()}
        left = self.reaching(mutant)
        while left:
            best = max(
                left, key=lambda it: sum(map(worth.__getitem__, self.reach[it])) / self.cost[it]
            )
            yield best
            left.remove(best)
            worth.update({it: worth[it] / 2 for it in self.reach[best]})

    def is_new(self, breach: Breach) -> bool:
        name, _, level = breach
        is_scripted = level == "must" and not name.startswith("combo-")
        return breach not in self.known and (is_scripted or self.racy[breach[1:]] <= MOST_KNOWN)

    def meet(self, mutant: Mutant, names: Iterable[str]) -> Result:
        """Runs those of `names` that the mutant has not met, until one catches it."""
        file = self.work / f"outcomes/{mutant.number}.json"
        outcome: Result = json.loads(file.read_text()) if file.exists() else {"ran": []}
        agent = f"{mutant.type}={self.work}/mutants/{mutant.number}.class"
        left = (it for it in names if it not in outcome["ran"])
        while not outcome.get("caught") and (batch := list(islice(left, 1 + len(outcome["ran"])))):
            words, out = ["run", *batch, "--jobs", "1"], f"runs/{mutant.number}"
            scenarios = hotfire(self.binary, self.work, words, agent, out)
            found = breaches(scenarios)
            worst = max(filter(self.is_new, found), key=found.__getitem__, default=None)
            outcome["ran"] += batch
            outcome["caught"] = " ".join(worst or ()) if scenarios else "it does not start"
            outcome["fails"] = found[worst] if worst else not scenarios
            file.write_text(json.dumps(outcome))
        count = f"in {len(outcome['ran'])} of {len(self.reaching(mutant))}"
        print(f"{mutant}\n    {outcome.get('caught') or 'SURVIVES'}, {count}", flush=True)
        return outcome


def run(work: Path, binary: str, labels: Path, most: int) -> None:
    mutants = {it.number: it for it in all_mutants(work)}
    rows = (line.split() for line in labels.read_text().splitlines() if line[:1].isdigit())
    harmful = [mutants[int(row[0])] for row in rows if row[1] == "harmful"]
    trial = Trial(binary, work)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = list(pool.map(lambda it: trial.meet(it, islice(trial.order(it), most)), harmful))
    caught, failing = (sum(bool(it.get(key)) for it in outcomes) for key in ("caught", "fails"))
    print(f"caught {caught} of {len(harmful)}; {failing} fail the run without --strict")


def main() -> None:
    match sys.argv[1:]:
        case [work, "sample", seed, count]:
            sample(Path(work).resolve(), int(seed), int(count))
        case [work, "run", binary, labels, *most] if len(most) < 2:
            run(Path(work).resolve(), binary, Path(labels), int(most[0]) if most else sys.maxsize)
        case [work, "try", binary, number, *names]:
            [mutant] = (it for it in all_mutants(Path(work).resolve()) if it.number == int(number))
            Trial(binary, Path(work).resolve()).meet(mutant, names)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
