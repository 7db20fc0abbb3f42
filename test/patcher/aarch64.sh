#!/usr/bin/env bash
# Cross-compiled, and run in QEMU's user-mode emulator.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
need_x86_64
need aarch64-linux-gnu-gcc qemu-aarch64

cross=aarch64-linux-gnu-gcc
QEMU_LD_PREFIX=$(realpath "$(dirname "$($cross -print-file-name=libc.so.6)")/..")
export QEMU_LD_PREFIX
compile aarch64 $cross
compile_tests $cross
link_tests $cross
steps=(qemu-aarch64 "$scratch/steps")
story 0 init calls free trim threads listen calls load-apart=libc.so.6 unmap-by=munmap
survey_stories $cross
story 0 init load="$scratch/EASY.so" unwinds=unmap
echo "With branch protection the loader maps an object's code twice."
cc=("$cross")
patched "$(model EASY -nostartfiles -mbranch-protection=standard)"
rogue_stories "$scratch/rogue.so"

$cross -shared "$here/arch/aarch64/registers.S" -o "$scratch/registers.so"
$cross -D_GNU_SOURCE -fexceptions -I"$top_srcdir/opal_memhooks" "$here/stubs.c" \
	"$scratch"/{registers,library}.so -pthread -o "$scratch/stubs"
qemu-aarch64 "$scratch/stubs"
for _ in {1..10}; do
	qemu-aarch64 "$scratch/starts" child
done
ROUTES_PLUGIN=$scratch/plugin.so timeout 600 qemu-aarch64 "$scratch/routes" | grep -v '^ok'
