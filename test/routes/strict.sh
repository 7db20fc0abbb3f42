# shellcheck shell=bash
# The routes are as fresh when the kernel watches from the start, and uffd alone sees all that sends it an event.
# shellcheck source=test/routes/common.sh
. "${top_srcdir:?}/test/routes/common.sh"

need_caching OMH_STRICT=1
OMH_STRICT=1 "$built/routes" '^[generated code]'
OMH_MEMORY=uffd "$built/routes" --late ^GUARD_INSTALL '^unknown advice' '^shmat REMAP' \
	^mprotect ^PAGEOUT '^[generated code]' '^[syscall()]'
