# SPDX-License-Identifier: GPL-2.0-only
"""Peers that speak another protocol, and other users of the same adapter."""

import pytest

from racing import PORT, WRONG_SERVER, fail_to_connect, run, serve

# iWARP runs over TCP, so any TCP program can be the client.
# It lingers, since siw drops its listener if a socket closes before it is accepted.
WRONG_CLIENT = """/usr/bin/perl -MIO::Socket::INET -e '
    for ("", "GET / HTTP/1.0\\r\\n\\r\\n" x 9, "MPA ID Req Frame" . "\\xff" x 600) {
        $c = IO::Socket::INET->new("$ENV{PEER}:%d") or die $!; print $c $_; sleep 1 }'"""

# The kernel's NFS server, with its caches filled by hand in place of mountd.
NFS_SERVER = """set -e
modprobe -a nfsd rpcrdma nfsv4
mkdir -p /tmp/export /tmp/mount
mount -t tmpfs tmpfs /tmp/export
mount -t nfsd nfsd /proc/fs/nfsd
echo '-3 +4' >/proc/fs/nfsd/versions
echo 10 >/proc/fs/nfsd/nfsv4gracetime
echo 'rdma 20049' >/proc/fs/nfsd/portlist
echo 2 >/proc/fs/nfsd/threads
cd /proc/net/rpc
echo "nfsd $ADDR 2147483647 test" >auth.unix.ip/channel
echo 'test /tmp/export 2147483647 9218 65534 65534 0' >nfsd.export/channel
echo 'test 1 \\x00000000 2147483647 /tmp/export' >nfsd.fh/channel
/bed/busybox mount -i -t nfs4 -o "vers=4.2,proto=rdma,port=20049,addr=$ADDR" "$ADDR:/" /tmp/mount
"""
NFS_TRAFFIC = """set -e
head -c 262144 /dev/urandom >/tmp/data
until [ -e /tmp/stop ]; do
    dd if=/tmp/data of=/tmp/mount/data bs=64k oflag=direct status=none
    dd if=/tmp/mount/data bs=64k iflag=direct status=none | cmp - /tmp/data
    echo copied
done
"""


# The nonsense claims no private data: siw itself oopses on a reply that claims too much.
@pytest.mark.on("6.12/siw", slow=["debug/siw"])
@pytest.mark.parametrize("answer, event", [
    pytest.param("", "TIMED_OUT", id="silent", marks=pytest.mark.slow),
    pytest.param("sysread $c, $_, 99; close $c", "NON_PEER_REJECTED", id="hangs-up"),
    pytest.param('sysread $c, $_, 99; print $c "HTTP/1.0 400 Bad\\0\\0\\0\\0"',
                 "NON_PEER_REJECTED", id="talks-nonsense", marks=pytest.mark.slow)])
def test_a_server_that_is_not_rdma_gives_an_error(guest, answer, event):
    server = guest.start(WRONG_SERVER % (PORT + 1, answer))
    server.wait_for("listening")
    fail_to_connect(guest, event, port=PORT + 1, count=10,
                    timeout_ms=500 if event == "TIMED_OUT" else 60000)


@pytest.mark.on(slow=["6.12/siw"])
def test_clients_that_are_not_rdma_leave_a_listener_working(pair):
    client, server = pair
    serve(server)
    client.run(WRONG_CLIENT % PORT)
    run(client, "traffic", peer=server.addr, port=PORT, count=1)


@pytest.mark.on(slow=["6.12/rxe", "6.12/siw"], fresh=True)
def test_an_nfs_mount_shares_the_adapter(guest):
    guest.run(NFS_SERVER)
    nfs = guest.start(NFS_TRAFFIC)
    nfs.wait_for("copied")
    before = nfs.output.count("copied")
    run(guest, "cycles", count=200)
    guest.run("touch /tmp/stop")
    assert nfs.wait().output.count("copied") > before
    guest.run("grep proto=rdma /proc/mounts && umount /tmp/mount && echo 0 >/proc/fs/nfsd/threads")
