#!/usr/bin/env bash
# The allocators of the sanitizers and of Valgrind bypass libc.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
need gcc clang valgrind setarch

export LSAN_OPTIONS=detect_leaks=0 ASAN_OPTIONS=quarantine_size_mb=0:detect_leaks=0 LD_LIBRARY_PATH=$top_builddir/.libs
tale=(init calls free purge threads listen calls free threads realloc clear)
# Older runtimes cannot start under the address randomisation of newer kernels.
steps=(setarch -R "$scratch/steps")
link=(-std=c11 -w -D_GNU_SOURCE -I"$top_srcdir" -I"$top_srcdir/opal_memhooks" "$here/steps.c"
	-L"$LD_LIBRARY_PATH" -lopal_memhooks -pthread -ldl -o "$scratch/steps")

# gcc's runtime is a library, and clang's is part of the program.
for compiler in gcc clang; do
	for sanitizer in address leak thread; do
		echo "$compiler, $sanitizer"
		"$compiler" -fsanitize="$sanitizer" "${link[@]}"
		story 0 "${tale[@]}"
	done
done

echo "The library itself under ThreadSanitizer"
compile "$(uname -m)" gcc -w -fsanitize=thread
gcc -fsanitize=thread "$scratch"/{steps.o,library/*.o} -pthread -ldl -o "$scratch/steps"
story 0 "${tale[@]}"

gcc "${link[@]}"
steps=(valgrind -q --error-exitcode=1 "$scratch/steps")
story 1 init declines=Valgrind
