# SPDX-License-Identifier: GPL-2.0-only
# Completion of kdapltest's command lines for bash.

_kdapltest_words()
{
	local test=$1 previous=$2 operands=$3 common="-d --json --help"
	local peer="-D -n -R --timeout --source --tos --ack-timeout --retries --rnr-retries --cm"
	local memory="-M --rmr --srq"

	case $test:$previous in
	p:-c | p:--connection) echo RC UD ;;
	p:-A | p:--atomic_type) echo FETCH_AND_ADD CMP_AND_SWAP ;;
	p:--output) echo bandwidth message_rate latency ;;
	p:-d | p:--ib-dev) kdapltest -T I 2>/dev/null | sed -n 's/^\([^ ].*\).: .*/\1/p' ;;
	p:--cm) echo rdma ud ;;
	p:*)
		echo --{ib-dev,ib-port,port,source_ip,size,all,iters,duration,margin,qp,tx-depth} \
			--{rx-depth,post_list,cq-mod,inline_size,outs,bidirectional,events,connection} \
			--{tos,tclass,qp-timeout,retry_count,cm,atomic_type,timeout,noPeak,report_gbits} \
			--{output,report-histogram,json,validate,corrupt,expect,help,version} \
			--{CPU-freq,rdma_cm,com_rdma_cm,gid-index,ipv6,perform_warm_up}
		compgen -A hostname
		;;
	*:-T) echo S T P Q L F I A ;;
	*:-D) kdapltest -T I 2>/dev/null | sed -n 's/^\([^ ].*\): .*/\1/p' ;;
	*:-R) echo BE HT LL EC PM ;;
	*:-M) echo virtual physical platform ia ;;
	*:-s | *:--source) compgen -A hostname ;;
	*:--cm) echo rdma ud ;;
	P:-m) echo b p ;;
	F:-f) echo hwconn endpoint pz mem connmgt queryinfo ;;
	*:-[nitwpmv] | *:--timeout | *:--sweep | *:--corrupt) ;;
	*:--tos | *:--ack-timeout | *:--retries | *:--rnr-retries) ;;
	T:client | T:server) echo SR RR RW ;;
	S:*) echo "$common $peer $memory --corrupt" ;;
	T:*)
		echo client server
		[ "$operands" ] && echo -f ||
			echo "$common $peer $memory -s -i -t -w -V -P -r --corrupt"
		;;
	P:*) [ "$operands" ] || echo "RR RW $common $peer $memory -s -i -p -m --sweep" ;;
	Q:*) echo "$common $peer -s" ;;
	L:*) echo limit_{ia,pz,evd,ep,rsp,psp,lmr,rpost,size_lmr} "$common -D -M -m -w" ;;
	F:*) echo case{0..15} "$common -D -n -f" ;;
	I:*) echo "$common -D" ;;
	A:*) echo "$common -s -D --source --timeout" ;;
	c:*)
		echo -D -n --timeout --source --tos --cm --json --help
		compgen -A hostname
		;;
	*) echo check {send,write,read,atomic}_{lat,bw} -T -f --help --version ;;
	esac
}

_kdapltest()
{
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local i word test='' operands=''

	for ((i = 1; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		-T) test=${COMP_WORDS[i + 1]:0:1} ;;
		-T?*) test=${COMP_WORDS[i]:2:1} ;;
		SR | RR | RW) operands=yes ;;
		esac
	done

	if ((COMP_CWORD > 1)); then
		case ${COMP_WORDS[1]} in
		check) test=c ;;
		*_lat | *_bw) test=p ;;
		esac
	fi

	if [[ -z $test && $previous == -f ]]; then
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$current")
		return
	fi

	# Not compgen -W, which would expand what is in an adapter's or a host's name.
	COMPREPLY=()
	while read -r word; do
		[[ -z $word || $word != "$current"* ]] || COMPREPLY+=("$(printf %q "$word")")
	done < <(_kdapltest_words "$test" "$previous" "$operands" | tr ' ' '\n')
}

complete -F _kdapltest kdapltest
