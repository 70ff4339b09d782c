# SPDX-License-Identifier: GPL-2.0-only
"""Fail each allocation and each verb of each call in turn. calls.c has the cases."""

import re
from pathlib import Path

import pytest

CASES = re.findall(r'^\t\{ "(\w+)", ', (Path(__file__).parent / "calls.c").read_text(), re.M)
NO_VERB = {"ia_open", "evd_create", "evd_resize", "ep_create", "ep_modify", "busy_port",
           "registry_query", "watch", "route"}


def sweep(consumer, what, cases):
    """Run the cases, and return those that met no fault."""
    jobs = {}
    for case in cases:
        jobs[case] = consumer.attempt(f"fail-{what} $IA {case}")
        print(jobs[case].stdout, end="")
    assert not [case for case in cases if jobs[case].status]
    return {case for case in cases if f"{case}: 0 faults" in jobs[case].stdout}


@pytest.mark.on("6.12/strict")
def test_any_verb_may_fail(consumer):
    assert sweep(consumer, "verbs", CASES) == NO_VERB
