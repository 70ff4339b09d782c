# SPDX-License-Identifier: GPL-2.0-only
"""What debugfs, the tracepoints, the log and "rdma resource" show of dat_scene."""

import re

import pytest

FOLDER = "/sys/kernel/debug/ib_dat_provider"
KERNEL_ADDRESS = re.compile(r"ffff[0-9a-f]{12}|\b1844\d{16}\b")
TRACEFS = "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing\n"

pytestmark = pytest.mark.on("6.12/rxe", slow=["6.12/siw", "new/rxe"])


def shown_in_time(guest, command, text):
    """The command's output, once it has the text or after 100 tries."""
    return guest.run(f"""for try in $(seq 100); do
        {command} | grep -qF '{text}' && break; sleep 0.1; done; {command}""").stdout


def test_debugfs_shows_each_object_and_who_opened_it(guest):
    guest.load("dat_scene", ia=guest.ia)
    text = guest.run(f"cat {FOLDER}/$IA").stdout
    address = re.escape(guest.addr)
    for line in [
        r"ia 0x\w+: opened by dat_scene, pzs 1, lmrs 1, rmrs 0, requests 1$",
        r"  evd 0x\w+: flags 0x10, upcalls off, queued 1, qlen 1, overflows 1, cqs 0$",
        r"  psp 0x\w+: qualifier 7100, evd 0x\w+, listening$",
        r"  rsp 0x\w+: qualifier 7101, ",
        r"  srq 0x\w+: available 1, used 1 of 5, ",
        rf"  ep 0x\w+: DAT_EP_STATE_CONNECTED, local {address} port 7100, remote {address} .*\n"
        r"    requests: evd 0x\w+, used 0 of 16, unfinished 0, completed 0, bytes 0\n"
        r"    receives: evd 0x\w+, used 1 of 16, unfinished 1, completed 1, bytes 77\n  ep",
        r"  ep 0x\w+: DAT_EP_STATE_DISCONNECTED, local \S+ port 7100,.*\n.*\n.*\n"
        r"    first error: local length error$",
    ]:
        assert re.search("^" + line, text, re.M), f"{line}\n{text}"
    assert not KERNEL_ADDRESS.search(text)
    assert f"connection to {guest.addr} broke: " in guest.log()

    guest.unload("dat_scene")
    assert guest.run(f"cat {FOLDER}/$IA").stdout == ""


def test_one_consumers_broken_connections_do_not_silence_anothers(guest):
    """The log takes 10 lines in 5 s."""
    guest.run("modprobe dat_scene ia=$IA breaks=12 && rmmod dat_scene &&"
              " echo second consumer >/dev/kmsg && modprobe dat_scene ia=$IA")
    assert " broke: local length error" in guest.log().partition("second consumer")[2]


def test_the_file_follows_a_rename(guest):
    listing = guest.run(f"rdma dev set $DEVICE name other; ls {FOLDER}\n"
                        f"rdma dev set other name $DEVICE; ls {FOLDER}")
    assert listing.stdout.split() == ["othera", guest.ia]


def test_resources_carry_our_name(guest):
    guest.load("dat_scene", ia=guest.ia)
    for kind in ("pd", "cq", "qp", "cm_id", "srq"):
        text = guest.run(f"rdma resource show {kind}").stdout
        # The rest belong to the port's management queue pair.
        owners = set(re.findall(r"comm \[(\w+)\]", text)) - {"ib_core"}
        assert owners == {"ib_dat_provider"}, text


@pytest.mark.on("6.12/strict")
@pytest.mark.parametrize("reads, mrs", [(0, 4), (1, 4), (4, 7)])
def test_an_iwarp_connection_gets_more_mrs_only_when_a_read_waits(guest, reads, mrs):
    """The LMR has one, and so has each end of the connection, and the connect that waits."""
    guest.load("dat_scene", ia=guest.ia, breaks=0, reads=reads)
    assert f"mr {mrs} " in shown_in_time(guest, "rdma resource show", f"mr {mrs} ")


def test_a_large_suppressed_transfer_has_a_completion_for_the_keepalive_to_see(guest):
    guest.load("dat_scene", ia=guest.ia, breaks=0, bulk=70000)
    done = "unfinished 0, completed 2, bytes 70077"
    assert done in shown_in_time(guest, f"cat {FOLDER}/$IA", done)


@pytest.mark.slow
@pytest.mark.on("6.12/rxe", slow=["6.12/siw"])
@pytest.mark.parametrize("record", [
    pytest.param("trace-cmd record -b 256 -e kdapl modprobe dat_scene ia=$IA; trace-cmd report -N",
                 id="trace-cmd"),
    pytest.param("perf record -o data -aBN --synth=no -e 'kdapl:*' modprobe dat_scene ia=$IA\n"
                 "perf script -i data -F trace:event,trace", id="perf"),
])
def test_tracepoints_tell_the_story_without_addresses(guest, record):
    output = guest.run(TRACEFS + record, timeout=300).stdout
    trace = "\n".join(" ".join(line.split()) for line in re.findall(r"dat_\w+: .*", output))
    sender = re.search(r"dat_post: (handle=0x\w+) op=send seq=0 length=77", trace)
    assert sender, output

    story = [line.replace(sender[1] + " ", "") for line in trace.splitlines() if sender[1] in line]
    assert [line for line in story if not re.match("dat_(cm_event|conn_state)", line)] == [
        "dat_ep_state: from=UNCONNECTED to=ACTIVE_CONNECTION_PENDING",
        "dat_ep_state: from=ACTIVE_CONNECTION_PENDING to=CONNECTED",
        "dat_connection_event: event=ESTABLISHED",
        "dat_post: op=send seq=0 length=77",
        "dat_complete: op=send seq=0 length=77 status=SUCCESS",
    ]
    assert "dat_conn_state: from=HANDSHAKE to=ESTABLISHED" in story
    assert "dat_cm_event: event=ROUTE_RESOLVED status=0" in story
    assert "op=receive seq=0 length=0 status=LOCAL_LENGTH" in trace
    assert "event=BROKEN" in trace
    assert not KERNEL_ADDRESS.search(trace)


def test_the_debug_parameters_log_calls_and_events_without_addresses(guest):
    switch = "echo {} | tee /sys/module/dat/parameters/debug " \
             "/sys/module/ib_dat_provider/parameters/debug"
    guest.run(switch.format(1))
    try:
        guest.load("dat_scene", ia=guest.ia)
    finally:
        guest.run(switch.format(0))
    log = guest.log()
    assert re.search(r"dat: dat_psp_create\(0x\w+, qualifier 7100, .*\) = DAT_SUCCESS", log)
    assert re.search(r"ib_dat_provider: EP 0x\w+: DAT_CONNECTION_EVENT_BROKEN", log)
    assert not KERNEL_ADDRESS.search(log)
