#!/usr/bin/env bash
# NVIDIA's own driver with no GPU: a host cache works beside it, and an open fails with a sentence.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
need_peer cuda
[ ! -e /proc/driver/nvidia ] || skip "this machine has a GPU: run omh doctor"
# Given the right, cuInit makes /dev/nvidiactl.
confined=(env)
if [ "$EUID" = 0 ]; then
	confined=(setpriv --bounding-set -mknod --inh-caps -mknod)
	"${confined[@]}" true || skip "setpriv cannot drop the right to make device files"
fi
LD_LIBRARY_PATH=$PEERS/cuda/cuda-compat "${confined[@]}" "$built/unopened" libcuda.so.1 |
	grep -x 'asleep; -19: cuda: cuInit failed with error 100: no CUDA-capable device.*'
