# SPDX-License-Identifier: GPL-2.0-only
"""What a large, busy machine needs of the provider."""

import re

import pytest

TRACING = "t=/sys/kernel/tracing; mountpoint -q $t || mount -t tracefs none $t; cd $t"


@pytest.mark.on("debug/strict", slow=["debug/ib@mlx5"])
def test_threads_cpus_and_mappings_stay_out_of_each_others_way(guest, kunit, request):
    guest.run("rmmod dat_kit", check=False)
    guest.load("dat_kit", ia=guest.ia, slow=request.config.getoption("slow"))
    kunit("dat_scale")


@pytest.mark.on("6.12/strict")
def test_rings_are_allocated_on_the_adapters_node(guest, kunit):
    """A guest has one node, so this looks at which was asked for: 0, or -1 for any."""
    guest.run("rmmod dat_kit", check=False)
    guest.load("dat_kit", ia=guest.ia)
    guest.run(f"{TRACING}; echo >trace; echo 1 >tracing_on; echo kmem:kmem_cache_alloc >set_event")
    kunit("dat_scale", only="dat_cpus.the_evds*")
    trace = guest.run(f"{TRACING}; echo >set_event; grep ibd_ring_alloc trace").stdout
    assert set(re.findall(r"node=(\S+)", trace)) == {"0"}
