# shellcheck shell=bash
# The soak in a clear and in a guarded process. make soak gives it more seconds and a new seed.
# shellcheck source=test/routes/common.sh
. "${top_srcdir:?}/test/routes/common.sh"

seconds=${1:-4} seed=${2:-1}
need_caching OMH_STRICT=0
timeout $((seconds * 2 + 120)) "$built/soak" "$seconds" "$seed"
if why=$(OMH_STRICT=1 "$built/routes" --can-cache 2>&1); then
	OMH_STRICT=1 timeout $((seconds * 2 + 120)) "$built/soak" "$seconds" "$seed"
else
	echo "SKIP: strict mode: $why"
fi
