"""The conversation with hotfire, which the drivers of both Python clients share."""

from __future__ import annotations

import itertools
import json
import os
import socket
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

Json = dict[str, Any]


class Harness:
    """The connection, and the listener calls that wait for an outcome on it."""

    def __init__(self, hello: Json, member: type[Member]) -> None:
        self.hello, self.member = hello, member
        host, port = os.environ["HOTFIRE_DRIVER_ADDR"].split(":")
        self.socket = socket.create_connection((host, int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sending = threading.Lock()
        self.numbers = itertools.count(1)
        self.calls: dict[int, Future[Json]] = {}

    def send(self, report: Json) -> None:
        with self.sending:
            try:
                self.socket.sendall(json.dumps(report).encode() + b"\n")
            except OSError:
                os._exit(0)

    def deliver(self, consumer: str, message: Json) -> Json:
        call = next(self.numbers)
        outcome = self.calls[call] = Future()
        self.send({"type": "delivery", "consumer": consumer, "call": call, "messages": [message]})
        return outcome.result()

    def serve(self) -> None:
        self.send(self.hello)
        members: dict[str, Member] = {}
        for line in self.socket.makefile("rb"):
            command = json.loads(line)
            name = command["consumer"]
            if command["type"] == "outcome":
                self.calls.pop(command["call"]).set_result(command)
                continue
            if name not in members:
                members[name] = self.member(self, name)
            members[name].commands.submit(members[name].answer, command)


class Member:
    """One named consumer, with a method for each command. They run in order, beside outcomes."""

    # What the client's API raises when it rejects a command.
    refusals: tuple[type[Exception], ...] = ()

    def __init__(self, harness: Harness, name: str) -> None:
        self.harness = harness
        self.name = name
        self.commands = ThreadPoolExecutor(max_workers=1)

    def answer(self, command: Json) -> None:
        try:
            getattr(self, command["type"])(command)
            self.harness.send({"type": "done", "consumer": self.name})
        except self.refusals as refusal:
            self.harness.send({"type": "refused", "consumer": self.name, "reason": repr(refusal)})
        except Exception as failure:  # noqa: BLE001
            self.harness.send({"type": "broken", "reason": repr(failure)})
