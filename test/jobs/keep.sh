#!/usr/bin/env bash
# omh protect --keep-memory keeps freed memory, bounds it, and leaves alone what it must.
# shellcheck source=test/protect/common.sh
. "${top_srcdir:?}/test/protect/common.sh"
"${compiler[@]}" -o heap "$top_srcdir/test/jobs/heap.c"
"${compiler[@]}" -fno-builtin -o other -x c - "$top_srcdir/test/jobs/other_malloc.c" \
	<<<'int main(void) { return 0; }'
keep=(timeout -s KILL 120 omh protect --keep-memory)

ends 0 omh protect ./heap usual
for scene in reuse holes mapping fork closed unshare pthread_exit; do
	ends 0 "${keep[@]}" ./heap "$scene"
done
ends 0 "${keep[@]}" sh -c './heap fork; exit $?'

# The user's tunables arrive whole, and win.
GLIBC_TUNABLES=glibc.malloc.arena_max=2 ends 0 "${keep[@]}" printenv GLIBC_TUNABLES
printed glibc.malloc.arena_max=2
GLIBC_TUNABLES=glibc.malloc.arena_max=2 ends 0 "${keep[@]}" ./heap fork
GLIBC_TUNABLES=glibc.malloc.arena_max=2:glibc.malloc.mmap_max=9 ends 0 "${keep[@]}" ./heap usual
grep -q 'your own mmap_max' err || fail "omh did not say whose setting wins"

ends 0 "${keep[@]}" ./other
grep -q "malloc is not glibc's" err || fail "omh did not name the allocator"

# Our thread must not run beside the cache of libfabric 2.6.
if [ -e "$libs/libopal_memhooks_libfabric_preload.so" ]; then
	echo 'FABRIC_1.0 { fi_version; }; FABRIC_1.1 { fi_fabric; };' >fabric.map
	for minor in 5 6; do
		"${compiler[@]}" -DMINOR=$minor -shared -fPIC -Wl,--version-script=fabric.map \
			-o libfabric.so "$top_srcdir/test/jobs/fabric.c"
		"${compiler[@]}" -DOPENS_FABRIC -o opener "$top_srcdir/test/jobs/heap.c" ./libfabric.so
		ends $((minor < 6)) "${keep[@]}" ./opener usual
	done
	grep -q 'keep-memory is off' err || fail "omh did not say that it stopped"
fi

pkg-config --exists ompi-c || skip "the rest needs Open MPI"
build_with system rank "$top_srcdir/test/jobs/heap.c" -DIN_RANK
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self

# The closing line advises a job that churns, until it takes the advice.
ends 0 mpi -np 1 omh protect ./rank churn
says 'malloc gave back [0-9]+ MiB .* about [0-9]+% .*--keep-memory'
# Also where Open MPI's own hooks, which its cache brings, stand between malloc and ours.
if "$top_srcdir/test/jobs/job" prepare steady; then
	ends 0 mpi -np 1 -x LD_PRELOAD="$PWD/meter.so" omh protect ./rank churn
	says 'malloc gave back'
fi
for quiet in './rank usual' '--keep-memory ./rank churn'; do
	read -ra command <<<"$quiet"
	ends 0 mpi -np 1 omh protect "${command[@]}"
	! grep -q keep-memory err || fail "the advice was given in vain"
done

# Under a site's module, only ranks change.
eval "$(omh env --keep-memory)"
ends 0 ./heap usual
ends 0 mpi -np 1 ./rank reuse
