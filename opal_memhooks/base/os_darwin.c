/* macOS. dyld does not interpose the calls that the interposing library makes, so none is hooked.
 */
#include "base/os.h"

#include <errno.h>
#include <mach/mach.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* A thread's keys are an array inside the thread, so they never allocate. */
static pthread_key_t keys[OMH_THREAD_WORDS];
static size_t key_count;

static void create_keys(void)
{
	while (key_count < OMH_THREAD_WORDS && !pthread_key_create(&keys[key_count], NULL))
		key_count++;
}

/* Where the keys have run out, the darwin component declines too. */
static bool has_key(enum omh_thread_word word)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, create_keys);
	return word < key_count;
}

unsigned omh_os_word(enum omh_thread_word word)
{
	return has_key(word) ? (unsigned)(uintptr_t)pthread_getspecific(keys[word]) : 0;
}

void omh_os_set_word(enum omh_thread_word word, unsigned value)
{
	if (has_key(word))
		pthread_setspecific(keys[word], (void *)(uintptr_t)value);
}

void *omh_os_map(size_t length)
{
	int saved_errno = errno;
	void *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

	errno = saved_errno;
	return start == MAP_FAILED ? NULL : start;
}

// NOLINTNEXTLINE(readability-non-const-parameter): other platforms widen the range
enum omh_pages omh_os_inspect(uintptr_t *start, uintptr_t *end)
{
	enum omh_pages pages = OMH_PAGES_READABLE;

	for (uintptr_t address = *start; address < *end;) {
		mach_msg_type_number_t count = VM_REGION_BASIC_INFO_COUNT_64;
		vm_region_basic_info_data_64_t info;
		vm_address_t found = address;
		mach_port_t object;
		vm_size_t size;

		if (vm_region_64(mach_task_self(), &found, &size, VM_REGION_BASIC_INFO_64,
				 (vm_region_info_t)&info, &count, &object) != KERN_SUCCESS ||
		    found > address)
			return OMH_PAGES_MISSING;
		if (!(info.protection & VM_PROT_READ))
			pages = OMH_PAGES_UNREADABLE;
		address = found + size;
	}
	return pages;
}

void omh_os_inspect_close(void)
{
}

uintptr_t omh_os_witness_open(uintptr_t start, size_t length)
{
	(void)start, (void)length;
	return 0;
}

void omh_os_witness_close(uintptr_t witness, size_t length)
{
	(void)witness, (void)length;
}

bool omh_os_witness_is_whole(uintptr_t start, size_t length, uintptr_t original)
{
	(void)start, (void)length, (void)original;
	return false;
}

void omh_os_witnesses_end(void)
{
}

const char *omh_os_loses_pins(void)
{
	return NULL;
}

size_t omh_os_threads_left(void)
{
	return 0;
}

bool omh_os_is_mapped(uintptr_t start, size_t length)
{
	uintptr_t end = start + length;

	return omh_os_inspect(&start, &end) != OMH_PAGES_MISSING;
}

/* There is no documented membarrier, so each hit has a fence of its own. */
int omh_os_barrier_open(void)
{
	return -ENOSYS;
}

int omh_os_barrier(void)
{
	return -ENOSYS;
}

/* Unproven, so a fork empties the parent's caches too. */
bool omh_os_fork_keeps_pins(void)
{
	return false;
}

bool omh_os_is_privileged(void)
{
	return issetugid();
}

size_t omh_os_physical_memory(void)
{
	return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
}

size_t omh_os_group_limit(const char *root)
{
	(void)root;
	return SIZE_MAX;
}

size_t omh_os_pin_limit(void)
{
	return SIZE_MAX;
}

void omh_os_signal_fd(int fd)
{
	static const uint64_t one = 1;
	const int saved_errno = errno;

	/* A full pipe has woken its reader already. */
	if (write(fd, &one, sizeof(one)) < 0)
		errno = saved_errno;
}

/* There is no documented futex before macOS 14, so the sleeper polls. */
void omh_os_ring(_Atomic uint32_t *bell)
{
	atomic_store(bell, 1);
}

void omh_os_await(_Atomic uint32_t *bell)
{
	while (!atomic_load(bell))
		usleep(40000);
}

int omh_os_key_create(pthread_key_t *key, void (*destructor)(void *))
{
	return pthread_key_create(key, destructor);
}

int omh_os_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
	return pthread_atfork(prepare, parent, child);
}
