# SPDX-License-Identifier: GPL-2.0-only
"""Bad parameters, and bad messages from a scripted peer in the same guest."""

import re
import struct

import pytest
from datblk_rig import attach, await_log, ram_disk, round_trip, serve

MAGIC = 0x314B4244
READ, WRITE, WRITE_INLINE, FLUSH = 1, 2, 3, 4
OK, INVALID = 0, 3
SECTORS = 16 << 11
HELLO = struct.pack("<IIQ", MAGIC, 0, 1)


def request(op, length=0, sector=0, flags=0, reserved=0, data=b""):
    return struct.pack("<BBHIQQII", op, flags, 7, length, sector, 0, 0, reserved) + data


def welcome(magic=MAGIC, credits=1, sectors=SECTORS, block_size=512):
    return struct.pack("<IIQII", magic, credits, sectors, block_size, 0)


def start_peer(guest, greeting, messages=(), serving=False):
    script = f"messages={','.join(message.hex() for message in messages)}" * bool(messages)
    return guest.start(f"modprobe datblk_peer ia=$IA address=$ADDR serve={int(serving)}"
                       f" greeting={greeting.hex()} {script} && rmmod datblk_peer")


def converse(guest, messages=(), greeting=HELLO):
    """What the server does after the greeting, and after each message."""
    before = len(guest.log())
    start_peer(guest, greeting, messages).wait()
    return re.findall(r"datblk_peer: (?:DAT_CONNECTION_EVENT_)?(.*)", guest.log()[before:])


def reply(status):
    return "message " + struct.pack("<HH", 7, status).hex()


def test_bad_parameters_are_refused_by_name(guest):
    ram_disk(guest)
    server = "datblk_server address=$ADDR"
    cases = {
        "datblk": "server= must be one IPv4 or IPv6 address",
        "datblk server=$ADDR port=65536": "port= must be from 1 to 65535",
        "datblk server=$ADDR io_timeout=0": "io_timeout= must be from 1 to 3600",
        "datblk_server device=/dev/ram0 address=0.0.0.0": "address= must be one IPv4",
        f"{server} device=/dev/ram0 credits=65": "credits= must be from 1 to 64",
        server: "device= must name a block device",
        f"{server} device=/dev/null": "cannot export /dev/null: -ENOTBLK",
    }
    for arguments, complaint in cases.items():
        assert guest.run(f"modprobe {arguments}", check=False).status, arguments
        assert complaint in guest.log().splitlines()[-1]


def test_the_server_listens_only_on_its_address(guest):
    serve(guest, ram_disk(guest))
    assert guest.load("datblk", server=guest.addr6, check=False).status
    assert "no server listens there" in guest.log()


def test_a_second_client_and_a_stranger_are_refused_and_the_first_goes_on(guest):
    attach(guest)
    assert converse(guest)[0].startswith("PEER_REJECTED 02000000")
    assert converse(guest, greeting=b"hello")[0].startswith("PEER_REJECTED 01000000")
    round_trip(guest)
    assert "connection lost" not in guest.log()


@pytest.mark.on("6.12/rxe", slow=("6.12/siw", "debug/rxe"))
def test_the_server_checks_every_request(guest):
    serve(guest, ram_disk(guest))
    bad = [request(0), request(5, 512), request(FLUSH, 512), request(FLUSH, sector=1),
           request(FLUSH, reserved=1), request(READ), request(READ, 511),
           request(READ, 512, flags=1), request(READ, 512, data=b"x"),
           request(READ, (128 << 10) + 512), request(READ, 512, SECTORS),
           request(READ, 1024, SECTORS - 1), request(WRITE, 1024, 2**64 - 1),
           request(WRITE, 2**32 - 512), request(WRITE, 512, flags=2),
           request(WRITE_INLINE, 512), request(WRITE_INLINE, 512, data=b"x" * 16)]
    *answers, end = converse(guest, [*bad, request(FLUSH), b"short"])[1:]
    assert answers == [reply(INVALID)] * len(bad) + [reply(OK)]
    assert re.match("DISCONNECTED|BROKEN", end)

    # A key that opens nothing costs the connection, and writes nothing.
    assert re.match("DISCONNECTED|BROKEN", converse(guest, [request(WRITE, 512)])[1])
    guest.run("cmp -n 1M /dev/ram0 /dev/zero")


def test_a_read_only_server_refuses_writes(guest):
    serve(guest, ram_disk(guest), read_only=True)
    assert converse(guest, [request(WRITE, 512)])[1:] == [reply(INVALID)]


def test_the_client_checks_the_welcome(guest):
    bad = [welcome(magic=1), welcome(credits=0), welcome(credits=65), welcome(sectors=2**63),
           welcome(block_size=520)]
    for count, greeting in enumerate(bad, 1):
        peer = start_peer(guest, greeting, serving=True)
        await_log(guest, "datblk_peer: listening", count)
        assert guest.load("datblk", server=guest.addr, check=False).status
        assert guest.log().count("the server's welcome is malformed") == count
        peer.wait()


@pytest.mark.parametrize("message, complaint", [
    (struct.pack("<HH", 64, OK), "a reply with a bad tag"),
    (b"".join(struct.pack("<HH", tag, OK) for tag in (62, 63)), "a reply to no request"),
    (b"odd", "a malformed reply")], ids=["tag", "unasked", "length"])
def test_the_client_drops_a_server_that_replies_nonsense(guest, message, complaint):
    peer = start_peer(guest, welcome(), [message], serving=True)
    await_log(guest, "datblk_peer: listening")
    client = guest.start("modprobe datblk server=$ADDR &&"
                         " dd if=/dev/datblk0 of=/dev/null count=1 iflag=direct")
    peer.wait()
    assert f"connection lost: {complaint}" in guest.log()
    serve(guest, ram_disk(guest))
    client.wait()
