# SPDX-License-Identifier: GPL-2.0-only
"""Bad parameters, and bad requests from a scripted peer in the same guest."""

import struct
from pathlib import Path

import pytest
from datblk_rig import attach, await_log, ram_disk, round_trip, serve
from scripted_peer import RDMA, SENDS, call, converse, hello, reply, start_peer, welcome

PORT = 10810
READ, WRITE, WRITE_FUA, FLUSH, DISCARD = range(1, 6)
OK, INVALID = 0, 3
SECTORS = 16 << 11
HELLO = hello(0x6b6c6264, 2, message=16)


def request(op, length=0, sector=0, bulk=0, flags=0):
    return call(struct.pack("<IIQ", op, length, sector), bulk=bulk, flags=flags)


def test_bad_parameters_are_refused_by_name(guest):
    ram_disk(guest)
    server = "datblk_server address=$ADDR"
    cases = {
        "datblk": "an IPv4 or IPv6 address is needed",
        "datblk server=$ADDR,storage": "'storage' is no IPv4 or IPv6 address",
        r"datblk server=$(printf '\357\273\277')192.0.2.1": r"'\xef\xbb\xbf192.0.2.1' is no",
        "datblk server=0.0.0.0": "0.0.0.0 is no address of one host",
        "datblk server=$(seq -s , -f 192.0.2.%g 9)": "more addresses than 8",
        "datblk server=$ADDR port=65536": "port= must be from 1 to 65535",
        "datblk server=$ADDR io_timeout=0": "io_timeout= must be from 1 to 3600",
        "datblk_server device=/dev/ram0": "an IPv4 or IPv6 address is needed",
        "datblk_server device=/dev/ram0 address=224.0.0.1": "is no address of one host",
        f"{server} device=/dev/ram0 credits=65": "credits= must be from 1 to 64",
        server: "device= must name a block device",
        f"{server} device=/dev/null": "cannot export /dev/null: -ENOTBLK",
    }
    for arguments, complaint in cases.items():
        assert guest.run(f"modprobe {arguments}", check=False).status, arguments
        assert complaint in guest.log().splitlines()[-1]


def test_addresses_may_have_spaces_line_ends_repeats_and_a_last_comma(guest):
    serve(guest, ram_disk(guest), address="0.0.0.0")
    guest.load("datblk", server=f'" {guest.addr}, {guest.addr6}\r\n\t{guest.addr},\r"')
    assert guest.run("grep -c path /sys/kernel/debug/dat_rpc/sessions").stdout == "2\n"
    round_trip(guest)


def test_the_server_listens_only_on_its_address(guest):
    serve(guest, ram_disk(guest))
    assert guest.load("datblk", server=guest.addr6, check=False).status
    assert "no server listens there" in guest.log()


def test_a_second_client_is_served_and_an_old_one_is_refused(guest):
    attach(guest)
    assert converse(guest, PORT, HELLO, [request(FLUSH)])[1:] == [f"message {reply(OK).hex()}"]
    assert converse(guest, PORT, b"DBK1" + bytes(12))[0].startswith("PEER_REJECTED")
    assert "it speaks another protocol" in guest.log()
    round_trip(guest)
    assert "connection lost" not in guest.log()


@pytest.mark.on("6.12/rxe", slow=("6.12/siw", "debug/rxe"))
def test_the_server_checks_every_request(guest):
    serve(guest, ram_disk(guest))
    bad = [call(b"short"), request(0), request(6, 512), request(FLUSH, 512),
           request(FLUSH, sector=1), request(FLUSH, bulk=1), request(READ),
           request(READ, 511, bulk=511), request(READ, 1024, bulk=512),
           request(READ, 512, SECTORS, 512), request(READ, 1024, SECTORS - 1, 1024),
           request(WRITE, 512), request(WRITE, 512, bulk=512), request(WRITE_FUA, 2**32 - 512),
           request(WRITE, 1024, 2**64 - 1, 1024, SENDS | RDMA), request(DISCARD, 2**31),
           request(DISCARD, 512, SECTORS), request(DISCARD, 512, bulk=512)]
    assert converse(guest, PORT, HELLO, [*bad, request(FLUSH)])[1:] == [
        f"message {reply(status).hex()}" for status in [INVALID] * len(bad) + [OK]]

    # A key that opens nothing costs the connection, and writes nothing.
    keyless = request(WRITE, 512, 0, 512, SENDS | RDMA)
    assert converse(guest, PORT, HELLO, [keyless])[1].startswith(("DISCONNECTED", "BROKEN"))
    guest.run("cmp -n 1M /dev/ram0 /dev/zero")


def test_a_read_only_server_refuses_writes(guest):
    serve(guest, ram_disk(guest), read_only=True)
    changes = [request(WRITE, 512, 0, 512, SENDS | RDMA), request(DISCARD, 4096)]
    assert converse(guest, PORT, HELLO, changes)[1:] == [f"message {reply(INVALID).hex()}"] * 2


def test_the_client_checks_the_disks_description(guest):
    for count, (sectors, block) in enumerate([(0, 512), (2**63, 512), (SECTORS, 520)], 1):
        peer = start_peer(guest, PORT, welcome(struct.pack("<QI", sectors, block), message=16),
                          serving=True)
        await_log(guest, "dat_rpc_peer: listening", count)
        assert guest.load("datblk", server=guest.addr, check=False).status
        assert guest.log().count("description of its disk is malformed") == count
        peer.wait()


def test_it_has_at_most_800_lines():
    files = Path(__file__).parents[1].glob("*.[ch]")
    assert 0 < sum(file.read_text().count("\n") for file in files) <= 800
