# SPDX-License-Identifier: GPL-2.0-only
"""dat.ko alone, under a provider that has no adapter."""

import pytest


@pytest.mark.on("debug/rxe")
def test_registry_and_handle_table(kunit):
    assert kunit("dat_unit")
