#include "findings.h"

#include <execinfo.h>
#include <string.h>

#include "contrib/observe/mpi/site.h"
#include "private.h"
#include "route.h"

struct places {
	const char *modules[CHECK_FRAMES];
	uintptr_t offsets[CHECK_FRAMES];
};

/* Outside the lock, since it asks the loader. If all of the stack is plumbing, that is named. */
static struct places locate(const struct stack *stack)
{
	struct places places = { 0 };
	int first = 0;

	while (first < stack->count - 1 && route_is_plumbing(stack->frames[first]))
		first++;
	for (int i = first, count = 0; i < stack->count && count < CHECK_FRAMES; i++) {
		if (count && route_is_plumbing(stack->frames[i]))
			break;
		places.modules[count] = site_module(stack->frames[i], &places.offsets[count]);
		count++;
	}
	return places;
}

/* From 1, or 0 if there is no room. */
static uint64_t module_number(struct check_log *log, const char *path)
{
	uint32_t i = 0;

	while (i < log->module_count && strcmp(log->modules[i], path) != 0)
		i++;
	if (i == CHECK_MODULES)
		return 0;
	if (i == log->module_count)
		memccpy(log->modules[log->module_count++], path, '\0', PATH_MAX - 1);
	return i + 1;
}

static void store(struct check_log *log, struct check_stack *stack, const struct places *places)
{
	for (int i = 0; i < CHECK_FRAMES && places->modules[i]; i++)
		stack->frames[i] = (struct check_frame){ module_number(log, places->modules[i]),
							 places->offsets[i] };
}

static void count(struct check_log *log, const struct check_finding *finding)
{
	uint32_t i = 0;

	while (i < log->finding_count &&
	       memcmp(&log->findings[i].cause, &finding->cause, sizeof(finding->cause)) != 0)
		i++;
	if (i == CHECK_FINDINGS) {
		checker_fall_short("there were more findings than the 256 that are kept");
		return;
	}
	if (i == log->finding_count)
		log->findings[log->finding_count++] = *finding;
	log->findings[i].count++;
}

static bool take_first(const struct omh_mapping *mapping, void *first)
{
	*(struct omh_mapping *)first = *mapping;
	return false;
}

static bool mapping_is_shared(uintptr_t address)
{
	struct omh_mapping first = { 0 };

	omh_maps_walk(address, take_first, &first);
	return first.shared && first.start <= address;
}

void finding_add(enum check_kind kind, const struct use *use, const struct release *release)
{
	struct check_finding finding = {
		.cause = { .kind = kind, .reach = release->reach, .until = use->until },
		.address = use->start,
		.bytes = use->end - use->start
	};
	struct stack here = { 1, { (void *)use->site } };
	struct places used, released;

	if (release->spares_shared &&
	    mapping_is_shared(use->start > release->start ? use->start : release->start))
		return;
	if (!use->site)
		here.count = backtrace(here.frames, STACK_DEPTH);
	used = locate(&here);
	released = locate(&release->stack);
	memccpy(finding.cause.call, use->call, '\0', CHECK_NAME - 1);
	memccpy(finding.cause.route, release->route, '\0', CHECK_NAME - 1);
	if (!checker_lock())
		return;
	store(checker_log, &finding.cause.use, &used);
	store(checker_log, &finding.cause.release, &released);
	count(checker_log, &finding);
	checker_unlock();
}
