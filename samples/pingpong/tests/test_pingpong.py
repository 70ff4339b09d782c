# SPDX-License-Identifier: GPL-2.0-only
"""The ping-pong sample, as its opening comment tells a reader to use it."""

import pytest

MODULE = "dat_pingpong"
EVERYWHERE = pytest.mark.on("6.12/rxe", "6.12/siw",
                            slow=("5.10/rxe", "new/rxe", "debug/rxe", "debug/siw"))


def start_server(guest):
    job = guest.start(f"exec modprobe {MODULE} ia=$IA role=server")
    guest.run(f"until dmesg | tail -n 3 | grep -q '{MODULE}: listening'; do sleep 0.1; done")
    return job


@EVERYWHERE
@pytest.mark.parametrize("family", ["own", "ipv6"])
def test_both_ends_count_every_round_trip(guest, family):
    peer = {"peer": guest.addr6} if family == "ipv6" else {}
    guest.load(MODULE, ia=guest.ia, rounds=40, **peer)
    assert f"client on {guest.ia}: 40 round trips" in guest.log()
    assert f"server on {guest.ia}: 40 round trips" in guest.log()


@EVERYWHERE
def test_a_client_without_a_server_fails_and_says_why(guest):
    assert guest.load(MODULE, check=False, ia=guest.ia, role="client").status
    assert "NON_PEER_REJECTED after 0 messages" in guest.log()


@pytest.mark.on("6.12/rxe")
def test_bad_parameters_are_named(guest):
    for parameters, complaint in [({}, "give ia=NAME"),
                                  ({"ia": guest.ia, "role": "judge"}, "a role of client"),
                                  ({"ia": "none0a"}, "dat_ia_open: DAT_NAME_NOT_REGISTERED"),
                                  ({"ia": guest.ia, "peer": "somewhere"}, "peer must be")]:
        before = len(guest.log())
        assert guest.load(MODULE, check=False, **parameters).status
        assert complaint in guest.log()[before:]


@pytest.mark.on("6.12/rxe")
def test_a_waiting_server_can_be_interrupted_and_frees_its_port(guest):
    assert start_server(guest).stop().status
    guest.load(MODULE, ia=guest.ia, rounds=1)


@pytest.mark.on(slow=("6.12/rxe", "6.12/siw"))
def test_between_two_machines(pair):
    server, client = pair
    job = start_server(server)
    client.load(MODULE, ia=client.ia, role="client", peer=server.addr, rounds=300)
    job.wait()
    assert f"server on {server.ia}: 300 round trips" in server.log()


@pytest.mark.on("6.12/rxe")
def test_it_needs_only_the_dat_module(guest):
    assert guest.run(f"modinfo -F depends {MODULE}").stdout.split() == ["dat"]
