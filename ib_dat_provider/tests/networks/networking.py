# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of networks and of namespaces share."""

import json

COMMAND = "/sys/module/dat_resident/parameters/command"
VALIDATED = "-i 2 -V client RW 5000 server RR 3000"


def serve(guest, options="", enter=""):
    server = guest.start(f"exec {enter} kdapltest -T S --json {options}")
    server.wait_for('"listening"', 60)
    return server


def validate(guest, address, options="", enter=""):
    job = guest.run(f"{enter} kdapltest -T T -s {address} --timeout 10 {options} {VALIDATED}")
    assert "Validation       : passed" in job.stdout


def last_client(server):
    """The address from which the server's latest client came."""
    server.wait_for('"type": ?"client".*\n', 30)
    lines = [json.loads(line) for line in server.stdout.splitlines()]
    return [line["address"] for line in lines if line["type"] == "client"][-1]


def refusal(guest, command):
    """The one line with which a command fails."""
    job = guest.run(command, 60, check=False)
    assert job.status == 1 and job.stderr.count("\n") == 1, job
    return job.stderr


def await_residents(guest, working, removed):
    guest.run(f"until grep -qx '{working} working, {removed} removed' {COMMAND};"
              " do sleep 0.1; done", 60)
