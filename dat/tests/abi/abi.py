# SPDX-License-Identifier: GPL-2.0-only
"""Describe what consumers and providers are built against, one fact a line.

The names come from the headers, the numbers from the compiler (Linux 6.12 on
x86-64), and the symbols from the built module. What <dat/private.h> declares,
and what follows "private:" in a structure, is left out. To accept a change, run
"python3 dat/tests/abi/abi.py >dat/tests/abi/abi.txt".
"""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator

TOP = Path(__file__).resolve().parents[3]
KERNEL = "6.12"
NOT_NUMBERS = {"DAT_UPCALL_NULL"}
PRIVATE = TOP / "include/dat/private.h"


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


def public_headers() -> str:
    files = sorted(set((TOP / "include/dat").glob("*.h")) - {PRIVATE})
    text = "".join(file.read_text() for file in files)
    text = re.sub(r"/\* private: \*/.*?^(?=\};)", "...\n", text, flags=re.M | re.S)
    return re.sub(r"/\*.*?\*/|\\\n", " ", text, flags=re.S)


def expressions(headers: str) -> Iterator[tuple[str, list[str]]]:
    """A label, and the C expressions whose values go with it."""
    constants = re.findall(r"^(?:#define |\t(?=\w+\s*=))(DAT_\w+)[ \t]+\S", headers, re.M)
    for name in sorted(set(constants) - NOT_NUMBERS):
        yield f"constant {name}", [name]
    for kind, body in re.findall(r"^((?:struct|union) \w+) \{(.*?)^\};", headers, re.M | re.S):
        if "..." not in body:
            yield f"size {kind}", [f"sizeof({kind})"]
        for pointer, plain in re.findall(r"\(\*(\w+)\)\(|(\w+)(?:\[\w+\])*;", body):
            field = pointer or plain
            yield f"field {kind}.{field}", [f"offsetof({kind}, {field})",
                                            f"sizeof_field({kind}, {field})"]


def numbers(headers: str) -> Iterator[str]:
    wanted = list(expressions(headers))
    lines = [f'asm volatile("\\n#pin %0" : : "i"((long)({expression})));'
             for _, group in wanted for expression in group]
    kernel = Path(output_of(TOP / "scripts/kernel", KERNEL)) / "build"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "Kbuild").write_text(f"ccflags-y := -g0 -I{TOP}/include\nobj-m := pins.o\n")
        (folder / "pins.c").write_text("\n".join([
            "#include <dat/provider.h>", "#include <dat/kdat.h>", "#include <dat/rpc.h>",
            "void pins(void);", "void pins(void) {", *lines, "}", ""]))
        output_of("make", "-s", "-C", kernel, f"M={folder}", "pins.s")
        values = iter(re.findall(r"^#pin \$(-?\d+)", (folder / "pins.s").read_text(), re.M))
    for label, group in wanted:
        form = hex if label.startswith("constant") else str
        yield " ".join([label, *(form(int(next(values))) for _ in group)])


def declarations(headers: str) -> Iterator[str]:
    """Prototypes, typedefs and methods, without the names of parameters."""
    pattern = r"^(?:static inline )?(typedef [^;]*|\w[\w *]*\b_*dat_\w+\([^;{]*\))\s*[;{]"
    methods = re.findall(r"^\t(\w+ \(\*\w+\)\([^;]*);", headers, re.M)
    for declaration in re.findall(pattern, headers, re.M) + methods:
        text = " ".join(declaration.split())
        yield "declare " + re.sub(r" ?(?<=[ *])\w+(?=(?:\[\])?(?:,|\)$))", "", text)


def macros(headers: str) -> Iterator[str]:
    """Those with arguments, which have no one value."""
    for definition in re.findall(r"^#define (DAT_\w+\(.*)", headers, re.M):
        yield "macro " + " ".join(definition.split())


def parameters() -> Iterator[str]:
    pattern = r"^module_param(?:_named\((\w+), \w+|\((\w+)), (\w+), (\w+)\);"
    for module in "dat", "ib_dat_provider":
        text = "".join(file.read_text() for file in (TOP / module).glob("**/*.c")
                       if "tests" not in file.relative_to(TOP).parts)
        for named, plain, kind, mode in sorted(re.findall(pattern, text, re.M)):
            yield f"parameter {module}.{named or plain} {kind} {mode}"


def exports() -> Iterator[str]:
    private = re.findall(r"\b__dat_\w+", PRIVATE.read_text())
    build = Path(output_of(TOP / "scripts/build", KERNEL, "dat"))
    for line in (build / "Module.symvers").read_text().splitlines():
        _, symbol, module, kind = line.split("\t")[:4]
        if Path(module).name in ("dat", "dat_rpc") and symbol not in private:
            yield f"export {symbol} {kind}"


def describe() -> list[str]:
    headers = public_headers()
    return [*sorted(exports()), *parameters(), *declarations(headers), *macros(headers),
            *numbers(headers)]


if __name__ == "__main__":
    print("\n".join(describe()))
