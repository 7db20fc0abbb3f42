#!/usr/bin/env bash
# Spin finds no fault in the protocol, and finds one whenever a step is removed.
# shellcheck source=test/common.sh
. "${top_srcdir:?}/test/common.sh"
need spin cc
cp "$top_srcdir/test/stress/protocol.pml" "$scratch"
cd "$scratch"

verify() {
	spin -a "$@" protocol.pml
	cc -w -O0 -DSAFETY -o pan pan.c
	timeout 300 ./pan -m100000 >result || true
	if grep -q 'depth too small' result; then fail "the search was cut short"; fi
}

verify
grep -q 'errors: 0' result || fail "the protocol has a fault: $(cat result)"
grep 'states, stored' result

mapfile -t steps < <(grep -o 'WITHOUT_[A-Z][A-Z_]*' protocol.pml | sort -u)
for step in "${steps[@]}"; do
	verify "-D$step"
	grep -m 1 "assertion violated" result || fail "the model passes $step"
done
