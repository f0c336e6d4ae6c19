"""Drives the PyPI package `rocketmq`, a wrapper around the C++ client. See docs/drivers.md."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable
from importlib import metadata

from rocketmq.client import PushConsumer, RecvMessage
from rocketmq.exceptions import RocketMQException
from rocketmq.ffi import MessageModel

from harness import Harness, Json, Member

Callback = Callable[[int, int], int]

RECONSUME_LATER = 1

HELLO: Json = {
    "type": "hello",
    "format": 1,
    "client": f"C++ client in Python's rocketmq {metadata.version('rocketmq')}",
    "clock": "preload",
    "capabilities": [
        "broadcasting",
        "orderly_listener",
        "throw",
        "shared_process",
        "restart_in_process",
        "instance_name",
        "acl",
    ],
    "settable": ["threads"],
    "fixed": {
        "start_from": "last",
        # The C API shows a whole pull reply one message at a time, and settles it as one batch.
        "batch_size": 32,
        "pull_batch_size": 32,
        "pull_interval": 0,
        "max_retries": "unset",
        "suspend_time": 100,
        "queue_max_messages": 1000,
        "topic_max_messages": "unset",
        "topic_max_size": "unset",
        "heartbeat_interval": 30000,
        "persist_interval": 5000,
        "route_interval": 30000,
        "rebalance_interval": 10000,
        "lock_interval": 20000,
        "post_subscription": True,
    },
}


class PlainFailure(Exception):
    """Stands for the failure value, which a listener of this wrapper cannot return."""


class Consumer(PushConsumer):  # type: ignore[misc]
    """The wrapper's consumer, with a way to fail. Other exceptions take their usual course."""

    def _register_callback(self, callback: Callback) -> None:
        def on_message(consumer: int, message: int) -> int:
            try:
                return callback(consumer, message)
            except PlainFailure:
                return RECONSUME_LATER

        super()._register_callback(on_message)

    def __del__(self) -> None:
        """The wrapper would shut down a second time, on whichever thread collects it."""


class WrapperMember(Member):
    refusals = (RocketMQException,)

    def __init__(self, harness: Harness, name: str) -> None:
        super().__init__(harness, name)
        self.properties: list[str] = []
        # Stopped ones stay, since the C++ library may still call their callbacks.
        self.consumers: list[Consumer] = []

    def start(self, start: Json) -> None:
        settings = start["settings"]
        model = MessageModel[settings["mode"].upper()]
        consumer = Consumer(start["group"], settings["orderly"], model)
        self.consumers.append(consumer)
        self.properties = start["report_properties"]
        consumer.set_namesrv_addr(";".join(start["name_servers"]))
        consumer.set_thread_count(settings["threads"])
        if start["instance"]:
            consumer.set_instance_name(start["instance"])
        if keys := start["credentials"]:
            consumer.set_session_credentials(keys["access_key"], keys["secret_key"], "ALIYUN")
        for name, text in start["vendor"].items():
            getattr(consumer, f"set_{name}")(int(text) if text.isdigit() else text)
        for topic, tags in start["subscriptions"].items():
            consumer.subscribe(topic, self.listen, tags)
        consumer.start()

    def stop(self, _: Json) -> None:
        self.consumers[-1].shutdown()

    def listen(self, message: RecvMessage) -> None:
        result = self.harness.deliver(self.name, describe(message, self.properties))["result"]
        if result == "throw":
            raise RuntimeError("the scenario makes this listener raise")
        if result != "success":
            raise PlainFailure


def describe(message: RecvMessage, wanted: list[str]) -> Json:
    properties = {name: text(message.get_property(name)) for name in wanted}
    body: bytes = message.body
    return {
        "topic": message.topic,
        "queue_id": message.queue_id,
        "queue_offset": message.queue_offset,
        "commit_log_offset": message.commit_log_offset,
        "reconsume_times": message.reconsume_times,
        "tag": text(message.tags) or None,
        "keys": text(message.keys).split(),
        "properties": {name: value for name, value in properties.items() if value},
        "body_length": len(body),
        "body_crc32": zlib.crc32(body),
    }


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


if __name__ == "__main__":
    Harness(HELLO, WrapperMember).serve()
    # The client's threads must not outlast the conversation.
    os._exit(0)
