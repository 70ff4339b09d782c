# SPDX-License-Identifier: GPL-2.0-only
"""The dat_faults module as a fixture. command.c lists what it can be told."""

import pytest

COMMAND = "/sys/module/dat_faults/parameters/command"


class Consumer:
    def __init__(self, guest, **parameters):
        self.guest = guest
        guest.load("dat_faults", **parameters)

    def attempt(self, *commands):
        """Run commands until a check fails. The job's stdout is their report."""
        writes = " && ".join(f"echo {command} >{COMMAND}" for command in commands)
        return self.guest.run(f"{writes}; status=$?; cat {COMMAND}; exit $status", timeout=90,
                              check=False)

    def tell(self, *commands):
        """The same, but a failed check fails the test. Returns the report."""
        job = self.attempt(*commands)
        assert job.status == 0, f"{commands}:\n{job.output}"
        return job.stdout

    def neighbour(self, number):
        """An address on the guest's dummy link, which drops all that it is given."""
        return f"{self.guest.addr.rpartition('.')[0]}.{number}"

    def hold(self, traffic=True):
        """Start the watch, and open the IA once for each state."""
        self.tell("expect-seen $IA $ADDR", f"hold $IA {self.neighbour(99)}",
                  *["transfer"] * traffic)

    def open(self, ia):
        """What dat_ia_open() returns."""
        return int(self.tell(f"open {ia}"), 16)


@pytest.fixture
def consumer(guest):
    return Consumer(guest)


@pytest.fixture
def ud_consumer(guest):
    """One that connects through the UD manager, and has a datagram EP in each rig."""
    return Consumer(guest, ud=True)
