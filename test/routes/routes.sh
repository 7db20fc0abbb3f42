# shellcheck shell=bash
# With no setting the cache is fresh on every route, under each allocator.
# shellcheck source=test/routes/common.sh
. "${top_srcdir:?}/test/routes/common.sh"

need_caching OMH_STRICT=0
check_routes
