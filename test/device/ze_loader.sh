#!/usr/bin/env bash
# The Level Zero routes under the real loader, which is given the model as its driver.
# shellcheck source=test/device/common.sh
. "${top_srcdir:?}/test/device/common.sh"
need_peer level-zero
libraries=$PEERS/level-zero/lib
export ZE_ENABLE_ALT_DRIVERS=$models/libze_model.so
check_vendor ze
LD_LIBRARY_PATH=$libraries "$built/unopened" libze_loader.so.1 | grep -x 'asleep; 0: ze:0'
