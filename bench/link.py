"""Puts a slow link in front of a local server."""

import queue
import socket
import threading
import time
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

# Bytes, and the time at which they reach the other end. No bytes mean that the sender has closed.
Packet = tuple[float, bytes]

# This many packets may be under way in one direction, as if they filled TCP's window.
WINDOW = 64


class Link:
    """Both directions of all connections share `bytes_per_second`. `bytes` counts what has crossed."""

    def __init__(self, server: str, round_trip: float, bytes_per_second: float = float("inf")) -> None:
        self.server_port = urlsplit(server).port
        self.latency = round_trip / 2
        self.bytes_per_second = bytes_per_second
        self.bytes = 0
        self.busy_until = 0.0
        self.lock = threading.Lock()
        self.listener = socket.create_server(("127.0.0.1", 0))

    def __enter__(self) -> Self:
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.listener.close()

    def url(self, direct: str) -> str:
        return direct.replace(f":{self.server_port}/", f":{self.listener.getsockname()[1]}/")

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                server = socket.create_connection(("127.0.0.1", self.server_port))
                for sender, receiver in ((client, server), (server, client)):
                    receiver.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    packets: queue.Queue[Packet] = queue.Queue(WINDOW)
                    threading.Thread(target=self.take, args=(sender, packets), daemon=True).start()
                    threading.Thread(target=deliver, args=(packets, receiver), daemon=True).start()

    def take(self, sender: socket.socket, packets: queue.Queue[Packet]) -> None:
        with suppress(OSError):
            while payload := sender.recv(1 << 16):
                with self.lock:
                    self.bytes += len(payload)
                    self.busy_until = max(self.busy_until, time.monotonic()) + len(payload) / self.bytes_per_second
                    arrival = self.busy_until + self.latency
                packets.put((arrival, payload))
        packets.put((0, b""))


def deliver(packets: queue.Queue[Packet], receiver: socket.socket) -> None:
    with suppress(OSError):
        while True:
            arrival, payload = packets.get()
            if not payload:
                receiver.shutdown(socket.SHUT_WR)
                return
            time.sleep(max(0, arrival - time.monotonic()))
            receiver.sendall(payload)
