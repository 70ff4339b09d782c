# SPDX-License-Identifier: GPL-2.0-only
"""Two guests, and what can go wrong between them."""

import pytest

from racing import PORT, fail_to_connect, netem, report, run, serve, silence, start_client

both_slow = pytest.mark.on(slow=["6.12/rxe", "6.12/siw"])


def assert_loss_is_reported(client, job):
    """test_bounds.py checks how soon, on a clock that a busy host cannot move."""
    assert job.wait(check=False).status == 0, report(client)


@pytest.mark.on("6.12/siw", slow=["6.12/rxe"])
def test_data_survives_loss_delay_and_reordering(pair):
    client, server = pair
    serve(server)
    faults = "delay 2ms 1ms reorder 10% loss 1% duplicate 1%"
    # A late acknowledgement among the packets of one read makes rxe itself warn, and
    # report success for half the data. So there each read is one packet.
    with netem(client, faults), netem(server, faults):
        run(client, "traffic", peer=server.addr, port=PORT, count=5, timeout_ms=120000,
            read_size=1024 if client.transport == "rxe" else 0)


@pytest.mark.on("6.12/rxe")
def test_a_read_and_an_empty_write_can_be_repeated_in_either_order(pair):
    client, server = pair
    serve(server)
    with netem(server, "delay 1500ms"):
        run(client, "empty_after_read", peer=server.addr, port=PORT, timeout_ms=60000)


@pytest.mark.on("6.12/siw", slow=["6.12/rxe"])
def test_a_cut_link_is_reported_under_traffic(pair):
    """A link refuses packets while it gets or loses a qdisc, so that is done while it is idle.

    On rxe a refused packet fails its QP, and the refused goodbye the management QP, for good.
    """
    client, server = pair
    serve(server)
    with netem(server, "loss 0%"):
        job = start_client(client, "traffic_until_lost")
        server.run("tc qdisc change dev $LINK root netem loss 100%")
        assert_loss_is_reported(client, job)
        server.run("tc qdisc change dev $LINK root netem loss 0%")
        client.unload("dat_races")
        run(client, "traffic", peer=server.addr, port=PORT, count=1)


@both_slow
def test_a_frozen_peer_is_reported_on_an_idle_connection(pair):
    client, server = pair
    serve(server)
    job = start_client(client, "idle_until_lost")
    server.pause()
    assert_loss_is_reported(client, job)


@both_slow
@pytest.mark.parametrize("scenario", ["traffic_until_lost", "idle_until_lost"])
def test_a_killed_peer_is_reported(pair, scenario):
    client, server = pair
    serve(server)
    job = start_client(client, scenario)
    server.crash()
    assert_loss_is_reported(client, job)


@both_slow
def test_a_connect_to_a_frozen_peer_ends(pair):
    client, server = pair
    serve(server)
    run(client, "traffic", peer=server.addr, port=PORT, count=1)
    server.pause()
    fail_to_connect(client, silence(client), peer=server.addr, port=PORT, count=10, timeout_ms=500)


@both_slow
def test_a_peer_that_loses_its_device_is_reported(pair):
    client, server = pair
    serve(server)
    job = start_client(client, "traffic_until_lost")
    # Or its goodbye would get through, and that is a plain disconnect.
    with netem(server, "loss 100%"):
        server.run("rdma link delete $DEVICE")
        assert_loss_is_reported(client, job)
