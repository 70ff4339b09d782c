# SPDX-License-Identifier: GPL-2.0-only
"""The subcommands that follow perftest: alone, beside perftest itself, and with wrong peers."""

import re
import shutil
import subprocess

import pytest
from kdapltest_kit import CLI, TOP, assert_fails, results, serve, stop

TESTS = [f"{operation}_{kind}" for operation in ("send", "write", "read", "atomic")
         for kind in ("lat", "bw")]
# Between them these take every path of the module.
VARIANTS = [
    "send_bw -s 3000 -b -q 3 -t 8 -r 5 -l 3 -Q 5 -e", "send_bw -c UD -s 500 -b -q 2 -r 7",
    "send_lat -c UD -s 1K -e", "send_lat -s 5000 -r 1 -t 1", "write_bw -s 33 -b -t 5 -l 5 -Q 99",
    "write_lat -s 4097", "read_bw -s 100 -b -q 2 -o 2 -t 7 -l 2 -e", "read_lat -s 1 -e",
    "atomic_bw -A CMP_AND_SWAP -b -q 2 -l 4", "atomic_lat -A CMP_AND_SWAP -e",
]

on_rxe = pytest.mark.on("6.12/rxe")


def table(text):
    """The rows of perftest's table or of ours, each a dictionary by the column's title."""
    heading, rows = re.search(r"^ #bytes(.*)\n((?: \d.*\n)+)", text, re.M).groups()
    title = r"#iterations|tps average|(?:BW |[\d.]+% )?\w+\[.*?\]"
    titles = ["#bytes", *re.findall(title, heading)]
    numbers = [[float(word) for word in row.split()] for row in rows.splitlines()]
    assert all(len(row) == len(titles) for row in numbers), text
    return [dict(zip(titles, row)) for row in numbers]


def run(guest, command, host="$ADDR", check=True):
    return guest.run(f"kdapltest {command} -d $DEVICE {host}", 120, check)


def serve_once(guest, command):
    server = guest.start(f"exec kdapltest {command} -d $DEVICE")
    server.wait_for("Waiting for a client", 30)
    return server


def run_all(guest, commands, host):
    for command in commands:
        lack = "atomics" if "atomic" in command else "datagrams" if "UD" in command else None
        if lack and guest.transport == "siw":
            assert_fails(run(guest, command, host, False), f"siw0a has no {lack}: it is iWARP")
            continue
        row, = table(run(guest, command, host).stdout)
        queues = re.search(r"-q (\d+)", command)
        assert row["#iterations"] == 40 * int(queues[1] if queues else 1), command
        assert row.get("MsgRate[Mpps]", row.get("t_min[usec]")) > 0, command


@pytest.mark.on("6.12/rxe", slow=["6.12/siw", "6.12/ib@mlx5", "debug/rxe", "new/rxe"])
def test_each_subcommand_passes_with_checked_data(guest):
    server = serve(guest)
    run_all(guest, [f"{test} -n 40 --validate" for test in TESTS], "$ADDR")
    stop(guest, server)


@pytest.mark.on(slow=["6.12/rxe", "6.12/siw", "6.12/ib@mlx5", "debug/rxe"])
def test_the_options_work_together_with_and_without_checks(guest):
    server = serve(guest, "--rmr --srq")
    run_all(guest, [f"{command} -n 40 {check}" for command in VARIANTS
                    for check in ("--validate", "")], "$ADDR")
    stop(guest, server)


@pytest.mark.on(slow=["6.12/rxe", "6.12/siw"])
def test_each_subcommand_passes_between_two_guests(pair):
    serve(pair[1])
    run_all(pair[0], [f"{command} -n 40 --validate" for command in TESTS + VARIANTS], "$PEER")


@pytest.mark.on(slow=["6.12/ib@mlx5"])
def test_each_subcommand_passes_between_two_infiniband_nodes(guest):
    server = guest.start("exec ip netns exec far kdapltest -T S -D far0a")
    server.wait_for("Service Point Ready", 30)
    run_all(guest, [f"{command} -n 40 --validate" for command in TESTS + VARIANTS], "198.19.0.200")


@pytest.mark.skipif(not shutil.which("ib_send_bw"), reason="perftest is not installed")
@pytest.mark.on(slow=["6.12/rxe"])
@pytest.mark.parametrize("command", [
    *(f"{test} -n 20" for test in TESTS), "send_bw -s 2K -n 20 -q 2 --report_gbits",
    "write_bw --size=1M --iters=5 -b -N", "send_lat -c UD -s 64 -n 20", "read_lat -D 2 -f 0",
    "write_bw -s 64 -D 2 -f 0"])
def test_one_parser_reads_perftests_table_and_ours(guest, command):
    command += " -F -x $(cd /sys/class/infiniband/rxe0/ports/1/gids; grep -l ffff:c000 *)"
    guest.run("modprobe ib_uverbs")
    stock = guest.start(f"exec stdbuf -oL ib_{command} -d $DEVICE")
    guest.run("until grep -q ':4853 0*:0000 0A' /proc/net/tcp*; do sleep 0.1; done", 30)
    theirs, = table(guest.run(f"ib_{command} -d $DEVICE $ADDR", 120).stdout)
    stock.wait(30)

    server = serve_once(guest, command)
    ours, = table(run(guest, command).stdout)
    assert table(server.wait(30).stdout) == [ours]
    assert list(ours) == list(theirs) and ours["#bytes"] == theirs["#bytes"]
    assert "-D" in command or ours["#iterations"] == theirs["#iterations"]
    for row in ours, theirs:
        for title, unit in ("BW average[MB/sec]", 2**20), ("BW average[Gb/sec]", 1e9 / 8):
            if title in row:
                rate = row["MsgRate[Mpps]"] * 1e6
                assert abs(row[title] - rate * row["#bytes"] / unit) <= 0.006 + row["#bytes"] / unit


@pytest.mark.on(slow=["6.12/rxe"])
def test_all_sizes_stop_at_the_largest_and_say_so(guest):
    server = serve(guest)
    for options, largest in ("read_bw", 2**21), ("send_lat -c UD", 1024):
        job = run(guest, f"{options} -a -n 2 --validate")
        assert [row["#bytes"] for row in table(job.stdout)] == [
            2**power for power in range(1, largest.bit_length())]
        assert f"at most {largest} bytes, so no larger size was run" in job.stderr
    assert_fails(run(guest, "write_bw -s 8M", check=False), "the adapters allow 2097152")
    stop(guest, server)


@on_rxe
def test_a_bound_decides_the_status_and_a_histogram_counts_every_message(guest):
    server = serve(guest)
    assert_fails(run(guest, "write_bw -n 5 --expect 9999Gb/s", check=False),
                 "at least 9999 Gb/s was expected")
    assert_fails(run(guest, "read_lat -n 5 --expect 0.001us", check=False), "at most 0.001 us")
    job = run(guest, "send_lat -n 30 -H --json --expect 1e8us")
    result, = results(job, "perftest")
    buckets = results(job, "bucket")
    latency = result["latency_us"]
    assert sum(bucket["count"] for bucket in buckets) == latency["count"] == 30
    assert latency["min"] <= buckets[0]["latency_us"] <= latency["p50"] <= latency["max"]
    # A latency is half of a round trip.
    assert 2 * 30 * latency["mean"] == pytest.approx(result["seconds"] * 1e6, rel=0.001)
    stop(guest, server)


@pytest.mark.on(slow=["6.12/rxe"])
def test_neither_margin_of_a_duration_is_counted(guest):
    serve(guest)
    result, = results(run(guest, "read_lat -D 3 -f 1 --json"), "perftest")
    assert 0 < result["latency_us"]["count"] == result["iterations"]


@pytest.mark.on(slow=["6.12/rxe"])
def test_a_spoiled_byte_is_found_at_either_end(guest):
    found = "wrong data at offset 77 of a message of 100 bytes"
    for test in "send_bw", "write_bw", "write_lat":
        server = serve_once(guest, test)
        assert_fails(run(guest, f"{test} -s 100 --validate --corrupt 77", check=False),
                     "the server found wrong data")
        assert_fails(server.wait(30, check=False), found)
    server = serve_once(guest, "read_bw --corrupt 77")
    assert_fails(run(guest, "read_bw -s 100 --validate", check=False), found)
    assert_fails(server.wait(30, check=False), "the peer disconnected")


@pytest.mark.on(slow=["6.12/rxe", "debug/rxe"])
def test_a_server_bounds_a_client_and_outlasts_one_that_dies(guest):
    server = serve(guest, "--timeout 5")
    assert_fails(run(guest, "send_bw -t 9000", check=False), "a queue of 9000 is too deep")
    assert_fails(run(guest, "write_bw -q 3000", check=False), "max_endpoints")
    for command in "send_bw -b", "write_lat", "read_bw", "send_lat -c UD":
        guest.run(f"timeout -s KILL 3 kdapltest {command} -n 4000000000 $ADDR", check=False)
    server.wait_for("(?s)(dropped the client.*){4}", 60)
    run(guest, "read_lat -n 5")


@pytest.mark.skipif(not shutil.which("dapltest"), reason="stock dapltest is not installed")
@pytest.mark.on(slow=["6.12/rxe"])
def test_a_stock_server_is_named_as_the_cause(guest):
    serve(guest, program="dapltest")
    assert_fails(run(guest, "send_lat --timeout 3", check=False), "need a server of kdapltest")


@pytest.mark.parametrize("command, reason", {
    "send_bw --odp h": "send_bw cannot honour '--odp'",
    "send_bw -m 1024": "cannot honour '-m'",
    "send_bw -c XRC": "--connection takes RC or UD, not 'XRC'",
    "write_bw -c UD": "UD goes only with the send tests",
    "send_bw -s 4G": "--size takes a number from 1 to 1073741824, which may end in K or M",
    "send_bw -n -1": "--iters takes a number",
    "atomic_bw -a": "an atomic has 8 bytes",
    "read_bw -A CMP_AND_SWAP": "--atomic_type goes only with the atomic tests",
    "send_lat -b": "go only with the bandwidth tests",
    "write_lat -e": "leave out --events",
    "send_bw -l 200": "--post_list must be from 1 to --tx-depth",
    "send_bw -D 4 -f 2": "more than twice --margin",
    "send_lat -s 100 -I 200": "cannot honour --inline_size 200 for 100 bytes",
    "send_lat -I 0": "cannot honour --inline_size 0 for 2 bytes",
    "send_lat --expect 5Gb/s": "such as 2.5us",
    "send_bw --expect 90": "such as 90Gb/s",
    "read_bw --validate --corrupt 0 h": "give --corrupt to the server",
    "send_lat --validate --corrupt 2 h": "beyond the message",
    "send_bw -i 2": "--ib-port needs --ib-dev",
    "send_bw one -F two": "takes one host name or address, not 'two'",
}.items())
def test_a_mistake_is_refused_by_name(cli, command, reason):
    job = subprocess.run([cli, *command.split()], capture_output=True, text=True, timeout=10)
    assert job.returncode == 2 and job.stderr.count("\n") == 1 and reason in job.stderr


@pytest.fixture(scope="module")
def cli():
    subprocess.run(["make", "-s", "-C", CLI.parent], check=True)
    return CLI


def test_help_man_page_and_completion_know_every_option(cli):
    source = (CLI.parent / "perftest_options.c").read_text()
    options = set(re.findall(r'{ "([-\w]+)", \w+_argument', source))
    complete = '. "$0"; COMP_WORDS=(kdapltest send_bw --); COMP_CWORD=2; _kdapltest;' \
               ' echo "${COMPREPLY[@]}"'
    assert len(options) > 30
    for text in (subprocess.check_output([cli, "send_bw", "-h"], text=True),
                 (TOP / "Documentation/kdapltest.8").read_text().replace("\\", ""),
                 subprocess.check_output(["bash", "-c", complete, f"{CLI}.bash"], text=True)):
        assert options <= set(re.findall(r"--([-\w]+)", text.replace("fR", "")))
