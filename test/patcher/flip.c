/* flip [ROUNDS]: redirects a site at the end of a cache line while other threads run it. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "components/memory/patcher/code.h"
#include "harness.h"

#define SYNC_CORE (1 << 5)
#define REGISTER_SYNC_CORE (1 << 6)
#define MARK 42
#define SLOT 128

static const uint8_t unmap[] = { 0xb8, SYS_munmap, 0, 0, 0, 0x0f, 0x05, 0xc3 };
static const uint8_t stub[] = { 0xb8, MARK, 0, 0, 0, 0xc3 };
static _Atomic(uint8_t *) running;
static _Atomic long last_result;

static void *run(void *unused)
{
	for (;;) {
		long result = ((long (*)(long, long))atomic_load(&running))(1, 0);

		REQUIRE(result == -EINVAL || result == MARK);
		last_result = result;
	}
	return unused;
}

/* Also dawdles, so that the other thread surely meets each state in between. */
static void sync_cores(const struct omh_site *site)
{
	(void)site;
	syscall(SYS_membarrier, SYNC_CORE, 0, 0);
	usleep(20);
}

static void wait_for(long result)
{
	for (last_result = 0; last_result != result;)
		usleep(20);
}

int main(int argc, char **argv)
{
	size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 400,
	       size = (rounds + 1) * SLOT + (1 << 20);
	uint8_t *code = (uint8_t *)map(size), *target = code + size - sizeof(stub);
	pthread_t thread;

	alarm(TIME_LIMIT);
	REQUIRE(!mprotect(code, size, PROT_READ | PROT_WRITE | PROT_EXEC));
	syscall(SYS_membarrier, REGISTER_SYNC_CORE, 0, 0);
	memcpy(target, stub, sizeof(stub));
	running = target;
	REQUIRE(!pthread_create(&thread, NULL, run, NULL));
	for (size_t i = 0; i < rounds; i++) {
		uint8_t *at = code + i * SLOT + 56 + i % 8;
		struct omh_site site = { .call = at + 5 };
		struct omh_span function = { at, at + sizeof(unmap) };

		memcpy(at, unmap, sizeof(unmap));
		REQUIRE(omh_code_examine(function, function, &site) == 1 && site.at == at);
		sync_cores(&site);
		running = at;
		wait_for(-EINVAL);
		omh_code_redirect(&site, target, sync_cores);
		wait_for(MARK);
	}
	printf("%zu flips\n", rounds);
	return 0;
}
