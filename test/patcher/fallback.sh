#!/usr/bin/env bash
# With musl, and in static programs, the patcher declines and nothing is cached.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
need_x86_64
need gcc musl-gcc

# No hook runs here, and this builds faster.
compile_flags+=(-O0)

# musl-gcc hides the kernel's headers.
compile x86_64 musl-gcc -idirafter /usr/include -idirafter "/usr/include/$(gcc -dumpmachine)"
steps=("$scratch/steps")
for flag in -pthread -static; do
	musl-gcc "$flag" "$scratch"/{steps.o,library/*.o} -o "$scratch/steps"
	story 1 init 'declines=needs glibc' threads
done

compile x86_64 gcc
for flag in -static -static-pie; do
	# The linker warns of the test's own dlopen.
	gcc "$flag" "$scratch"/{steps.o,library/*.o} -pthread -ldl -o "$scratch/steps" 2>"$scratch/log" ||
		fail "$(cat "$scratch/log")"
	story 1 init 'declines=needs glibc' threads
done
