#!/usr/bin/env bash
# A short, seeded run of the fuzzer on the reader and the analysis. FUZZ_RUNS makes it longer.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need clang pkg-config
cd "$scratch"
echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' >probe.c
clang -fsanitize=fuzzer,address,undefined probe.c || skip "clang has no libFuzzer"

read -ra jansson <<<"$(pkg-config --cflags --libs jansson)"
clang -std=c11 -D_GNU_SOURCE -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-I"$top_srcdir" -I"$top_srcdir/opal_memhooks" -o fuzzer "$top_srcdir/test/tool/fuzz_trace.c" \
	"$top_srcdir"/contrib/omh/{report/{analysis,curve,notices,places,recording},symbols,tool}.c \
	"$top_srcdir"/contrib/omh/report/{answer,cuts,remedies,replay,runs,sketch,story}.c \
	"$top_srcdir/components/bridge/job/advice.c" \
	"$top_srcdir"/contrib/trace/{reader,scan}.c \
	"$top_srcdir/opal_memhooks/base/text.c" "${jansson[@]}" -lm \
	-L"$top_builddir/.libs" -Wl,-rpath,"$top_builddir/.libs" -lopal_memhooks
mkdir corpus
cp "$top_srcdir"/test/tool/*.trace corpus
timeout "$((600 + ${FUZZ_RUNS:=2000} / 50))" ./fuzzer -seed=1 -runs="$FUZZ_RUNS" -timeout=120 corpus
