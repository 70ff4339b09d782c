# SPDX-License-Identifier: GPL-2.0-only
"""The benchmark. Documentation/performance.md describes its method and its use."""
