/* The one thing that the library prints unasked. Hook context. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "private.h"

static bool (*_Atomic is_news)(const char *what);

void omh_warn_ask(bool (*ask)(const char *what))
{
	is_news = ask;
}

static bool is_first(const char *what)
{
	static _Atomic(const char *) said[8];

	for (size_t i = 0; i < sizeof(said) / sizeof(said[0]); i++) {
		const char *earlier = NULL;

		if (atomic_compare_exchange_strong(&said[i], &earlier, what))
			return true;
		if (!strcmp(earlier, what))
			break;
	}
	return false;
}

/* A warning must not block the host, or raise SIGPIPE in it. */
static bool say(const char *line, size_t length)
{
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };

	return poll(&output, 1, 0) == 1 && !(output.revents & (POLLERR | POLLHUP)) &&
	       write(STDERR_FILENO, line, length) > 0;
}

void omh_warn(const char *what, const char *why)
{
	const char *const parts[] = { "opal_memhooks: ", what, ": ", why };
	bool (*const ask)(const char *) = is_news;
	const int saved_errno = errno;
	char line[1024];
	size_t length = 0;
	int cancel_state;

	if (!is_first(what))
		return;
	for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
		for (const char *c = parts[i]; *c && length < sizeof(line) - 1; c++)
			line[length++] = *c;
	line[length++] = '\n';
	/* The call that we are inside may be no cancellation point, and may hold the loader's lock.
	 */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (!ask || ask(what))
		say(line, length);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}
