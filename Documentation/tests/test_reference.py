# SPDX-License-Identifier: GPL-2.0-only
"""The API reference is current, and the manual's links and names are real."""

import re
import shutil
import subprocess

import pytest
from pages import MANUAL, TOP


def apidoc(output, *options):
    return subprocess.run([TOP / "scripts/apidoc", output, *options],
                          capture_output=True, text=True)


def test_the_reference_is_current(tmp_path):
    assert apidoc(tmp_path / "api.md").stderr == ""
    current = (tmp_path / "api.md").read_text() == (TOP / "Documentation/api.md").read_text()
    assert current, "the headers have changed: run 'make docs'"


def test_the_reference_has_every_call_with_its_context():
    headers = [file for file in TOP.glob("include/dat/*.h") if file.name != "provider.h"]
    calls = {name for file in headers
             for name in re.findall(r"^(?:[a-z][\w *]*\b)?(dat_\w+)\(", file.read_text(), re.M)}
    sections = re.findall(r"^### (dat_\w+)\n(?:(?!###).*\n)*?\*\*Context:\*\* \w",
                          (TOP / "Documentation/api.md").read_text(), re.M)
    assert calls and sorted(sections) == sorted(calls)


@pytest.mark.parametrize("addition, complaint", [
    ("u32 dat_new(void);\n", "dat_new() has no kernel-doc"),
    ("/**\n * dat_new() - be new\n */\nu32 dat_new(void);\n", "does not state its context"),
], ids=["comment", "context"])
def test_a_call_that_is_not_documented_stops_the_reference(tmp_path, addition, complaint):
    shutil.copytree(TOP / "include/dat", tmp_path / "dat")
    with open(tmp_path / "dat/ep.h", "a") as header:
        header.write(addition)
    result = apidoc(tmp_path / "api.md", "--include", tmp_path / "dat")
    assert result.returncode == 1 and complaint in result.stderr
    assert not (tmp_path / "api.md").exists()


def prose(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", prose(page), re.M)}


def test_links_lead_somewhere():
    broken = []
    for page in map(TOP.joinpath, MANUAL):
        for path, anchor in set(re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page))):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("page", ["guide.md", "porting.md"])
def test_the_names_in_a_page_are_in_the_headers(page):
    headers = " ".join(file.read_text() for file in TOP.glob("include/dat/*.h"))
    known = set(re.findall(r"\w+", headers))
    user_level = {"dat_evd_create", "dat_evd_enable", "dat_evd_disable", "dat_evd_set_unwaitable",
                  "dat_lmr_create", "DAT_MEM_TYPE_SHARED_VIRTUAL"}
    names = set(re.findall(r"\b(?:dat|DAT)_\w+", prose(TOP / "Documentation" / page)))
    assert names and names - known <= (user_level if page == "porting.md" else set())
