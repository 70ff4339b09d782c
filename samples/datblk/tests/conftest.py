# SPDX-License-Identifier: GPL-2.0-only
import pytest


@pytest.fixture
def loop(guest):
    """loop(mount arguments, losetup options) makes a device of a file on /tmp/back."""
    made = []

    def make(mount="-t tmpfs none", options=""):
        made.append(guest.run(f"""set -e; modprobe loop; mkdir -p back; mount {mount} back
            truncate -s 8M back/file; losetup --find --show {options} back/file""").stdout.strip())
        return made[0]

    yield make
    if made and not guest.machine.failure:
        guest.run("fsfreeze -u back; rmmod datblk datblk_server;"
                  f"losetup -d {made[0]} && umount -l back")
