#!/usr/bin/env bash
# make device-table: prints docs/tables/device-routes.md.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"

ucx() {
	if [ "$1" = cuda ] && [ -x "$built/column_ucx" ] && [ -d "${PEERS:-}/cuda" ]; then
		LD_LIBRARY_PATH=$models:$PEERS/cuda/lib "$built/column_ucx" cuda ucx | cut -d '|' -f 2
	else
		column "$1" host | sed 's/.*/-/'
	fi
}

cat <<'END'
# Ways to release GPU memory

`make device-table` writes this page, after `contrib/fetch-peers`. **It ran on model drivers, not on
a GPU.** On a machine with a GPU, `omh doctor --verbose` tries the same routes.

Each cell is one run in a new process. The run caches a buffer whose pages io_uring pins, releases
it by the route, takes the address again, and asks the cache for it.

| Word | Meaning |
|---|---|
| fresh | The buffer was cached, and the registration had the new bytes after the release |
| uncached | The buffer was registered for each use |
| **stale** | The registration had the old bytes |
| No defence | A device that checks nothing. It shows that the route can go stale |
| UCX | Its `ucs_rcache`, with its default CUDA hooks |

The models are CUDA 13.2, ROCm 6, and Intel's driver before Xe2. They replace the pages at every
release, where a real pool may keep them for a while. `make check` runs the same routes on ROCm 7
and on Xe2, where `zeMemFree` keeps the pages and the registration rightly stays. The two pool routes
free their buffer with `cuMemFreeAsync` first, and that is what UCX sees.

| Route | Device cache | Host cache | No defence | UCX 1.22 |
|---|---|---|---|---|
END
for vendor in cuda rocm ze; do
	paste -d '|' <(column "$vendor" device) <(column "$vendor" host | cut -d '|' -f 2) \
		<(column "$vendor" deaf | cut -d '|' -f 2) <(ucx "$vendor") |
		sed -e 's/: the address was not reused//g' -e 's/stale/**&**/g' -e 's/|/ | /g' \
			-e 's/.*/| & |/'
done
