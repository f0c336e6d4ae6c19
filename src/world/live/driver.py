"""Drivers for the tests of the virtual clock. The argument names what one does after its hello."""

import json
import os
import queue
import select
import socket
import sys
import threading
import time

HOUR = 3600


def requests(harness, port):
    """Tells how long the slowest of many requests took, each passing through a second thread."""
    server = socket.create_connection(("127.0.0.1", int(port)))
    asked, answered = queue.Queue(), queue.Queue()

    def carry():
        while True:
            size = asked.get(timeout=HOUR)
            server.sendall(b"x" * size + b"\n")
            while size >= 0:
                select.select([server], [], [], HOUR)
                size -= len(server.recv(1 << 20))
            answered.put(None)

    threading.Thread(target=carry, daemon=True).start()
    slowest = 0.0
    for number in range(2000):
        began = time.monotonic()
        asked.put(number**2 if number % 10 == 0 else 10)
        answered.get(timeout=HOUR)
        slowest = max(slowest, time.monotonic() - began)
        time.sleep(60)
    return [slowest]


def waits(harness, _):
    """Tells how long each kind of wait for an hour took."""
    poller, epoll = select.poll(), select.epoll()
    kinds = [
        lambda: time.sleep(HOUR),
        lambda: threading.Event().wait(HOUR),
        lambda: select.select([harness], [], [], HOUR),
        lambda: poller.poll(HOUR * 1000),
        lambda: epoll.poll(HOUR),
    ]
    lengths = []
    for wait in kinds:
        began = time.time()
        wait()
        lengths.append(time.time() - began)
    return lengths


def spins(harness, _):
    """Watches the clock for 15 s, and tells how much processor time that took."""
    began, used = time.monotonic(), time.process_time()
    while time.monotonic() < began + 15:
        sum(range(10_000))
    return [time.process_time() - used]


def main():
    host, port = os.environ["HOTFIRE_DRIVER_ADDR"].split(":")
    harness = socket.create_connection((host, int(port)))
    hello = {"format": 1, "client": "x", "capabilities": [], "settable": [], "clock": "preload"}
    harness.sendall(json.dumps({"type": "hello", **hello}).encode() + b"\n")
    if line := harness.makefile().readline():
        figures = globals()[sys.argv[1]](harness, json.loads(line)["consumer"])
        harness.sendall(json.dumps({"type": "broken", "reason": str(figures)}).encode() + b"\n")


main()
