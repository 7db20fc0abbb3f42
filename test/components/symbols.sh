#!/usr/bin/env bash
# interpose and ptmalloc in this build: linked, preloaded, and beside what could upset them.
# shellcheck source=test/components/build.sh
. "${top_srcdir:?}/test/components/build.sh"
here=$top_srcdir/test/components
libs=$top_builddir/.libs
ours="$libs/libopal_memhooks_ptmalloc.so $libs/libopal_memhooks_interpose.so"
export OMH_MEMORY=interpose,ptmalloc

"$top_builddir/test/components/admission"
"$top_builddir/test/components/blocks"
OMH_MEMORY='' "$top_builddir/test/components/blocks"

cd "$scratch"
$CC -I"$top_srcdir/opal_memhooks" -o report "$here/report.c" -L"$libs" -lopal_memhooks \
	-Wl,-rpath,"$libs"
says 'caching off' ./report
says 'caching on' env LD_PRELOAD="$ours" ./report

echo "They survey no code, so the process is blind."
says 'OMH_TRUST=unsurveyed' env LD_PRELOAD="$ours" OMH_TRUST= OMH_MEMORY=^patcher,uffd ./report

echo "Loaded behind libc, they decline."
says 'interpose off: .* not ours' env LD_PRELOAD="libc.so.6 $ours" ./report

echo "dlopen still searches its caller's run path."
mkdir private
echo 'int main(void) { return 0; }' | $CC -shared -fPIC -x c -o private/plugin.so -
$CC -o host "$here/host.c" -Wl,--enable-new-dtags,-rpath,"$scratch/private" -ldl
LD_PRELOAD=$ours timeout 60 ./host plugin.so

echo "omh_init does not deadlock with a constructor that calls it in another thread."
$CC -I"$top_srcdir/opal_memhooks" -DPLUGIN -shared -fPIC -o racer.so "$here/init_race.c"
$CC -I"$top_srcdir/opal_memhooks" -pthread -rdynamic -o racer "$here/init_race.c" -L"$libs" \
	-lopal_memhooks -Wl,-rpath,"$libs" -ldl
LD_PRELOAD=$ours timeout 60 ./racer

echo "dlsym may allocate and map."
if nm -D "$($CC -print-file-name=libc.so.6)" | grep 'dlsym@*GLIBC_2.34' >/dev/null; then
	$CC -D_GNU_SOURCE -fno-builtin -shared -fPIC -o greedy.so "$here/greedy_dlsym.c"
	says 'dlsym allocated' env LD_PRELOAD="$ours ./greedy.so" ./report
else
	echo "SKIP: before glibc 2.34 the real dlsym allocates, in every case above"
fi

for allocator in libjemalloc.so.2 libtcmalloc_minimal.so.4 libmimalloc.so.2; do
	if [ ! -f "$($CC -print-file-name=$allocator)" ]; then
		echo "SKIP: $allocator is not installed"
		continue
	fi
	echo "With $allocator on either side, nothing is cached."
	says 'caching off' env LD_PRELOAD="$ours $allocator" ./report
	says 'caching off' env LD_PRELOAD="$allocator $ours" ./report
done
