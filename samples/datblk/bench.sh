#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Run the same fio jobs on datblk, nvme-rdma and RNBD, over the same RAM disk,
# and print the nanoseconds for each I/O. "make bench" runs this in a guest.
set -euo pipefail

[ $# = 3 ] || { echo "usage: MODULES=FOLDER $0 ADDRESS IA RUNS" >&2 && exit 2; }
address=$1 runs=$3
target=/sys/kernel/config/nvmet
subsystem=$target/subsystems/bench
# name:pattern:size:count, all at depth 16
jobs=(4k-random-read:randread:4k:1000 4k-random-write:randwrite:4k:1000
	128k-sequential-read:read:128k:96)
declare -A results

datblk_up() {
	[ -d /sys/module/dat_rpc ] || insmod "$MODULES/dat/rpc/dat_rpc.ko"
	insmod "$MODULES/samples/datblk/datblk_server.ko" device=/dev/ram0 address="$address"
	insmod "$MODULES/samples/datblk/datblk.ko" server="$address"
	disk=/dev/datblk0
}

datblk_down() {
	if dmesg | grep 'datblk: connection lost' >&2; then
		return 1
	fi
	rmmod datblk datblk_server
}

# nvme_up INLINE_BYTES. The guest has one CPU, so one queue is the most that it would use.
nvme_up() {
	mkdir "$subsystem" "$subsystem/namespaces/1" $target/ports/1
	echo 1 >"$subsystem/attr_allow_any_host"
	echo -n /dev/ram0 >"$subsystem/namespaces/1/device_path"
	echo 1 >"$subsystem/namespaces/1/enable"
	echo rdma >$target/ports/1/addr_trtype
	echo ipv4 >$target/ports/1/addr_adrfam
	echo "$address" >$target/ports/1/addr_traddr
	echo "$1" >$target/ports/1/param_inline_data_size
	echo 4420 >$target/ports/1/addr_trsvcid
	ln -s "$subsystem" $target/ports/1/subsystems/
	echo "transport=rdma,traddr=$address,trsvcid=4420,nqn=bench" >/dev/nvme-fabrics
	disk=/dev/nvme0n1
	for _ in {1..100}; do
		[ ! -b $disk ] || return 0
		sleep 0.1
	done
	echo "$disk did not appear" >&2
	return 1
}

nvme_down() {
	echo 1 >/sys/class/nvme/nvme0/delete_controller
	rm $target/ports/1/subsystems/bench
	rmdir $target/ports/1 "$subsystem/namespaces/1" "$subsystem"
}

# RTRS needs immediate data, which iWARP lacks.
rnbd_up() {
	modprobe -a rnbd-server rnbd-client
	echo "sessname=bench path=ip:$address device_path=/dev/ram0" >/sys/class/rnbd-client/ctl/map_device
	disk=/dev/rnbd0
}

# The modules stay, since the client warns if it unloads while its session is still closing.
rnbd_down() {
	echo normal >/sys/block/rnbd0/rnbd/unmap_device
}

# measure NAME: one fio process runs a warm-up and then every job, in turn.
measure() {
	local job name pattern size count sections=() report run

	for job in "${jobs[@]}"; do
		IFS=: read -r name pattern size count <<<"$job"
		for ((run = 0; run < runs; run++)); do
			sections+=(--name="$name" --rw="$pattern" --bs="$size" --number_ios="$count")
		done
	done
	report=$(fio --output-format=json --filename=$disk --direct=1 --ioengine=libaio \
		--iodepth=16 --thread --stonewall --clocksource=clock_gettime \
		--name=warm-up --rw=randrw --bs=4k --number_ios=200 "${sections[@]}")
	# fio's run time is in whole milliseconds, which is fine at 50 ms or more.
	while read -r name nanoseconds; do
		results[$1 $name]+=${results[$1 $name]:+,}$nanoseconds
	done < <(awk -F'[":, ]+' '
		$2 == "jobname" { name = $3 }
		$2 == "runtime" { time = $3 }
		$2 == "total_ios" && $3 > 0 { printf "%s %d\n", name, time * 1e6 / $3 }' <<<"$report")
}

modprobe brd rd_nr=1 rd_size=16384
modprobe -a nvme-rdma nvmet-rdma
[ -d $target ] || mount -t configfs none /sys/kernel/config
# Unwritten, a RAM disk has no pages to copy from.
dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct status=none

datblk_up
measure datblk
datblk_down
for size in 4096 16384; do
	nvme_up $size
	measure nvme-$size
	nvme_down
done
if [[ $2 = rxe* ]]; then
	rnbd_up
	measure rnbd
	rnbd_down
fi
rmmod nvme-rdma nvmet-rdma brd

for job in "${jobs[@]%%:*}"; do
	small=${results[nvme-4096 $job]} large=${results[nvme-16384 $job]} lead=
	((${small//,/+} < ${large//,/+})) && best=$small || best=$large
	[[ $job != 4k-* ]] || lead=:1.15
	echo "rival $job$lead datblk=${results[datblk $job]} nvme-rdma=$best"
	[ -z "${results[rnbd $job]:-}" ] ||
		echo "rival $job/rnbd datblk=${results[datblk $job]} rnbd=${results[rnbd $job]}"
done
