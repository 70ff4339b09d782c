#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# kdapltest at both ends against stock dapltest at both ends, in a guest. The
# cost of a work request comes from the rate that the client itself reports.
set -euo pipefail
shopt -s inherit_errexit

address=$1 ia=$2 runs=$3

# cost PROGRAM IA: nanoseconds for one work request, with a fresh server.
cost() {
	local log=/tmp/bench-server.log server report

	: >$log
	"$1" -T S -D "$2" >$log 2>&1 &
	server=$!
	until grep -q 'Service Point Ready' $log; do
		kill -0 $server
		sleep 0.01
	done
	report=$("$1" -T T -s "$address" -D "$2" -i 5000 client SR 64 server SR 64) || true
	kill $server
	wait $server || true
	awk '/^Total WQE/ && $4 > 0 { printf "%.0f", 1e9 / $4; found = 1 } END { exit !found }' \
		<<<"$report" || { echo "$1 gave no rate: $report" >&2 && return 1; }
}

modprobe rdma_ucm
ours='' theirs=''
for ((run = 0; run < runs; run++)); do
	ours+=,$(cost kdapltest "$ia")
	theirs+=,$(cost dapltest cma0)
done
echo "rival send-64 kdapltest=${ours#,} dapltest=${theirs#,}"
