#!/usr/bin/env bash
# make check-softroce-verbs: verbs.c on Soft-RoCE, in a control group of 128 MiB. The group and the
# huge pages are set up in the guest, and go with it.
set -euo pipefail
# shellcheck disable=SC2016 # the guest expands it
exec "${top_srcdir:?run this through make}/test/softroce/run" bash -ec '
	/dev/busybox mount -t cgroup2 none /sys/fs/cgroup
	group=/sys/fs/cgroup/job
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir "$group"
	echo 128M >"$group/memory.max"
	echo $$ >"$group/cgroup.procs"
	echo 2 >/proc/sys/vm/nr_hugepages
	CK_VERBOSITY=verbose exec "$top_builddir/test/registrars/verbs"'
