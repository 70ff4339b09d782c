#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# kdapltest's subcommands against stock perftest, with the same command lines,
# in a guest. The cost of a message comes from the table that each client prints.
set -euo pipefail
shopt -s inherit_errexit

address=$1 runs=$3

# cost PREFIX TEST OPTIONS...: nanoseconds for one message, with a fresh server.
cost() {
	local command server report

	read -ra command <<<"$1$2 ${*:3} -F -R -p 18515 -d $DEVICE"
	timeout 60 "${command[@]}" >/dev/null 2>&1 &
	server=$!
	until rdma resource show cm_id | grep -q 'LISTEN.*:18515'; do
		kill -0 $server
		sleep 0.05
	done
	report=$(timeout 60 "${command[@]}" "$address" 2>&1) || true
	wait $server || true
	# The fifth column is the typical latency in microseconds, or millions of messages a second.
	awk -v test="$2" '/^ *[0-9]+[ \t]+[0-9]+[ \t]/ && $5 > 0 {
		printf "%.0f", test ~ /_lat/ ? 1000 * $5 : 1000 / $5; found = 1
	} END { exit !found }' <<<"$report" || { echo "$1$2 gave no figure: $report" >&2 && return 1; }
}

modprobe rdma_ucm
# Both poll, as they do by default. With -e, ib_send_lat can hang on rxe.
for row in 'send_lat 64 300' 'send_lat 65536 100' 'write_bw 64 5000' 'write_bw 65536 300'; do
	read -r test size count <<<"$row"
	ours='' theirs=''
	for ((run = 0; run < runs; run++)); do
		ours+=,$(cost 'kdapltest ' "$test" -s "$size" -n "$count")
		theirs+=,$(cost ib_ "$test" -s "$size" -n "$count")
	done
	echo "rival $test-$size kdapltest=${ours#,} perftest=${theirs#,}"
done
