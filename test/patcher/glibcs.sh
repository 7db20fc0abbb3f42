#!/usr/bin/env bash
# Built once against the oldest glibc, as for a binary package, and run on each.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
need_x86_64
need gcc

versions=(2.17 2.28 2.34 2.39)
for version in "${versions[@]}"; do
	need_peer "glibc-$version"
done

root_of() {
	echo "$PEERS/glibc-$1/x86_64-conda-linux-gnu/sysroot"
}

root=$(root_of 2.17)
cc=(gcc -nostdinc -isystem "$(gcc -print-file-name=include)" -isystem "$root/usr/include")
compile x86_64 "${cc[@]}"
compile_tests "${cc[@]}"
for version in "${versions[@]}"; do
	echo "glibc $version"
	root=$(root_of "$version")
	link_tests gcc --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64" \
		-Wl,--dynamic-linker="$root/lib64/ld-linux-x86-64.so.2" \
		-Wl,--disable-new-dtags,-rpath,"$root/lib64"
	steps=("$scratch/steps")
	story 0 init calls free trim threads load-apart="$root/lib64/libc.so.6" unmap-by=munmap
	story 1 deny=membarrier init calls
	survey_stories gcc -nostdlib
	rogue_stories "$scratch/rogue.so"
	"$scratch/starts" 10
	ROUTES_PLUGIN=$scratch/plugin.so timeout 600 "$scratch/routes" | grep -v '^ok'
done
