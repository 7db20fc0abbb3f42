#!/usr/bin/env bash
# Level Zero under the real loader, which is given the models as its drivers.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
need_peer level-zero
need_peer level-zero-1.21
gpu=$models/libze_model.so
npu=$models/libze_intel_npu.so
libraries=$PEERS/level-zero/lib
export ZE_ENABLE_ALT_DRIVERS=$gpu
check_vendor ze
LD_LIBRARY_PATH=$libraries "$built/unopened" libze_loader.so.1 | grep -x 'asleep; 0: ze:0'

# finds LOADER DRIVERS STEPS FINDINGS [CHANGES]
finds() {
	local found wanted="$4; ${5:-0} changes of who may trace"
	# shellcheck disable=SC2086 # one word for each step
	found=$(LD_LIBRARY_PATH=$PEERS/$1/lib ZE_ENABLE_ALT_DRIVERS=$2 "$built/ze_program" $3) || true
	[ "$found" = "$wanted" ] || wrong+=$'\n'"$1, $3: \"$found\", not \"$wanted\""
}
wrong=

for loader in level-zero level-zero-1.21; do
	finds $loader "$gpu,$npu" 'open-0 init-all open-2' 'ze:0; 2 drivers; no GPU'
	finds $loader "$gpu" 'ask-host init-gpus ask-gpu' 'host; ze:1'
	finds $loader "$gpu,$npu" 'init-sensors ask-host init-all' 'host; 2 drivers'
done
finds level-zero "$gpu,$npu" 'init-npus ask-host init-gpus ask-gpu' 'host; ze:1'
# A second GPU driver, as for an integrated GPU beside a discrete one.
cp "$gpu" "$scratch/libze_second.so"
finds level-zero "$gpu,$scratch/libze_second.so" 'open-1 open-3' 'ze:1; ze:1.1'

export VRAM_NEWER=1
finds level-zero "$gpu" 'init-gpus ask-host ask-gpu' 'host; ze:1'
# These loaders cannot give a usable default context, so only an open makes one.
finds level-zero-1.21 "$gpu" 'init-gpus ask-gpu' 'host'
finds level-zero-1.21 "$gpu" 'open-0 ask-gpu' 'ze:0; ze:1' 1
ZE_ENABLE_LOADER_INTERCEPT=1 finds level-zero "$gpu" 'init-gpus ask-gpu' 'host'
ZE_ENABLE_LOADER_INTERCEPT=1 finds level-zero "$gpu" 'open-0 ask-gpu' 'ze:0; ze:1' 1
[ -z "$wrong" ] || fail "$wrong"
