#!/usr/bin/env bash
# make device-table: prints the route table of docs/devices.md.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"

ucx() {
	if [ "$1" = cuda ] && [ -x "$built/column_ucx" ] && [ -d "${PEERS:-}/cuda" ]; then
		LD_LIBRARY_PATH=$models:$PEERS/cuda/lib "$built/column_ucx" cuda ucx | cut -d '|' -f 2
	else
		column "$1" host | sed 's/.*/-/'
	fi
}

echo '| Route | Device cache | Host cache | No defence | UCX 1.22 |'
echo '|---|---|---|---|---|'
for vendor in cuda rocm ze; do
	paste -d '|' <(column "$vendor" device) <(column "$vendor" host | cut -d '|' -f 2) \
		<(column "$vendor" deaf | cut -d '|' -f 2) <(ucx "$vendor") |
		sed -e 's/: the address was not reused//g' -e 's/stale/**&**/g' -e 's/|/ | /g' \
			-e 's/.*/| & |/'
done
