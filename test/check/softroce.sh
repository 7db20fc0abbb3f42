#!/usr/bin/env bash
# On Soft-RoCE in an emulated guest, where keys really go stale: omh check reports each route that
# corrupts messages and no other, its remedies work, and omh doctor --mpi sees the same.
# shellcheck source=test/check/common.sh
. "${top_srcdir:?}/test/check/common.sh"

if [ $# = 0 ]; then
	need mpicc "${MPIRUN:-mpirun}"
	mpicc -std=c11 -D_GNU_SOURCE -g -pthread -o "$scratch/scenes" "$here/scenes.c"
	$CC -std=c11 -D_GNU_SOURCE -g -o "$scratch/keys" "$here/keys.c" -libverbs
	"$top_srcdir/test/softroce/run" bash "$here/softroce.sh" "$scratch"
	exit
fi
cd "$1"

report 1 "$omh" check --json ./keys
cat "$scratch/errors"
[ "$(grep stale "$scratch/errors")" = 'released: stale' ] || fail "other writes were stale"
found stale-key proof madvise "$(line keys.c release)" '.count == 1'
expect '(.findings | length) == 1 and .checked.posts == 5'

# With put_zcopy it is the sender that posts its key, and not the receiver that reads through it.
export OMPI_MCA_pml=ucx OMPI_MCA_osc=ucx OMPI_MCA_btl=self OMPI_MCA_pml_ucx_tls=any \
	OMPI_MCA_pml_ucx_devices=any UCX_TLS=rc_verbs,ud_verbs,self UCX_NET_DEVICES=rxe0:1 \
	UCX_IB_GID_INDEX=0 UCX_RNDV_THRESH=16k UCX_RNDV_SCHEME=put_zcopy
# corrupt COUNTS: after libc, syscall, instruction and truncation.
corrupt() {
	grep 'corrupt after' "$scratch/errors"
	[ "$(sed -n 's/^corrupt after.*: //p' "$scratch/errors" | xargs)" = "$1" ] ||
		fail "not $1: $(cat "$scratch/errors")"
}

report 1 "$omh" check --json -- "${launch[@]}" -np 2 ./scenes corrupt
corrupt '0 3 3 3'
for finding in 'stale-key proof' 'missed-release risk'; do
	read -r kind certainty <<<"$finding"
	found "$kind" "$certainty" 'syscall(' "$(line scenes.c syscall)" '.count >= 3'
	found "$kind" "$certainty" 'inline madvise' "$(line scenes.c "inline-$(uname -m)")" '.count >= 3'
	found "$kind" "$certainty" ftruncate "$(line scenes.c truncate)" '.count >= 3'
done
expect '(.findings | length) == 6'

echo "The remedy works, and the check agrees."
report 0 "$omh" check --json -- "${launch[@]}" -np 2 "$omh" protect ./scenes corrupt
corrupt '0 0 0 0'
expect '.protection == "default" and .covered > 0'

unset UCX_RNDV_SCHEME
report 1 mpi -np 3 "$omh" doctor --mpi --json
jq -r '.summary, (.checks[] | "\(.name): \(.detail) \(.remedy // "")")' "$scratch/report"
expect '.verdict == "unsafe" and (.routes[] | select(.name == "madvise DONTNEED [syscall()]") |
	.stock == "corrupt" and .protected == "intact" and .strict == "intact")'
expect '.routes[] | select(.name == "munmap, whole [outside libc]") | .strict == "intact"'
echo "PASS: omh check and omh doctor --mpi, on Soft-RoCE"
