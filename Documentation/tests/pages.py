# SPDX-License-Identifier: GPL-2.0-only
"""Read the code blocks of the manual's pages.

A comment on the line before a block says how it is tested:

    <!-- from: PATH -->   an excerpt of that file; a line of "..." skips
    <!-- file: PATH -->   part of a file that the page has the reader write
    <!-- run: host -->    commands for the top of the source tree
    <!-- run: guest -->   commands for the top of the built tree, in a guest
    <!-- output -->       lines that the page's guest commands must print

In the README and the guides, only a "text" block may have none, and all commands
are run. In the other pages, the excerpts are checked.
"""

import re
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
MANUAL = [str(page.relative_to(TOP))
          for page in sorted([*TOP.glob("*.md"), *TOP.glob("Documentation/*.md")])]
TUTORIALS = [page for page in MANUAL
             if Path(page).stem in ("README", "guide", "storage", "porting")]
FENCE = re.compile(r"^(?:<!-- (\w+):? ?([^\n]*) -->\n)? *```(\w*)\n(.*?)^ *```$", re.M | re.S)


@dataclass
class Block:
    kind: str
    argument: str
    language: str
    text: str


def blocks(page, kind=None, argument=None):
    found = (Block(*fields) for fields in FENCE.findall((TOP / page).read_text()))
    return [block for block in found
            if kind in (None, block.kind) and argument in (None, block.argument)]


def script(page, where):
    return "".join(block.text for block in blocks(page, "run", where))


def pages_with(kind, argument=None, pages=TUTORIALS):
    return [page for page in pages if blocks(page, kind, argument)]


def write_files(page, top):
    for path in {block.argument for block in blocks(page, "file")}:
        (top / path).parent.mkdir(exist_ok=True)
        (top / path).write_text("\n".join(block.text for block in blocks(page, "file", path)))
