"""Drives the consumers of the PyPI package `rocketmq-python-client`. See docs/drivers.md."""

from __future__ import annotations

import os
import threading
import time
import traceback
import zlib
from collections.abc import Callable
from importlib import metadata
from typing import Any

import rocketmq
from rocketmq.v5.util import Misc

from harness import Harness, Json, Member

POLL_SECONDS = 5
PAUSE_AFTER_ERROR_SECONDS = 1
PUSH_OPTIONS = {
    "threads": "consumption_thread_count",
    "topic_max_messages": "max_cache_message_count",
    "topic_max_size": "max_cache_message_size",
}

HELLO: Json = {
    "type": "hello",
    "format": 1,
    "client": f"Python gRPC client {metadata.version('rocketmq-python-client')}",
    "clock": "preload",
    "capabilities": [
        "simple",
        "orderly_listener",
        "ask_suspend",
        "return_null",
        "throw",
        "subscribe",
        "unsubscribe",
        "shared_process",
        "restart_in_process",
        "acl",
    ],
    "settable": [*PUSH_OPTIONS, "pull_batch_size", "invisible_time"],
    "fixed": {"protocol": "grpc", "batch_size": 1, "heartbeat_interval": 10000},
}
if not hasattr(rocketmq, "PushConsumer"):
    HELLO["fixed"]["style"] = "simple"


class GrpcMember(Member):
    refusals = (Exception,)

    def start(self, start: Json) -> None:
        if start["vendor"]:
            self.harness.send({"type": "broken", "reason": "this driver has no vendor settings"})
        settings, keys = start["settings"], start["credentials"] or {}
        credentials = rocketmq.Credentials(keys.get("access_key", ""), keys.get("secret_key", ""))
        configuration = rocketmq.ClientConfiguration(start["name_servers"][0], credentials)
        filters = {t: rocketmq.FilterExpression(it) for t, it in start["subscriptions"].items()}
        self.properties: list[str] = start["report_properties"]
        self.is_stopping = False
        self.application: threading.Thread | None = None
        if settings.get("style") == "simple":
            self.client = rocketmq.SimpleConsumer(
                configuration, start["group"], filters, POLL_SECONDS
            )
            self.application = threading.Thread(target=self.receive_until_stopped, args=[settings])
        else:
            options = {it: settings[name] for name, it in PUSH_OPTIONS.items() if settings[name]}
            listener = type("Listener", (rocketmq.MessageListener,), {"consume": self.listen})
            self.client = rocketmq.PushConsumer(
                configuration, start["group"], listener(), filters, **options
            )
        self.client.startup()
        if self.application:
            self.application.start()

    def subscribe(self, command: Json) -> None:
        self.client.subscribe(command["topic"], rocketmq.FilterExpression(command["tags"]))

    def unsubscribe(self, command: Json) -> None:
        self.client.unsubscribe(command["topic"])

    def stop(self, _: Json) -> None:
        self.is_stopping = True
        if self.application:
            self.application.join()
        self.client.shutdown()

    def listen(self, message: Any) -> Any:
        result = self.harness.deliver(self.name, self.describe(message))["result"]
        if result == "throw":
            raise RuntimeError("the scenario makes this listener raise")
        results = {"success": rocketmq.ConsumeResult.SUCCESS, "null": None}
        return results.get(result, rocketmq.ConsumeResult.FAILURE)

    def receive_until_stopped(self, settings: Json) -> None:
        most, lease = settings["pull_batch_size"], settings["invisible_time"] / 1000
        while not self.is_stopping:
            try:
                messages = self.client.receive(most, round(lease))
            except Exception:  # noqa: BLE001
                traceback.print_exc()
                time.sleep(PAUSE_AFTER_ERROR_SECONDS)
                continue
            for message in messages or []:
                if not self.is_stopping:
                    self.work(message)

    def work(self, message: Any) -> None:
        outcome = self.harness.deliver(self.name, self.describe(message))
        if (lease := outcome.get("suspend_ms")) is not None:
            self.settle(message, self.client.change_invisible_duration, round(lease / 1000))
        if outcome["result"] == "success":
            self.settle(message, self.client.ack)

    def settle(self, message: Any, call: Callable[..., object], *arguments: int) -> None:
        report = {"type": "settled", "consumer": self.name}
        try:
            call(message, *arguments)
        except Exception as refusal:  # noqa: BLE001
            report["refused"] = repr(refusal)
        self.harness.send({**report, "id": message.properties.get(self.properties[0])})

    def describe(self, message: Any) -> Json:
        properties = {**message.properties, "__SHARDINGKEY": message.message_group}
        return {
            "topic": message.topic,
            "queue_id": 0,
            "queue_offset": 0,
            "reconsume_times": message.delivery_attempt - 1,
            "tag": message.tag or None,
            "keys": list(message.keys or []),
            "properties": {it: properties[it] for it in self.properties if properties.get(it)},
            "body_length": len(message.body),
            "body_crc32": zlib.crc32(message.body),
        }


if __name__ == "__main__":
    # The client would find its own address by connecting a socket to a host on the internet.
    Misc.get_local_ip = staticmethod(lambda: "127.0.0.1")
    Harness(HELLO, GrpcMember).serve()
    # The client's threads must not outlast the conversation.
    os._exit(0)
