# SPDX-License-Identifier: GPL-2.0-only
"""The program's parser, scripts and manuals. These need no guest."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from kdapltest_kit import CASES, CLI, HERE, TOP, aimed, build_cli

SERVER = "-s 192.0.2.1"
SCRIPT = """\
# A validated test
-T T -s 192.0.2.1 -d
-i 5 -V   # few iterations
client SR 100 2
server RW 4096
"""


@pytest.fixture(scope="module")
def folder():
    build_cli()
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shutil.copy(CLI, name)
        yield Path(name)


@pytest.fixture
def run(folder):
    """Never as root, so that a good command neither loads a module nor reaches one."""
    def run(words, script=None, stdout=subprocess.PIPE, env=None):
        if script is not None:
            (folder / "script").write_bytes(script)
            (folder / "script").chmod(0o644)
        return subprocess.run(["./kdapltest", *shlex.split(words)], cwd=folder, text=True,
                              stdout=stdout, stderr=subprocess.PIPE, timeout=30, env=env,
                              user=None if os.geteuid() else 65534)
    return run


def assert_bad_usage(done, message):
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1 and message in done.stderr


def test_everyday_commands_get_as_far_as_the_device(run):
    for command in ["", "-TServer", "-T F -s x -i 1 -t 2 -v 3 -f pz case0 case2",
                    *(aimed(case, "192.0.2.1") for case in CASES)]:
        done = run(command)
        assert done.returncode == 1 and done.stderr.endswith("as root\n"), command


def test_flags_bundle_values_attach_and_defaults_are_dapltests(run):
    assert run(f"-T T {SERVER} -dVr -w3 -REC client RR server SR 7 2").stdout.splitlines()[3:] == [
        "Command: transaction test, port 62000, QoS 4, virtual memory, timeout 30 s",
        "    1000 iterations, 1 threads, 3 EPs each, validated, RSPs",
        "    Operation 1: client RR 4096 1", "    Operation 2: server SR 7 2",
        "    Operation 3: server SR 4096 1", "    Operation 4: client SR 4096 1",
        "    Operation 5: server SR 4096 1"]


MISTAKES = {
    "-d": "start with -T",
    "check one two": "check takes one host name or address, not 'two'",
    "check host -V": "-V does not go with check",
    "check -T S": "-T does not go with check",
    "-T X": "-T takes S, T, P, Q, L, F, I or A, not 'X'",
    "-T": "-T needs a value",
    "-T S -Q": "'-Q' is not an option",
    "-T S -V": "-V does not go with -T S",
    "-T S -n 0x10": "-n takes a number from 1 to 2147483647",
    "-T S -M bypass": "-M takes virtual, physical, platform or ia",
    "-T S -R be": "-R takes BE, HT",
    "-T S --tos 256": "--tos takes a number from 0 to 255, not '256'",
    "-T S --tos 0x": "--tos takes a number",
    "-T S --ack-timeout 0": "--ack-timeout takes a number from 1 to 31",
    "-T S --cm ucm": "--cm takes rdma or ud, not 'ucm'",
    "-T S --retries -1": "--retries takes a number from 0 to 7",
    "-T L --rnr-retries 1": "--rnr-retries does not go with -T L",
    f"-T S -D {'x' * 256}": "-D takes a name",
    "-T S extra": "expected the end of the command, not 'extra'",
    "-T Q": "give -s",
    "-T L limit_cno": "expected limit_ and ia, pz",
    "-T F case1": "give -f",
    f"-T T {SERVER}": "expected an operation",
    f"-T T {SERVER} client RX": "expected SR, RR or RW, not 'RX'",
    f"-T T {SERVER} client SR server": "expected SR, RR or RW after 'server'",
    f"-T T {SERVER} client SR 4k server SR": "expected a decimal number",
    f"-T T {SERVER} client SR 4294967296 server SR": "expected a decimal number",
    f"-T T {SERVER} client SR 65536 65536 server SR": "1 to 256 segments",
    f"-T T {SERVER} client SR server SR -V": "options go before it",
    f"-T T {SERVER} client SR server RW": "each side must send",
    f"-T T {SERVER} client SR -f server SR": "must be followed by one 'server SR -f'",
    f"-T T {SERVER} -i -1 client SR server SR": "-i takes a number from 1",
    f"-T T {SERVER} -V {'client RW ' * 98}": "97 with -V",
    f"-T T {SERVER} -V --corrupt 1:4096 client SR": "beyond the operation's data",
    f"-T P {SERVER} SR": "expected RR or RW, not 'SR'",
    f"-T P {SERVER} -p 0 RW": "-p takes a number from 1",
    f"-T P {SERVER} --sweep 64 RW": "--sweep takes the first and last size",
    f"-T P {SERVER} --sweep 1:4000000000 RW": "1 GiB at most",
    "-T '\033[2J%n\n'": r"not '\x1b[2J%n\x0a'",
    "-f missing": "cannot read missing: No such file",
    "-f .": "cannot read .: Is a directory",
    "-f /dev/zero": "65536 bytes at most",
}


@pytest.mark.parametrize("command", MISTAKES, ids=lambda command: command[:50])
def test_a_mistake_gets_one_line_and_status_2(run, command):
    assert_bad_usage(run(command), MISTAKES[command])


@pytest.mark.parametrize("text", [
    SCRIPT, SCRIPT.replace("\n", "\r\n"), SCRIPT.replace("\n", "\r"), "\ufeff" + SCRIPT,
    SCRIPT.replace(" ", "\t"), SCRIPT.rstrip(), SCRIPT + "\n\n#é", SCRIPT.replace(" ", "\xa0")],
    ids=["plain", "crlf", "cr", "bom", "tabs", "unended", "comment", "no-break spaces"])
def test_a_script_is_its_command_line_however_it_was_saved(run, text):
    expected = run(f"-T T {SERVER} -d -i 5 -V client SR 100 2 server RW 4096").stdout
    assert "client SR 100 2" in expected
    assert run("-f script", text.encode()).stdout == expected
    assert_bad_usage(run("-fscript", text.replace("RW", "WR").encode()), "script:5: expected SR")


@pytest.mark.parametrize("script, message", [
    (b"-T S\n\n-n\nx", "script:4: -n takes"),
    (b"#\n-T T -s x\nclient SR", "script:2: each side must send"),
    (b"# nothing\n", "holds no command"),
    (b"-f script", "script:1: a script cannot name another"),
    (b"-d\n" * 1025, "script:1025: a script may have 1024 words"),
    (SCRIPT.encode("utf-16"), "script:1: this is not plain text: save the file as UTF-8"),
], ids=["value", "whole", "empty", "nested", "long", "utf-16"])
def test_a_bad_script_is_refused_at_its_line(run, script, message):
    assert_bad_usage(run("-f script", script), message)


# No name server is asked: a name cannot have an empty label, and ::1 is a number.
@pytest.mark.parametrize("command, advice", {
    "-T Q -s a..b": "-s",
    "-T Q -s ::1 --source 127.0.0.1": "-s and --source",
    "-T S --source a..b": "--source",
    "check --source a..b": "--source",
    "send_lat a..b": "the host",
    "send_lat ::1 --source_ip 127.0.0.1": "the host and --source_ip",
    "send_lat --source_ip a..b": "--source_ip",
}.items())
def test_a_name_without_an_address_is_blamed_on_what_was_typed(run, command, advice):
    assert run(command).stderr.endswith(f"): check {advice}\n")


@pytest.fixture(scope="module")
def failing_device(folder):
    library = folder / "failing_device.so"
    subprocess.run(["cc", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{TOP}/include", "-o", library,
                    HERE / "programs/failing_device.c"], check=True)
    library.chmod(0o755)
    return str(library)


@pytest.mark.parametrize("advice, in_check, in_perftest", [
    ("check -s and -D", "check the host and -D", "check the host, -d and -i"),
    ("check --source", None, "check --source_ip"),
    ("--source is of", None, "--source_ip is of"),
    ("give another -n", None, "give another -p"),
    ("give -D one of", None,
     "give -d the device and -i the port (the last letter, a for 1) of one of"),
])
def test_the_modules_advice_is_in_the_terms_of_the_command(run, failing_device, advice, in_check,
                                                           in_perftest):
    assert any(advice in path.read_text() for path in (TOP / "kdapltest/module").glob("*.c"))
    env = {"LD_PRELOAD": failing_device, "REASON": f"before: {advice} after"}
    for command, expected in [("-T S", advice), ("check", in_check or advice),
                              ("send_bw", in_perftest)]:
        done = run(f"{command} --json", env=env)
        assert (done.returncode, done.stderr) == (1, f"kdapltest: before: {expected} after\n")
        assert json.loads(done.stdout.splitlines()[-1])["error"] == f"before: {expected} after"


def test_json_reports_a_failure_too(run):
    begin, end = map(json.loads, run("-T I --json").stdout.splitlines())
    assert (begin["test"], end["status"]) == ("info", "failed") and "as root" in end["error"]


def test_the_version_is_the_projects(run):
    version = ".".join(re.findall(r"\t(\d+)$", (TOP / "include/kdapl_version.h").read_text(), re.M))
    assert run("--version").stdout == f"kdapltest {version}\n"


def test_output_that_is_lost_fails_the_run(run):
    with open("/dev/full", "w") as full:
        assert run("--help", stdout=full).returncode == 1


def test_help_man_page_and_completion_know_every_option(run):
    options = set(re.findall(r'"(-[-\w]+)", \w+_argument', (CLI.parent / "options.c").read_text()))
    page = subprocess.run(["man", "--warnings", "-l", TOP / "Documentation/kdapltest.8"],
                          capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    assert len(options) > 20 and not page.stderr

    def missing(text):
        return options - set(re.findall(r"-[-\w]+", text))

    assert not missing(page.stdout)
    assert missing(run("--help").stdout) == {"-v"}
    assert missing(" ".join(complete("") + [word for test in "STPLF"
                                            for word in complete(f"-T {test} ")])) == {"-v", "-h"}


def complete(line):
    script = ('. "$1"; shift; COMP_WORDS=(kdapltest "$@"); COMP_CWORD=$#;'
              '_kdapltest; echo "${COMPREPLY[@]}"')
    return subprocess.check_output(["bash", "-c", script, "", f"{CLI}.bash", *line.split(" ")],
                                   text=True).split()


def test_completion_follows_the_test():
    assert complete("che") == ["check"] and complete("check --t") == ["--timeout", "--tos"]
    assert complete("-T P -m ") == ["b", "p"]
    assert complete("-T L -m ") == []
    assert complete("-T L limit_p") == ["limit_pz", "limit_psp"]
    assert complete("-TF -f q") == ["queryinfo"]
    assert complete("-T T client R") == ["RR", "RW"]
    assert complete("-T T client SR ") == ["client", "server", "-f"]
