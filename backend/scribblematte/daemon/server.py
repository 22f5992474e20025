"""The daemon's socket. This thread does no slow work, so it always answers a ping or a cancel."""

import json
import logging
import os
import queue
import secrets
import socket
import sys
import threading
import time
from typing import Any

import filelock
import zmq

from scribblematte import __version__, folders
from scribblematte.atomic import replacing
from scribblematte.daemon.client import Client
from scribblematte.daemon.config import Config
from scribblematte.errors import InputError
from scribblematte.validation import validated
from scribblematte_plugin import limits, protocol
from scribblematte_plugin.launcher import CONNECTION_FILE
from scribblematte_plugin.protocol import Header

LOCK_FILE = "daemon.lock"

log = logging.getLogger(__name__)


def serve(config: Config, exit_when_idle: bool) -> None:
    home = folders.data()
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    try:
        lock = filelock.FileLock(home / LOCK_FILE).acquire(timeout=2)  # one may be just leaving
    except filelock.Timeout as error:
        raise InputError("the daemon is running already: `scribblematte stop` ends it") from error
    with lock, zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.linger, router.maxmsgsize, router.rcvhwm = 200, limits.HEADER_BYTES, 8
        try:
            router.bind(f"tcp://{protocol.HOST}:{config.port or '*'}")
        except zmq.ZMQError as error:
            raise InputError(f"cannot listen on port {config.port}: {error}") from error
        server = Server(router, config, exit_when_idle)
        details = {
            "format": protocol.CONNECTION_FORMAT,
            "port": server.port,
            "secret": server.secret.hex(),
        }
        with replacing(home / CONNECTION_FILE, mode=0o600) as partial:
            partial.write_text(json.dumps(details))
        log.info("Listening on %s:%d", protocol.HOST, server.port)
        try:
            server.run()
        finally:
            (home / CONNECTION_FILE).unlink(missing_ok=True)


class Server:
    def __init__(self, router: zmq.Socket, config: Config, exit_when_idle: bool) -> None:
        self.router, self.config, self.exit_when_idle = router, config, exit_when_idle
        self.port = int(router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        self.secret = secrets.token_bytes(32)
        self.clients: dict[bytes, Client] = {}
        self.device = "starting"
        self.running = True
        self.worked: float | None = time.monotonic()  # None once the models are unloaded
        self._outbox: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self._bell, self._ringer = socket.socketpair()  # a ZeroMQ socket belongs to one thread

    def run(self) -> None:
        threading.Thread(target=self._warm_up, daemon=True).start()
        poller = zmq.Poller()
        poller.register(self.router, zmq.POLLIN)
        poller.register(self._bell, zmq.POLLIN)
        while self.running:
            ready = dict(poller.poll(250))
            if self.router in ready:
                route, *frames = self.router.recv_multipart(copy=False)
                self._receive(route.bytes, [frame.buffer for frame in frames])
            if self._bell.fileno() in ready:
                self._bell.recv(4096)
            while not self._outbox.empty():
                self.router.send_multipart(self._outbox.get(), copy=False)
            self._tidy()

    def _warm_up(self) -> None:
        from scribblematte.daemon.session import warm_up

        try:
            self.device = warm_up(self.config)
        except InputError as error:  # each request will say the same to its user
            self.device = "unusable"
            log.error("%s", error)

    def _send(self, route: bytes, header: Header, *frames: Any) -> None:
        self._outbox.put([route, protocol.pack(header), *frames])
        if threading.current_thread() is not threading.main_thread():
            self._ringer.send(b"!")

    def _receive(self, route: bytes, frames: list[memoryview]) -> None:
        try:
            header = protocol.unpack(frames[0])
        except protocol.ProtocolError as error:
            self._send(route, {"id": 0, "error": "input", "message": str(error)})
            return

        def reply(fields: Header, *pixels: Any) -> None:
            self._send(route, {"id": header["id"]} | fields, *pixels)

        name, key = header.get("op"), header.get("key")
        proven = (
            isinstance(key, list)
            and len(key) == 2
            and protocol.proves(key[1], self.secret, "client", key[0])
        )
        try:
            if name != "hello" and not proven:
                raise InputError("the secret is wrong")
            if not isinstance(name, str) or name not in protocol.REQUESTS:
                raise InputError("there is no such request")
            request: Any = validated(protocol.REQUESTS[name], header.get("args"), name)
            if isinstance(request, protocol.Hello):
                proof = protocol.proof(self.secret, "daemon", request.nonce)
                reply({"proof": proof, "nonce": secrets.token_bytes(32), "version": __version__})
            else:
                self._dispatch(header["key"][0], header["id"], request, frames[1:], reply)
        except InputError as error:
            reply({"error": "input", "message": str(error)})

    def _dispatch(
        self, name: bytes, number: int, request: Any, frames: list[memoryview], reply: Any
    ) -> None:
        if client := self.clients.get(name):
            client.heard = time.monotonic()
        match request:
            case protocol.Ping():
                reply(self._status())
            case protocol.Stop():
                self.running = False
                reply({})
            case protocol.Cancel():
                if client:
                    client.cancel(request.request)
            case protocol.Close():
                self._drop(name)
                reply({})
            case _:
                if not client and isinstance(request, protocol.Reserve) and request.slot == "image":
                    if len(self.clients) >= limits.OPEN_IMAGES:
                        raise InputError(f"{limits.OPEN_IMAGES} images are open already: close one")
                    client = self.clients[name] = Client(self.config)
                if client:
                    client.submit(number, request, frames, reply)
                    self.worked = time.monotonic()
                else:
                    reply({"error": "gone", "message": "no image is open"})

    def _status(self) -> Header:
        models = sys.modules.get("scribblematte.models")
        return {
            "version": __version__,
            "pid": os.getpid(),
            "port": self.port,
            "device": self.device,
            "images": len(self.clients),
            "models": models.count() if models and self.device != "starting" else 0,
        }

    def _drop(self, name: bytes) -> None:
        if client := self.clients.pop(name, None):
            client.close()

    def _tidy(self) -> None:
        now = time.monotonic()
        for name, client in list(self.clients.items()):
            if now - client.heard > self.config.abandoned_seconds:
                self._drop(name)
            elif client.busy:
                self.worked = now
        if self.device == "starting":
            self.worked = now
        elif self.worked is None:
            self.running &= not self.exit_when_idle or bool(self.clients)
        elif now - self.worked > self.config.idle_seconds:
            from scribblematte import models

            models.unload()
            self.worked = None
