#!/usr/bin/env bash
# One build against glibc 2.17, run on real old and new glibcs. The first two have malloc hooks.
# shellcheck source=test/components/build.sh
. "${top_srcdir:?}/test/components/build.sh"
here=$top_srcdir/test/components
versions=(2.17 2.28 2.34 2.39)

sysroot() {
	echo "$PEERS/glibc-$1/x86_64-conda-linux-gnu/sysroot"
}

[ "$(uname -m)" = x86_64 ] || skip "the other glibcs are for x86-64"
for version in "${versions[@]}"; do
	need_peer "glibc-$version"
done
root=$(sysroot 2.17)
old_cc="$CC --sysroot=$root -B$root/usr/lib64 -L$root/usr/lib64 -L$root/lib64"
make_without_patcher "$old_cc"

# Started by its own name, the loader of 2.17 mislinks a position-independent program.
program_cc="$old_cc -no-pie"
build "$program_cc" opal_memhooks admission -fno-builtin "$here/admission.c"
build "$program_cc" opal_memhooks blocks -fno-builtin "$here/blocks.c"
build "$program_cc" opal_memhooks hooks -fno-builtin -DOLD_HOOKS "$here/blocks.c"
build "$old_cc" opal_memhooks late.so -fno-builtin -DOLD_HOOKS -DLATE -shared -fPIC "$here/blocks.c"
build "$program_cc" opal_memhooks_compat classic "$top_srcdir/test/compat/classic.c"
routes=()
for file in "$top_srcdir"/contrib/routes/*.c \
	"$top_srcdir/opal_memhooks/base/arch/x86_64/syscall.S"; do
	[[ $file == */plugin.c ]] || routes+=("$file")
done
build "$program_cc" opal_memhooks suite -I"$top_srcdir"{,/opal_memhooks} "$here/suite.c" "${routes[@]}"
$old_cc -shared -fPIC -o "$scratch/routes_plugin.so" "$top_srcdir/contrib/routes/plugin.c"
export ROUTES_PLUGIN=$scratch/routes_plugin.so
$program_cc -o "$scratch/host" "$here/host.c" -pthread -Wl,--no-as-needed -ldl

cd "$scratch"
for version in "${versions[@]}"; do
	echo "glibc $version"
	lib=$(sysroot "$version")/lib64
	on=(timeout 600 "$lib/ld-linux-x86-64.so.2" --library-path "$lib")
	"${on[@]}" ./admission
	OMH_TRUST='' OMH_MEMORY=interpose,ptmalloc "${on[@]}" ./suite
	OMH_TRUST='' OMH_MEMORY=interpose,ptmalloc SUITE_LISTENS=1 "${on[@]}" ./suite
	"${on[@]}" ./classic >/dev/null
	if [ "${version#2.}" -lt 34 ]; then
		"${on[@]}" ./hooks
		"${on[@]}" ./host ./late.so
	else
		"${on[@]}" ./blocks
	fi
done
