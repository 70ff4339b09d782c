# SPDX-License-Identifier: GPL-2.0-only
"""abi.txt pins <uapi/kdapltest.h>. A line may be added to it, but never changed."""

import re
import subprocess

import pytest
from kdapltest_kit import HERE, TOP

HEADER = re.sub(r"/\*.*?\*/", "", (TOP / "include/uapi/kdapltest.h").read_text(), flags=re.S)
PINS = dict(line.split(" = ") for line in (HERE / "abi.txt").read_text().splitlines())


def declared():
    yield from re.findall(r"^(?:#define |\t)(KDAPLTEST_\w+)", HEADER, re.M)
    for name, body in re.findall(r"^struct (\w+) {(.*?)^};", HEADER, re.M | re.S):
        yield f"SIZE({name})"
        for field in re.findall(r"(\w+)(?:\[\w+\])?;", body):
            yield f"FIELD({name}, {field})"


def test_everything_in_the_header_is_pinned():
    assert set(declared()) == set(PINS)


@pytest.mark.parametrize("compiler", ["gcc", "i686-linux-gnu-gcc"])
def test_constants_and_layouts_are_as_pinned(compiler):
    source = ["#include <uapi/kdapltest.h>", "#define SIZE(s) sizeof(struct s)",
              "#define AT(offset, size) ((offset) * 65536 + (size))",
              "#define FIELD(s, f) AT(__builtin_offsetof(struct s, f), sizeof(((struct s *)0)->f))"]
    source += [f'_Static_assert({name} == {value}, "{name}");' for name, value in PINS.items()]
    subprocess.run([compiler, "-fsyntax-only", "-Wpadded", "-Werror", f"-I{TOP}/include", "-xc",
                    "-"], input="\n".join(source), text=True, check=True)
