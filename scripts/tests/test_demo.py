# SPDX-License-Identifier: GPL-2.0-only
"""The first command that a newcomer runs."""

import re
import shutil
import subprocess

from testbed import TOP


def test_demo_shows_a_validated_test_and_a_performance_test():
    output = subprocess.check_output(["make", "-C", TOP, "demo"], text=True)
    assert re.search(r"^Validation +: passed$", output, re.M)
    assert float(re.search(r"Bandwidth +: ([\d.]+) MB/sec", output)[1]) > 0
    assert "Both tests passed" in output


def test_system_without_apt_is_told_what_to_install(tmp_path):
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    done = subprocess.run([TOP / "scripts/setup", "demo"], env={"PATH": tmp_path, "HOME": tmp_path},
                          capture_output=True, text=True)
    assert done.returncode == 1
    assert "Debian 12" in done.stderr and "qemu-system-x86" in done.stderr
