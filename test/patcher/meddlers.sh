#!/usr/bin/env bash
# The patches stay whole, or caching stops, whatever else happens to the code that holds them.
# shellcheck source=test/patcher/common.sh
. "${top_srcdir:?}/test/patcher/common.sh"

meddler=load=$modules/meddler.so allocator=load=$modules/allocator.so

echo "Code that is discarded, mapped again, or moved."
export OMH_TRUST=generated-code
story 0 init "$meddler" hold call=discard kept calls free trim listen call=discard calls
story 0 init "$meddler" hold call=map_again dropped calls free trim
story 0 init "$meddler" call=move_to_copy calls free trim
export MEDDLE_WITH=$modules/allocator.so
story 0 init "$allocator" "$meddler" call=discard call=map_again "$allocator" unmap-by=unmap
for loss in blank unmap_text; do
	story 1 init listen hold "$allocator" "$meddler" call=$loss dropped 'lost=unmapped or replaced'
done
unset OMH_TRUST

echo "Thousands of loads and unloads."
story 0 init "$meddler" call=load_and_unload clear calls "$allocator" unmap-by=unmap
unset MEDDLE_WITH
OMH_TRUST=generated-code story 0 init "$allocator" finalize unload init "$meddler" call=map_again calls

echo "The library in a namespace of its own."
"$top_builddir/test/patcher/apart" "$top_builddir/.libs/libopal_memhooks.so"
