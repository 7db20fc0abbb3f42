#!/usr/bin/env bash
# Nothing fails to start because of the preload, and what cannot take it is counted.
# shellcheck source=test/site/common.sh
# shellcheck disable=SC2016 # the inner shells expand these
. "${top_srcdir:?}/test/site/common.sh"
need readelf
preload=$libs/libopal_memhooks_protect.so

echo "The preload needs nothing that glibc 2.17 lacks."
oldest=17
[ "$(uname -m)" != riscv64 ] || oldest=27
readelf -W --dyn-syms "$preload" | sed -n 's/.* UND \([^ ]*@GLIBC_[^ ]*\).*/\1/p' >symbols
[ -s symbols ] || fail "no symbols were found"
! awk -F '@GLIBC_2.' -v oldest=$oldest '$2 == "" || int($2) > oldest' symbols | grep . ||
	fail "those are too new"
! readelf -d "$preload" | grep NEEDED | grep -v 'libc\.so\|libdl\.so\|ld-linux\|ld64' ||
	fail "it needs that library"

sysroot=${PEERS:-/nonexistent}/glibc-2.17/x86_64-conda-linux-gnu/sysroot
if [ -d "$sysroot" ]; then
	echo "Under glibc 2.17's loader, a program runs and has its closing line."
	ends 0 omh protect "$sysroot/lib64/ld-linux-x86-64.so.2" --library-path "$sysroot/lib64" \
		"$sysroot/usr/bin/getconf" PAGESIZE
	printed "$(getconf PAGESIZE)"
	says_only "$idle"
else
	echo "SKIP: glibc-2.17 is missing: run contrib/fetch-peers and configure --with-peers"
fi

musl=/lib/ld-musl-x86_64.so.1
if [ -x $musl ]; then
	echo "A program of musl's runs too."
	echo 'int __libc_start_main(int (*)(void), int, char **); static int seven(void) { return 7; }
	__attribute__((force_align_arg_pointer)) void begin(long *stack) { __libc_start_main(seven, *stack, (char **)stack + 1); }
	__asm__(".globl _start; _start: mov %rsp, %rdi; call begin");' |
		"${compiler[@]}" -nostdlib -pie -fPIE -x c -o bare - -x none $musl -Wl,-dynamic-linker,$musl
	ends 7 loaded ./bare
	silent
	ends 7 omh protect -q ./bare
	says_only 'NOT protected: .*is not glibc'
else
	echo "SKIP: musl for x86-64 is not installed"
fi

echo 'const char *__asan_default_options(void) { return "detect_leaks=0"; }
int main(int argc, char **argv) { return argc > 1 ? ((char *)__builtin_malloc(1))[argc] : 0; }' >asan.c
if "${compiler[@]}" -fsanitize=address -o asan asan.c 2>/dev/null && ./asan; then
	echo "AddressSanitizer starts and works, with options of its own in the program and in a script."
	ends 0 loaded env ASAN_OPTIONS=verbosity=0 ./asan
	silent
	ends 0 omh protect env ASAN_OPTIONS=verbosity=0 ./asan
	says_only "$idle"
	ends 1 loaded env ASAN_OPTIONS=symbolize=0 ./asan overflow
	grep -q heap-buffer-overflow err || fail "it missed an overflow"
else
	echo "SKIP: AddressSanitizer does not run here"
fi

echo "A program that asks whether MPI is present is not misled."
echo '#include <dlfcn.h>
int main(void) { return dlsym(RTLD_DEFAULT, "MPI_Init") || dlsym(RTLD_DEFAULT, "PMPI_Init"); }' |
	"${compiler[@]}" -x c -o asks - -ldl
ends 0 loaded ./asks

# counted CAUSE COMMAND...: it runs, with status 7, unless protection is required.
counted() {
	ends 7 omh protect --quiet "${@:2}"
	says_only "NOT protected: .* runs without our library: $1.* \(.+\)"
	ends 125 omh protect --require "${@:2}"
	says_only "stops the job: .*$1"
}
echo "A program that takes no preload runs, and is counted."
counted 'it is started with LD_PRELOAD or the whole environment cleared' env -i /bin/sh -c 'exit 7'
counted 'it is started with LD_PRELOAD' bash -c 'unset LD_PRELOAD; exec sh -c "exit 7"'
if echo 'int main(void) { return 7; }' | "${compiler[@]}" -static -x c -o static - 2>/dev/null; then
	counted 'it is statically linked' ./static
	counted 'it is statically linked' sh -c 'exec ./static'
else
	echo "SKIP: there is no static libc"
fi
if [ -e /lib/ld-linux.so.2 ] && echo '.globl _start; _start: mov $1, %eax; mov $7, %ebx; int $0x80' |
	"${compiler[@]}" -m32 -nostdlib -pie -x assembler -o narrow - 2>/dev/null &&
	{ ./narrow || [ $? = 7 ]; }; then
	counted 'it is a 32-bit program' ./narrow
	ends 7 loaded ./narrow
else
	echo "SKIP: 32-bit programs do not run here"
fi

echo "So does one where our files have gone, as on the way into a container."
mkdir lib
cp -d "$libs"/libopal_memhooks.so* "$libs"/libopal_memhooks_{protect,bridge}.so lib
ends 7 env LD_LIBRARY_PATH="$scratch/lib:$libs" omh protect sh -c 'rm -r lib; exec sh -c "exit 7"'
says 'NOT protected: sh runs without our library: our files are missing'
