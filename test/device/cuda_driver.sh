#!/usr/bin/env bash
# NVIDIA's own driver with no GPU: a host cache works beside it, and an open fails with a sentence.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
need_peer cuda
[ ! -e /dev/nvidiactl ] || skip "this machine has a GPU: run omh doctor"
LD_LIBRARY_PATH=$PEERS/cuda/cuda-compat "$built/unopened" libcuda.so.1 |
	grep -x 'asleep; -19: cuda: cuInit failed with error 100: no CUDA-capable device.*'
