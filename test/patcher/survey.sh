#!/usr/bin/env bash
# Whether each kind of object, of generated code and of io_uring leaves the process clear or blind.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"
read -ra cc <<<"$CC"

survey_stories "${cc[@]}"
easy=$scratch/EASY.so
story 0 init load="$easy" unwinds=unmap

echo "Sites that only x86-64 has."
if [ "$(uname -m)" = x86_64 ]; then
	patched "$(model WIDE)"
	blind "$(model TIGHT)" "cannot be patched"
	blind "$(model COLD)" "cannot be patched"
	blind "$(model SWITCH)" "cannot be patched"
fi

echo "However it was linked."
patched "$(model EASY -s -Wl,-z,norelro)"
patched "$(model EASY -Wl,-z,noseparate-code,-z,max-page-size=0x200000)"
patched "$(model LARGE)"
blind "$(model STRAY -Wl,-z,noseparate-code)" "leaves out"
blind "$(model EASY -Wl,--no-eh-frame-hdr)" "no unwind table"
blind "$(model TEXTREL -Wl,-z,notext)" "the loader rewrites"

echo "Malformed, huge and slow objects."
while read -r how why; do
	damaged=$(model EASY -Wl,--build-id)
	"$top_builddir/test/patcher/damage" "$how" "$damaged"
	blind "$damaged" "$why"
done <<END
short cannot be read
huge time to survey
writable writable
rows no unwind table
table no unwind table
END
blind "$(model SLOW)" "time to survey"

echo "By name, and by Go's marks."
cp "$easy" "$scratch/libcudart-0123.so.12"
blind "$scratch/libcudart-0123.so.12" NVIDIA
blind "$(model EASY -Wl,-soname,libnvidia-ml.so.1)" NVIDIA
blind "$(model CUDART)" NVIDIA
cp "$easy" "$scratch/libcurl.so.4"
patched "$scratch/libcurl.so.4"
OMH_NO_SURVEY=libother.so,EASY.so blind "$easy" OMH_NO_SURVEY
OMH_NO_SURVEY=EASY.so OMH_TRUST=EASY.so story 0 init load="$easy" clear unseen-by=unmap
OMH_NO_SURVEY=libc.so.6 story 1 init declines=OMH_NO_SURVEY
OMH_TRUST=STRAY.so story 0 load="$scratch/STRAY.so" init clear load="$easy" unmap-by=unmap
for go in "$modules"/go_{note,symbol}.so; do
	blind "$go" "Go runtime"
done

echo "Where the kernel can guard it, a blind process hits and is not stale."
if OMH_STRICT=1 OMH_MEMORY='' "${steps[@]}" init hold 2>/dev/null; then
	OMH_MEMORY='' story 0 init hold load="$scratch/STRAY.so" dropped unmap-by=unmap calls
fi

echo "A second omh_init, and another namespace."
story 0 load="$easy" init finalize init clear unmap-by=unmap
story 1 init finalize load="$scratch/STRAY.so" init blind=STRAY.so
story 0 init load-apart="$easy" clear unmap-by=unmap

echo "A debugger."
debug() {
	gdb -q -nx -batch -iex 'set debuginfod enabled off' -ex 'set breakpoint pending on' \
		-ex 'break unmap' -ex run -ex continue -ex continue \
		--args "${steps[@]}" "$@" >"$scratch/output" 2>&1 || true
	grep -q 'exited normally' "$scratch/output" || fail "$(cat "$scratch/output")"
}
if [ "$(uname -m)" = x86_64 ] && gdb -q -nx -batch -ex run true 2>&1 | grep -q 'exited normally'; then
	debug init load="$easy" unmap-by=unmap unmap-by=unmap clear
	grep -q '^Breakpoint [0-9.]*, .*unmap' "$scratch/output" || fail "it did not stop"
	debug load="$easy" init blind=breakpoint
else
	echo "Not tried: gdb cannot run here."
fi

echo "Generated code."
unseen=load=$modules/unseen.so
for way in map_code protect_code map_file_as_code attach_code rewrite_self; do
	story 1 "$unseen" init hold call=$way dropped blind=generated-code
	story 1 "$unseen" call=$way init blind=generated-code
done
story 0 "$unseen" call=protect_own_code init call=protect_own_code clear
OMH_TRUST=generated-code story 0 "$unseen" call=map_code init call=map_code clear
steps=(env LD_PRELOAD="$(model EASY -Wl,-z,execstack)" "${steps[@]}")
story 0 "$unseen" call=start_thread init call=start_thread clear
steps=("${steps[@]:2}")

echo "io_uring."
story 0 "$unseen" init call=fail_to_open_ring clear
"${steps[@]}" "$unseen" call=open_ring || skip "the rest passed, but io_uring is denied"
for way in open_ring open_ring_and_close; do
	story 1 "$unseen" init hold call=$way dropped blind=io_uring
	story 1 "$unseen" call=$way init blind=io_uring
done
story 0 "$unseen" call=open_own_ring init call=open_own_ring clear
story 1 "$unseen" call=open_own_ring call=open_ring_and_close init blind=io_uring
