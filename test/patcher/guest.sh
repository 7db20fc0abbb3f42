#!/usr/bin/env bash
# The patcher alone, then among models of other libraries, and where the system refuses it.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"

story 0 init calls free trim threads listen calls free trim threads finalize init calls
rogue_stories "$modules/rogue.so"
story 1 init hold load="$modules/rogue.so" call=leave_writable dropped keeps-nothing sleep=3 \
	keeps-nothing keeps-nothing call=close_again calls

echo "An allocator with system calls of its own is patched, or else blind."
LD_PRELOAD=$modules/allocator.so story 0 init free purge
LD_PRELOAD=$modules/opaque.so story 1 init blind=opaque.so
story 0 init load="$modules/allocator.so" unmap-by=unmap
story 1 init listen hold load="$modules/opaque.so" dropped blind=opaque.so

echo "A second libc."
story 0 init load-apart=libc.so.6 unmap-by=munmap calls
if printf '%s\n' 'glibc 2.35' "$(getconf GNU_LIBC_VERSION)" | sort -CV; then
	story 0 load-apart=libc.so.6 init unmap-by=munmap calls
fi

echo "A second copy of the library."
cp "$top_builddir/.libs/libopal_memhooks.so" "$scratch/copy.so"
story 1 init load="$scratch/copy.so" blind=copy.so
export OMH_TRUST=copy,libopal_memhooks
story 1 init load="$scratch/copy.so" copy-declines calls free trim
story 1 load="$scratch/copy.so" call=omh_init init 'declines=another copy'
unset OMH_TRUST

echo "Denied mechanisms."
story 1 deny=exec init declines=denies
story 1 deny=write-exec init declines=denies
story 1 init listen deny=write-exec load="$modules/allocator.so" blind=denies
