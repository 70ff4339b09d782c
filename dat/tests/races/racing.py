# SPDX-License-Identifier: GPL-2.0-only
"""Runs the scenarios of the module dat_races."""

from contextlib import contextmanager

PORT = 7000

# iWARP runs over TCP, so any TCP program can be at the other end.
WRONG_SERVER = """/usr/bin/perl -MIO::Socket::INET -e '$| = 1;
    $s = IO::Socket::INET->new(LocalAddr => "$ENV{ADDR}:%d", Listen => 64, ReuseAddr => 1);
    print "listening\\n"; while ($c = $s->accept) { push @kept, $c; %s }'"""


def report(guest):
    return "\n".join(line for line in guest.log().splitlines() if "dat_races: " in line)


def run(guest, scenario, timeout=600, **parameters):
    job = guest.load("dat_races", timeout, False, ia=guest.ia, scenario=scenario, **parameters)
    assert job.status == 0, report(guest)
    guest.unload("dat_races")


def fail_to_connect(guest, event, **parameters):
    """Every attempt ends in the event, and leaves no resource or module reference."""
    def held():
        return guest.run("rdma resource show; cat /sys/module/dat/refcnt"
                         " /sys/module/ib_dat_provider/refcnt").stdout

    guest.await_releases()
    before = held()
    run(guest, "failed_connects", expect=f"DAT_CONNECTION_EVENT_{event}", **parameters)
    guest.await_releases()
    assert held() == before


def silence(guest):
    """The event of a connect that nothing answers. On iWARP, TCP never got through."""
    return "TIMED_OUT" if guest.transport == "rxe" else "UNREACHABLE"


def serve(guest):
    guest.load("dat_races", ia=guest.ia, scenario="serve", port=PORT)


def start_client(guest, scenario):
    """Returns the job once it is time to lose the server."""
    job = guest.start(f"modprobe dat_races ia=$IA peer=$PEER port={PORT} scenario={scenario}")
    guest.machine.wait(lambda: job.status is not None or "dat_races: ready" in guest.log(),
                       180, job)
    assert job.status is None, report(guest)
    return job


@contextmanager
def netem(guest, faults):
    """Spoils what the guest sends."""
    guest.run(f"modprobe sch_netem; tc qdisc add dev $LINK root netem {faults}")
    try:
        yield
    finally:
        if not guest.machine.failure:
            guest.run("tc qdisc delete dev $LINK root")
