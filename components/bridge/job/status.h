/* stat for the preload. glibc has had functions of these names only since 2.33. */
#ifndef OMH_JOB_STATUS_H
#define OMH_JOB_STATUS_H

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of path, or of fd if path is empty. */
static inline bool job_status(int fd, const char *path, struct stat *status)
{
	*status = (struct stat){ 0 };
#ifdef SYS_newfstatat
	return syscall(SYS_newfstatat, fd, path, status, AT_EMPTY_PATH) == 0;
#else
	return fstatat(fd, path, status, AT_EMPTY_PATH) == 0;
#endif
}

#endif
