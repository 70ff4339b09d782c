# SPDX-License-Identifier: GPL-2.0-only
"""The key/value sample, with both ends in one guest."""

from pathlib import Path

import pytest

KEY = "/sys/module/kv/parameters/key"


def attach(guest):
    guest.load("kv_server")
    guest.load("kv", server=guest.addr)


@pytest.mark.on("6.12/rxe", "6.12/siw", "6.12/roce@hns", slow=("5.10/rxe", "new/rxe", "debug/siw"))
def test_values_from_a_byte_to_a_megabyte_come_back(guest):
    attach(guest)
    guest.run(f"""set -e; sizes='1 4096 4097 70001 1048576'
        for size in $sizes; do
            echo key$size >{KEY}; head -c $size /dev/urandom >value$size
            echo old >/dev/kv; cat value$size >/dev/kv
        done
        for size in $sizes; do echo key$size >{KEY}; cmp /dev/kv value$size; done""")
    assert "connection lost" not in guest.log()


def test_a_missing_key_and_too_long_a_value_are_errors_that_lose_nothing(guest):
    attach(guest)
    guest.run(f"echo colour >{KEY}")
    assert "key not available" in guest.run("cat /dev/kv", check=False).stderr
    guest.run("echo blue >/dev/kv")
    assert "too large" in guest.run("head -c 1048577 /dev/zero >/dev/kv", check=False).stderr
    assert guest.run("cat /dev/kv").stdout == "blue\n"


def test_it_has_at_most_300_lines():
    files = Path(__file__).parents[1].glob("*.[ch]")
    assert 0 < sum(file.read_text().count("\n") for file in files) <= 300
