# SPDX-License-Identifier: GPL-2.0-only
"""The troubleshooting page has each line that the stack logs without being asked to."""

import re

from testbed import TOP

SOURCES = "".join(file.read_text() for module in ("dat", "ib_dat_provider")
                  for file in (TOP / module).glob("**/*.c")
                  if "tests" not in file.relative_to(TOP).parts)
PAGE = (TOP / "Documentation/troubleshooting.md").read_text()
DEBUG_ONLY = "%s("


def test_each_line_is_explained():
    formats = re.findall(r'\bpr_(?:info|warn|err)\w*\(\s*"(.*?)\\n"', SOURCES)
    lines = [re.sub(r"%\*?\w+", "...", text) for text in formats if not text.startswith(DEBUG_ONLY)]
    assert len(lines) >= 8
    assert [line for line in lines if f"`{line.removesuffix(' ...')}" not in PAGE] == []


def test_each_reason_for_a_broken_connection_is_explained():
    reasons = re.findall(r'(?:ibd_queues_note_error\([^;"]*|end_text (?:=|\?:) )"([^"]+)"', SOURCES)
    assert len(reasons) >= 7
    assert [reason for reason in reasons if f"`{reason}`" not in PAGE] == []
