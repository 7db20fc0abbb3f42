#!/usr/bin/env bash
# A short seeded run for each instruction set. FUZZ_FLAGS replaces its limits.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
need_x86_64
need clang setarch

[ -f "$(clang -print-file-name=libclang_rt.fuzzer-x86_64.a)" ] || skip "clang has no libFuzzer"
read -ra flags <<<"${FUZZ_FLAGS:--seed=1 -runs=40000}"
memory=$top_srcdir/components/memory
mkdir "$scratch/corpus"
printf '\xb9\x0b\0\0\0\x41\x83\xca\x40\x89\xc8\x0f\x05\x73\x01\xc3\xc3' >"$scratch/corpus/x86_64"
printf '\xe8\x1a\x80\xd2\x01\0\0\xd4\x48\0\0\x54\xc0\x03\x5f\xd6' >"$scratch/corpus/aarch64"
printf '1000-2000 rw-s 0000 00:01 7 /SYSV0\n3000-4000 r--p 2000 00:01 7 /anon_hugepage (deleted)\n' >"$scratch/corpus/maps"
for model in EASY HARMLESS; do
	clang -O1 -fPIC -shared -s -D$model "$here/foreign.c" -o "$scratch/corpus/$model" \
		-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16,-z,common-page-size=16,-soname,lib$model
done
for cpu in x86_64 aarch64; do
	clang -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
		-I"$top_srcdir" -I"$top_srcdir/opal_memhooks" "$here"/{fuzz,bare}.c \
		"$memory"/patcher/{{deadline,names,object,scan,state}.c,arch/"$cpu"/*.c} \
		"$top_srcdir"/opal_memhooks/base/{maps_text.c,arch/x86_64/syscall.S} \
		-o "$scratch/fuzz"
	setarch -R "$scratch/fuzz" -max_len=4096 -timeout=60 -detect_leaks=0 -artifact_prefix="$scratch/" \
		"${flags[@]}" "$scratch/corpus" 2>&1 | tail -n 30 | grep -v '^#.*\(NEW\|REDUCE\)'
done
