#!/usr/bin/env bash
# The unit tests under ThreadSanitizer, and under AddressSanitizer and UndefinedBehaviorSanitizer;
# then a seeded fuzzing of the settings, for FUZZ_RUNS inputs.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
shopt -s extglob
need clang pkg-config setarch
read -ra check <<<"$(pkg-config --cflags --libs check)"
cd "$scratch"

sources=("$top_srcdir"/test/unit/{fake,mock}.c)
for source in ${CORE_SOURCES:?}; do
	[[ $source == *.h ]] || sources+=("$top_srcdir/$source")
done

# These runtimes fail to start where the kernel randomises more address bits than they expect.
run=(setarch -R)
"${run[@]}" true 2>/dev/null || run=(env)

sanitize() {
	local flags=("-fsanitize=$1" -fno-sanitize-recover=all -g -O1 -D_GNU_SOURCE
		-I"$top_srcdir/opal_memhooks") test source object
	echo 'int main(void) { return 0; }' >empty.c
	if ! clang "${flags[@]}" empty.c || ! "${run[@]}" ./a.out; then
		skip "clang -fsanitize=$1 does not work here"
	fi
	for source in "${sources[@]}"; do
		object=${source#"$top_srcdir"/}
		clang "${flags[@]}" -c "$source" -o "${object//\//-}.o"
	done
	for test in "${@:2}"; do
		clang "${flags[@]}" "$top_srcdir/test/unit/$test.c" ./*.o "${check[@]}" -o "$test"
		TSAN_OPTIONS=halt_on_error=1 ASAN_OPTIONS=detect_leaks=0 CK_TIMEOUT_MULTIPLIER=5 \
			"${run[@]}" "./$test" || fail "$test under -fsanitize=$1"
	done
}

sanitize thread threads
sanitize address,undefined cache events framework model transport

clang -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -g -O1 -D_GNU_SOURCE \
	-I"$top_srcdir/opal_memhooks" "$top_srcdir"/opal_memhooks/{base/settings,events/framework,base/text}.c \
	"$top_srcdir/test/stress/fuzz_settings.c" !(*-base-settings.c|*-events-framework.c|*-base-text.c|*-mock.c).o -o fuzz
"${run[@]}" ./fuzz -seed=1 -runs="${FUZZ_RUNS:-200000}" -max_len=5000 -detect_leaks=0 2>log ||
	fail "$(tail -n 40 log)"
tail -n 1 log
