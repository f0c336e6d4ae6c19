#!/usr/bin/env python3
"""Times report.html in headless Chromium, on a history of over 100,000 events.

benches/report.py target/release/hotfire
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIO = """
format: 1
name: large
topics: {orders: {queues: 8}}
listener: [{messages: 100..400, attempt: 1, then: fail}]
steps: [start: a, start: b, produce: {count: 32000, every: 10ms}]
"""
PROBE = """<script type="module">
const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
while (!(document.querySelector("[data-drawn]")?.dataset.drawn > 0)) await frame();
const opened = performance.now(), zooms = [];
for (const label of [...Array(10).fill("Zoom in"), ...Array(10).fill("Zoom out")]) {
  const began = performance.now();
  [...document.querySelectorAll("button")].find((it) => it.textContent === label).click();
  await frame();
  zooms.push(Math.round(performance.now() - began));
}
zooms.sort((a, b) => a - b);
const zooming = `zooms in ${zooms[10]}, at most ${zooms[19]} ms`;
console.log(`[[opens in ${Math.round(opened)} ms; ${zooming}]]`);
</script>"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --enable-logging=stderr --window-size=1280,1000""".split()


def measure(page: Path) -> str:
    command = ["timeout", "120", "chromium", *FLAGS, f"--user-data-dir={page.parent}/profile"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [page.as_uri()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as browser:
        for line in browser.stderr or []:
            if found := re.search(r"\[\[(.*)]]", line):
                os.killpg(browser.pid, signal.SIGKILL)
                return found[1]
    sys.exit("the page drew no timeline")


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
    folder = Path(name)
    (folder / "large.yaml").write_text(SCENARIO)
    subprocess.run([sys.argv[1], "run", folder / "large.yaml", "--out", folder], check=True)
    events = (folder / "histories/large.jsonl").read_text().count("\n") - 1
    report = folder / "report.html"
    report.write_text(report.read_text() + PROBE)
    print(f"{events} events, {report.stat().st_size >> 10} KiB: {measure(report)}")
