# SPDX-License-Identifier: GPL-2.0-only
"""The wire format as the manual gives it, and the module that sends it."""

import re
import struct

MAGIC = b"DRC1"
CALL, FENCE = 1, 2
SENDS, RDMA, INVALIDATE = 1, 2, 4


def limits(credits=4, queues=1, message=256, inline=1024, bulk_kib=128):
    return struct.pack("<BBHHH", credits - 1, queues - 1, message, inline, bulk_kib)


def hello(service, version, **sizes):
    return MAGIC + struct.pack("<IQII", 1, 99, service, version) + limits(**sizes) + bytes(24)


def welcome(token=b"", **sizes):
    return MAGIC + struct.pack("<IQQ", 0, 1, 2) + limits(**sizes) + token.ljust(24, b"\0")


def padded(data):
    return data + bytes(-len(data) % 8)


def call(message=b"", kind=CALL, flags=0, tag=0, length=None, room=0, serial=1, bulk=0, key=0,
         zero=0):
    return struct.pack("<BBHHHIIQII", kind, flags, tag, len(message) if length is None else length,
                       room, serial, bulk, 0, key, zero) + padded(message)


def reply(status=0, message=b"", kind=CALL, flags=0, tag=0, zero=0, bulk=0):
    return (struct.pack("<BBHHHII", kind, flags, tag, len(message), zero, status, bulk)
            + padded(message))


def start_peer(guest, port, greeting, messages=(), serving=False):
    """A message that is in a list of its own awaits no answer."""
    words = [f"+{item[0].hex()}" if isinstance(item, list) else item.hex() for item in messages]
    script = f"messages={','.join(words)}" * bool(words)
    return guest.start(f"modprobe dat_rpc_peer ia=$IA address=$ADDR serve={int(serving)}"
                       f" port={port} greeting={greeting.hex()} {script} && rmmod dat_rpc_peer")


def converse(guest, port, greeting, messages=()):
    """What the server does after the greeting, and after each message."""
    before = len(guest.log())
    start_peer(guest, port, greeting, messages).wait()
    return re.findall(r"dat_rpc_peer: (?:DAT_CONNECTION_EVENT_)?(.*)", guest.log()[before:])
