"""A service that appends each order to ledger.txt, with the mistake that its argument names."""

import os
import sys
import threading
import time
from pathlib import Path

from toy_client import Message, PushConsumer

MISTAKE, LEDGER = sys.argv[1], Path("ledger.txt")
writing = threading.Lock()


def bill(order: str) -> None:
    with writing:
        time.sleep(0.02)
        with LEDGER.open("a+") as ledger:
            if MISTAKE == "bills-again" or order not in LEDGER.read_text().split():
                ledger.write(f"billed {order}\n")


def listen(message: Message) -> bool:
    order = message.body.decode()
    if order.endswith("7") and message.reconsume_times == 0:
        return MISTAKE == "swallows-failures"
    if MISTAKE == "acks-early":
        threading.Thread(target=bill, args=(order,)).start()
    else:
        bill(order)
    if MISTAKE == "exits" and order.endswith("3") and not Path("exited").exists():
        Path("exited").touch()
        os._exit(1)
    return True


PushConsumer(os.environ["NAMESRV_ADDR"], "billing", ["orders"], listen)
threading.Event().wait()
