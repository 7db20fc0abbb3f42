# shellcheck shell=bash
# The rows of the differential suite. Each runs a runtime's own test behind its arguments, which are
# env or omh protect, and prints the results without the times.
# shellcheck source=test/protect/stacks.sh
. "${top_srcdir:?}/test/protect/stacks.sh"

# shellcheck disable=SC2034 # for whoever sources this
rows=(perftest pyverbs {ucx_info,ucx_perftest,fi_pingpong}-{system,peer}
	netpipe-openmpi_{ucx,libfabric} "${stacks[@]/#/mpi4py-}")

# listens PORT
listens() {
	grep -Eqs ":$(printf %04X "$1") [0:]+ 0A " /proc/net/tcp{,6}
}

# pair PORT COMMAND...: a server, and a client of it. Prints the client's output.
pair() {
	timeout "$MPI_TIMEOUT" "${@:2}" >&2 &
	local server=$! status=0
	until listens "$1" || ! kill -0 "$server"; do sleep 0.2; done
	timeout "$MPI_TIMEOUT" "${@:2}" 127.0.0.1 || status=$?
	[ "$status" = 0 ] || kill "$server"
	wait "$server" && return "$status"
}

# ucx_tool system|peer NAME
ucx_tool() {
	if [ "$1" = peer ]; then echo "$PEERS/ucx/bin/$2"; else echo "$2"; fi
}

needs_perftest() { need ib_send_bw; }
row_perftest() {
	local port=18515 test
	for test in ib_send_bw ib_write_bw ib_read_bw; do
		pair $((++port)) "${@:2}" "$test" -p "$port" -F -x 1 -s 65536 -n 20 -t 4 |
			awk -v test="$test" '$1 == 65536 { print test, $1, $2 }' || return
	done
}

# rdma-core's own tests of regions and domains, which Debian ships compressed.
needs_pyverbs() { [ -d /usr/share/doc/rdma-core/tests ] || skip "python3-pyverbs is not installed"; }
row_pyverbs() {
	if [ ! -d tests ]; then
		mkdir tests
		cp /usr/share/doc/rdma-core/tests/{__init__,args_parser,run_tests,utils,test_mr,test_pd}.py* \
			/usr/share/doc/rdma-core/tests/{,efa_,mlx5_}base.py* tests
		gunzip tests/*.gz
	fi
	# Some fail on Soft-RoCE, which is a result like any other.
	{ PYTHONPATH=. timeout "$MPI_TIMEOUT" "${@:2}" /usr/bin/python3 tests/run_tests.py -v \
		-k .MRTest -k .PDTest 2>&1 || :; } | tee -a /dev/stderr |
		grep -E '^test_| \.\.\. |^(OK|FAILED)'
}

needs_ucx_info() { if [ "$1" = peer ]; then need_peer ucx; else need ucx_info; fi; }
row_ucx_info() {
	env "${over_ucx[@]}" timeout "$MPI_TIMEOUT" "${@:2}" "$(ucx_tool "$1" ucx_info)" -e -u tr -P inter |
		grep -E '^#.*(lane|\.\.|rndv)'
}

needs_ucx_perftest() { needs_ucx_info "$1"; }
# One process sends to itself through the device: between two, stock UCX 1.22 often hangs here.
row_ucx_perftest() {
	local test
	for test in tag_bw ucp_put_bw ucp_get; do
		env "${over_ucx[@]}" UCX_TLS=rc_verbs,ud_verbs timeout "$MPI_TIMEOUT" "${@:2}" \
			"$(ucx_tool "$1" ucx_perftest)" -l -t "$test" -s 65536 -n 20 -w 2 -f -v |
			awk -v test="$test" '$1 + 0 { print test, $1 + 0 }' || return
	done
}

needs_fi_pingpong() {
	need fi_pingpong
	[ "$1" != peer ] || need_peer mpich
}
row_fi_pingpong() {
	local libraries=$LD_LIBRARY_PATH
	[ "$1" != peer ] || libraries=$PEERS/mpich/lib:$libraries
	pair 47592 env "${over_libfabric[@]}" LD_LIBRARY_PATH="$libraries" "${@:2}" \
		fi_pingpong -p 'verbs;ofi_rxm' -e rdm -m tagged -c -I 10 -S 262144 |
		awk '{ print $1, $2, $3, $4 }'
}

needs_netpipe() { need NPopenmpi; }
row_netpipe() {
	"$1" "${@:2}" NPopenmpi -i -n 3 -l 256 -u 524288 -o /dev/null 2>&1 | tee -a /dev/stderr |
		grep -E 'bytes .* times'
}

needs_mpi4py() {
	if [[ $1 == mpich_* ]]; then need_peer mpich; else need mpirun; fi
	[[ $1 == mpich_* ]] || [ -d /usr/lib/python3/dist-packages/mpi4py ] ||
		skip "python3-mpi4py is not installed"
}
row_mpi4py() {
	local python=/usr/bin/python3
	[[ $1 != mpich_* ]] || python=$PEERS/mpich/bin/python3
	"$1" OPENBLAS_NUM_THREADS=1 "${@:2}" "$python" -m mpi4py -rc thread_level=funneled \
		"$top_srcdir/test/differential/exchange.py"
}
