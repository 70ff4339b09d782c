# SPDX-License-Identifier: GPL-2.0-only
"""The QEMU test bed. Documentation/testing.md describes its use."""

from .guest import PERSONALITIES, Guest, boot, boot_pair
from .host import CACHE, TOP, BedError, build, kernel_dir, release
from .machine import GuestError, Job, Options

__all__ = ["CACHE", "PERSONALITIES", "TOP", "BedError", "Guest", "GuestError", "Job", "Options",
           "boot", "boot_pair", "build", "kernel_dir", "release"]
