/* What the patcher's hooks and its survey share. */
#include "state.h"

const bool omh_patcher_numbers[512] = {
	[SYS_brk] = true,	    [SYS_madvise] = true,	  [SYS_mmap] = true,
	[SYS_mprotect] = true,	    [SYS_mremap] = true,	  [SYS_munmap] = true,
	[SYS_pkey_mprotect] = true, [SYS_process_madvise] = true, [SYS_remap_file_pages] = true,
	[SYS_shmat] = true,	    [SYS_shmdt] = true,		  [SYS_io_uring_setup] = true,
};
_Atomic bool omh_patcher_is_open, omh_patcher_is_blind;
OMH_TLS uintptr_t omh_patcher_newest_stack_end;
_Atomic bool omh_patcher_has_neighbour;
struct omh_patcher omh_patcher;
