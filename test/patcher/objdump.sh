#!/usr/bin/env bash
# The decoder agrees with objdump on every instruction of the real libraries.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
need objdump

for library in "$($CC -print-file-name=libc.so.6)" /lib64/ld-linux-x86-64.so.2 \
	"${PEERS:-/nonexistent}"/glibc-*/*/sysroot/lib64/{libc.so.6,ld-linux-x86-64.so.2}; do
	[ -f "$library" ] || continue
	echo "$library"
	objdump -d -w --insn-width=15 "$library" | "$top_builddir/test/patcher/decode"
done
