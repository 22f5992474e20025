"""Real daemons on loopback, at work and under faults."""

import json
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import psutil
import pytest
import zmq

from scribblematte import Matting
from scribblematte.daemon import control
from scribblematte.networks import store
from scribblematte.networks.compact import Compact
from scribblematte_plugin import connection as connection_module
from scribblematte_plugin import launcher as launcher_module
from scribblematte_plugin import limits, protocol, zmtp
from scribblematte_plugin.connection import Abandoned, Connection, Lost, Refused
from scribblematte_plugin.remote import Remote
from scribblematte_plugin.settings import Settings
from scribblematte_plugin.work import Stroke, Work
from tests.conftest import kill_daemon, run_cli, until
from tests.scenes import as_pixels, furry_ball

RESULT = protocol.Result({}, "u2", None, False)


def work_for(scene, **settings):
    return Work(
        tuple(Stroke(label, tuple(path), 4) for label, path in scene.strokes), Settings(**settings)
    )


def alpha_from(launcher, scene, watch=lambda *_: True, **settings):
    with closing(Remote(launcher, as_pixels(scene.image))) as remote:
        _, (frame,) = remote.ask(work_for(scene, **settings), RESULT, watch)
    return np.frombuffer(frame, np.uint16).reshape(scene.alpha.shape) / 65535


def details(launcher):
    launcher.connect().close()
    return json.loads((launcher.home / "connection.json").read_text())


def test_the_daemon_starts_on_demand_and_gives_the_librarys_matte(launcher, ball):
    local = Matting(ball.image)
    for stroke in ball.strokes:
        local.add_stroke(*stroke)
    np.testing.assert_allclose(alpha_from(launcher, ball), local.alpha(), atol=1e-4)


def test_it_listens_on_loopback_and_keeps_its_secret_to_its_owner(launcher, ball):
    alpha_from(launcher, ball)
    secret = details(launcher)["secret"]
    listening = [
        c.laddr.ip
        for c in psutil.Process(control.status()["pid"]).net_connections()
        if c.status == "LISTEN"
    ]
    assert listening == ["127.0.0.1"]
    assert (launcher.home / "connection.json").stat().st_mode & 0o777 == 0o600
    log = (launcher.home / "daemon.log").read_text()
    assert secret not in log
    assert len(log) < 2000


def test_status_and_stop(own_launcher):
    assert run_cli("status").returncode == 1
    pid = details(own_launcher) and control.status()["pid"]
    assert f"process {pid}" in run_cli("status").stdout
    assert "running already" in run_cli("serve").stderr
    assert run_cli("stop").stdout == "Stopped.\n"
    until(lambda: not psutil.pid_exists(pid))
    assert not (own_launcher.home / "connection.json").exists()


def test_two_editors_starting_together_share_one_daemon(own_launcher):
    scenes = [furry_ball(centres=[(0.5, 0.5)], radius=radius) for radius in (0.2, 0.27)]
    with ThreadPoolExecutor() as pool:
        alphas = list(pool.map(lambda scene: alpha_from(own_launcher, scene), scenes))
    assert all(scene.error(alpha) < 0.02 for scene, alpha in zip(scenes, alphas, strict=True))
    assert (own_launcher.home / "daemon.log").read_text().count("Listening") == 1


def test_it_reports_progress_and_answers_a_ping_and_a_cancel_during_work(launcher, ball):
    def watch(stage, share):
        if stage:
            seen.append(control.status()["images"])
        return not stage

    seen, scene = [], furry_ball(2400, 1800)
    with closing(Remote(launcher, as_pixels(scene.image))) as remote:
        with pytest.raises(Abandoned):
            remote.ask(work_for(scene, engine="closed-form"), RESULT, watch)
        assert seen == [1]
        assert remote.ask(work_for(scene), protocol.Suggest([]))[0]["box"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM])
def test_a_daemon_killed_mid_request_is_replaced_with_no_stroke_lost(launcher, fault):
    def kill_once(stage, share):
        if stage and not killed:
            killed.append(control.status()["pid"])
            os.kill(killed[0], fault)
        return True

    killed, scene = [], furry_ball(1600, 1200)
    expected = alpha_from(launcher, scene)
    assert (alpha_from(launcher, scene, kill_once) == expected).all()
    assert control.status()["pid"] not in killed


def test_a_frozen_daemon_is_given_up_on(own_launcher, monkeypatch):
    monkeypatch.setattr(connection_module, "PATIENCE_SECONDS", 1)
    with closing(own_launcher.connect()) as connection:
        pid = control.status()["pid"]
        os.kill(pid, signal.SIGSTOP)
        with pytest.raises(Lost, match="does not answer"):
            connection.request(protocol.Ping())
        os.kill(pid, signal.SIGCONT)


def test_a_stranger_on_a_stale_port_gets_no_pixels(own_launcher, ball):
    def impostor():
        while not done.is_set():
            if stranger.poll(50):
                route, *frames = stranger.recv_multipart()
                heard.append(protocol.unpack(frames[0]))
                reply = {
                    "id": heard[-1]["id"],
                    "proof": bytes(32),
                    "nonce": bytes(32),
                    "version": "0.1.0",
                }
                stranger.send_multipart([route, protocol.pack(reply)])

    heard, done, port = [], threading.Event(), details(own_launcher)["port"]
    pid = kill_daemon(own_launcher.home)
    until(lambda: not psutil.pid_exists(pid))
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as stranger,
        ThreadPoolExecutor() as pool,
    ):
        stranger.linger = 0
        stranger.bind(f"tcp://127.0.0.1:{port}")
        pool.submit(impostor)
        try:
            assert ball.error(alpha_from(own_launcher, ball)) < 0.02
        finally:
            done.set()
    assert {(message["op"], message["key"]) for message in heard} == {("hello", None)}


def test_a_wrong_secret_gets_nothing_done(launcher, tmp_path):
    known = details(launcher)
    (tmp_path / "forged.json").write_text(json.dumps(known | {"secret": "00" * 32}))
    with pytest.raises(Lost, match="secret"):
        Connection(tmp_path / "forged.json")
    with closing(zmtp.Dealer.connect(known["port"], 10)) as dealer:
        dealer.send([protocol.pack_request(protocol.Hello(b"n"), 1, None)])
        reflected = b"n", protocol.unpack(dealer.receive(10)[0])["proof"]
        for key in (None, (b"n", bytes(32)), reflected):
            dealer.send([protocol.pack_request(protocol.Stop(), 2, key)])
            assert protocol.unpack(dealer.receive(10)[0])["message"] == "the secret is wrong"
    assert control.status()["port"] == known["port"]


def test_broken_messages_harm_no_other_client(launcher, ball):
    port = details(launcher)["port"]
    with closing(Remote(launcher, as_pixels(ball.image))) as remote:
        expected, pid = remote.ask(work_for(ball), RESULT)[1], control.status()["pid"]
        with closing(zmtp.Dealer.connect(port, 10)) as dealer:
            for frame in (
                b"",
                b"\xc1",
                b"\x91" * 9999,
                protocol.pack({"id": 1, "op": "hello", "args": 5}),
            ):
                dealer.send([frame])
                assert protocol.unpack(dealer.receive(10)[0])["error"] == "input"
            dealer.socket.sendall(b"\x02" + (1 << 40).to_bytes(8, "big"))
            with pytest.raises(ConnectionError):
                dealer.receive(10)
        with closing(zmtp.Dealer.connect(port, 10)) as dealer:
            dealer.socket.sendall(b"\x00\xffcut short")
        with socket.create_connection(("127.0.0.1", port)) as browser:
            browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert remote.ask(work_for(ball), RESULT)[1] == expected
        assert control.status()["pid"] == pid


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (protocol.Reserve("image", 20_000, 20_000, 4, "u1", False), "limit is 250 MP"),
        (protocol.Reserve("image", 5, 5, 4, "O", False), "no such slot, depth"),
        (protocol.Upload("mask"), "follow their reserve"),
        (protocol.Sync(99, [], "default", "network", False), "must come first"),
        (
            protocol.Sync(0, [("foreground", [(float("nan"), 1)], 1)], "default", "network", False),
            "NaN",
        ),
        (protocol.Suggest("boxes"), "asked"),
        (protocol.Render("matte", (0, 0, 999, 9), (9, 9), {}, False, False), "outside the image"),
        (replace(RESULT, finish={"feather": 1e9}), "feather"),
    ],
)
def test_a_bad_request_is_refused_and_the_image_stays_open(launcher, ball, request_, cause):
    with closing(Remote(launcher, as_pixels(ball.image))) as remote:
        with pytest.raises(Refused, match=cause):
            remote.ask(work_for(ball), request_)
        assert remote.ask(work_for(ball), protocol.Suggest([]))[0]["box"]


def test_open_images_are_limited(launcher, ball):
    connections = [launcher.connect() for _ in range(limits.OPEN_IMAGES + 1)]
    try:
        for connection in connections[:-1]:
            connection.upload("image", as_pixels(ball.image))
        with pytest.raises(Refused, match="open already"):
            connections[-1].upload("image", as_pixels(ball.image))
    finally:
        for connection in connections:
            connection.close()


def test_memory_is_flat_over_200_rounds(launcher):
    scene, sizes = furry_ball(640, 480), []
    view = protocol.Render("overlay", (0, 0, 640, 480), (640, 480), {}, False, False)
    for _ in range(220):
        with closing(Remote(launcher, as_pixels(scene.image))) as remote:
            remote.ask(Work(), view)
        sizes.append(psutil.Process(control.status()["pid"]).memory_info().rss)
    assert (
        np.median(sizes[-20:]) - np.median(sizes[20:40]) < 40e6
    )  # keeping the images would take 490 MB


def test_a_vanished_clients_image_is_dropped_and_then_an_idle_daemon_exits(own_launcher, ball):
    (own_launcher.home / "config.toml").write_text("idle_seconds = 2\nabandoned_seconds = 2")
    connection = own_launcher.connect()
    connection.upload("image", as_pixels(ball.image))
    assert control.status()["images"] == 1
    connection._dealer.close()
    until(lambda: control.status() is None)


def test_a_daemon_that_the_user_started_only_unloads_when_idle(own_launcher, ball, tmp_path):
    (own_launcher.home / "config.toml").write_text("idle_seconds = 2")
    store.save(Compact(), tmp_path / "untrained.safetensors")
    with ThreadPoolExecutor() as pool:
        pool.submit(run_cli, "serve", "--weights", tmp_path / "untrained.safetensors")
        try:
            pid = until(control.status)["pid"]
            until(lambda: control.status()["models"])
            until(lambda: not control.status()["models"])
            untrained = alpha_from(own_launcher, ball)
            assert control.status()["pid"] == pid
        finally:
            control.stop()
    assert ball.error(untrained) > ball.error(alpha_from(own_launcher, ball))


def test_a_bad_config_is_named(own_launcher):
    (own_launcher.home / "config.toml").write_text("wieghts = 'w'")
    assert "wieghts: there is no such key" in run_cli("serve").stderr
    with pytest.raises(Refused, match="doctor"):
        own_launcher.connect()


def test_a_missing_sandboxed_or_mismatched_backend_comes_with_its_remedy(own_launcher, monkeypatch):
    with pytest.raises(Refused, match=r"missing.*python install\.py"):
        replace(own_launcher, python=str(own_launcher.home / "gone")).connect()
    with pytest.raises(Refused, match="scribblematte serve"):
        replace(own_launcher, sandboxed=True).connect()
    monkeypatch.setattr(launcher_module, "__version__", "0.0.1")
    with pytest.raises(Refused, match=r"plug-in is 0\.0\.1.*python install\.py"):
        own_launcher.connect()


def test_an_editors_python_settings_do_not_reach_the_backend(own_launcher, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(own_launcher.home))
    assert details(own_launcher)["port"] == control.status()["port"]
