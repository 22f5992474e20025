"""The ZMTP client against real pyzmq, and the parsers that we wrote against any bytes."""

import json
import socket
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from scribblematte_plugin import protocol, work, zmtp
from scribblematte_plugin.protocol import Pixels, ProtocolError
from scribblematte_plugin.settings import Settings

RAMP = np.uint8(np.add.outer(np.arange(48), 3 * np.arange(64)))


def picture(plane=RAMP):
    return Pixels(*plane.shape[::-1], 4, "u1", np.dstack([plane] * 4).tobytes())


@pytest.fixture(scope="module")
def pair():
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.linger = 0
        with closing(
            zmtp.Dealer.connect(router.bind_to_random_port("tcp://127.0.0.1"), 10)
        ) as dealer:
            dealer.largest_frame = 1 << 20
            yield dealer, router


@given(
    st.lists(
        st.sampled_from([0, 1, 255, 256, 257, 70_000]) | st.integers(0, 999), min_size=1, max_size=4
    )
)
def test_frames_of_any_length_go_both_ways(pair, lengths):
    dealer, router = pair
    frames = [np.random.default_rng(length).bytes(length) for length in lengths]
    dealer.send(frames)
    route, *received = router.recv_multipart()
    router.send_multipart([route, *received])
    assert dealer.receive(10) == received == frames


@given(st.sampled_from([b"", zmtp.GREETING, zmtp.GREETING + b"\x04\x06\x05READY"]), st.binary())
def test_a_misbehaving_server_ends_in_a_known_error(start, rest):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(start + rest)
        theirs.shutdown(socket.SHUT_WR)
        with pytest.raises((ProtocolError, ConnectionError)):
            dealer = zmtp.Dealer(ours)
            while True:
                dealer.receive(1)


anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
)


@given(
    st.binary() | anything.map(protocol.pack) | anything.map(lambda id: protocol.pack({"id": id}))
)
def test_the_decoder_gives_a_numbered_header_or_a_known_error(frame):
    with suppress(ProtocolError):
        assert type(protocol.unpack(frame)["id"]) is int


coordinates = st.floats(-1e4, 1e4)
strokes = st.builds(
    work.Stroke,
    st.sampled_from(work.LABELS),
    st.lists(st.tuples(coordinates, coordinates), min_size=1).map(tuple),
    st.floats(0.01, 500),
)
MASK = Pixels(64, 48, 1, "u1", RAMP.tobytes())


@given(st.lists(strokes, max_size=5).map(tuple), st.floats(0, 200))
def test_stored_work_comes_back_whole(drawn, feather):
    saved = work.Work(drawn, Settings(feather=feather, start="mask"), MASK, 7)
    back = work.restored(saved.stored(picture()), picture(), Settings())
    assert (back, back.mask.data) == (saved, MASK.data)


@given(st.sampled_from(["format", "size", "fingerprint", "strokes", "settings", "mask"]), anything)
def test_damaged_work_is_reported_or_still_sound(key, value):
    saved = work.Work((work.Stroke("unknown", ((1, 2),), 3),), mask=MASK)
    content = json.loads(saved.stored(picture())) | {key: value}
    with suppress(work.Unreadable):
        back = work.restored(json.dumps(content).encode(), picture(), Settings())
        assert back.strokes in (saved.strokes, ())


def test_format_1_opens():
    stored = (Path(__file__).parent / "stored/work-1.json").read_bytes()
    back = work.restored(stored, picture(), Settings())
    assert back.strokes == (("foreground", ((10, 20), (30.5, 20)), 4), ("erase", ((5, 5),), 2))
    assert (back.settings.feather, back.settings.start, back.mask.data) == (
        3,
        "selection",
        MASK.data,
    )


def test_strokes_follow_a_scaled_or_retouched_layer_but_not_a_flipped_one():
    stored = work.Work((work.Stroke("foreground", ((10, 20),), 4),)).stored(picture())
    doubled = picture(RAMP.repeat(2, 0).repeat(2, 1) // 2)
    assert work.restored(stored, doubled, Settings()).strokes == (
        ("foreground", ((20.5, 40.5),), 8),
    )
    for changed in (RAMP[:, ::-1], RAMP[:30]):
        with pytest.raises(work.Unreadable, match="changed too much"):
            work.restored(stored, picture(changed), Settings())
