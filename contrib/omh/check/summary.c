/* Reads the logs, merges the findings of all processes, and says what was not seen. */
#include "summary.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "contrib/observe/check/log.h"
#include "contrib/observe/protection.h"
#include "contrib/omh/symbols.h"
#include "contrib/omh/tool.h"

#define PLACES_SHOWN 4
#define END(text) ((text)[sizeof(text) - 1] = '\0')

static const struct {
	const char *name, *certainty, *what;
} kinds[CHECK_KINDS] = {
	[CHECK_IN_USE] = { "released-in-use", "proof",
			   "a buffer was released while MPI was still using it" },
	[CHECK_MAYBE_IN_USE] = { "released-in-use", "risk",
				 "a buffer was released while MPI may still have been using it" },
	[CHECK_MISSED] = { "missed-release", "risk",
			   "a buffer was used again after a release that MPI's hooks miss" },
	[CHECK_STALE_KEY] = { "stale-key", "proof",
			      "a key was posted after its pages had been released" },
	[CHECK_MAYBE_STALE_KEY] = { "stale-key", "risk",
				    "a key was posted after some of its pages may have been released" },
};

/* test/check shows each of these to cure its kind of finding. */
static const char *remedy(const struct check_cause *cause, const struct check_log *log)
{
	static const char *const ends[UNTIL_KINDS] = {
		[UNTIL_COMPLETE] = "Wait for the request before this release.",
		[UNTIL_FLUSH] =
			"Flush or unlock that target, or end the epoch, before this release.",
		[UNTIL_FREE] = "Call MPI_Win_free, or MPI_Win_detach, before this release.",
		[UNTIL_DEALLOCATE] = "Leave the release of this memory to MPI_Win_free.",
		[UNTIL_END] = "End the split collective before this release.",
		[UNTIL_DETACH] = "Detach the buffer before this release.",
	};

	if (cause->kind == CHECK_IN_USE || cause->kind == CHECK_MAYBE_IN_USE)
		return ends[cause->until && cause->until < UNTIL_KINDS ? cause->until
								       : UNTIL_COMPLETE];
	if (cause->kind != CHECK_MISSED &&
	    (cause->reach == CHECK_HOOKED || log->protection == PROTECTION_PROVED))
		return "Deregister the key before this release.";
	if (log->protection == PROTECTION_LOADED)
		return "Run the job under omh protect, and see that its closing line says \"protected\". "
		       "It was loaded here, but did not protect this process.";
	return "Run the job under: omh protect --";
}

/* From the first that is not in a system header, as the depths of std::vector are. */
static json_t *places(const struct check_log *log, const struct check_stack *stack)
{
	json_t *list = json_array();
	bool has_own = false;

	for (const struct check_frame *frame = stack->frames;
	     frame < stack->frames + CHECK_FRAMES && frame->module - 1 < CHECK_MODULES; frame++) {
		json_t *place = symbols_place(log->modules[frame->module - 1], frame->offset);
		const char *function = json_string_value(json_object_get(place, "function"));
		const char *file = json_string_value(json_object_get(place, "file"));

		if (!has_own && !(file && symbols_is_system_header(file))) {
			json_array_clear(list);
			has_own = true;
		}
		json_array_append_new(list, place);
		if ((function && !strcmp(function, "main")) ||
		    (has_own && json_array_size(list) == PLACES_SHOWN))
			break;
	}
	return list;
}

static void add_to(json_t *object, const char *key, uint64_t amount)
{
	const uint64_t old = (uint64_t)json_integer_value(json_object_get(object, key));

	json_object_set_new(object, key, tool_integer(old + amount));
}

/* Takes the value. Numbers are kept in order. */
static void add_once(json_t *list, json_t *value)
{
	size_t i, place = 0;
	const json_t *other;

	json_array_foreach(list, i, other)
	{
		if (json_equal(other, value)) {
			json_decref(value);
			return;
		}
		place += json_integer_value(other) <= json_integer_value(value);
	}
	json_array_insert_new(list, place, value);
}

static const char *innermost(const json_t *list)
{
	const char *text = json_string_value(json_object_get(json_array_get(list, 0), "text"));

	return text ? text : "";
}

/* Findings are one if they have the same two lines, whoever called those. */
static void add_finding(json_t *findings, const struct check_log *log, struct check_finding *found)
{
	struct check_cause *cause = &found->cause;
	json_t *use = places(log, &cause->use), *release = places(log, &cause->release), *finding;
	char key[4096], address[24];

	END(cause->call), END(cause->route);
	snprintf(key, sizeof(key), "%u\n%s\n%s\n%s\n%s", cause->kind, cause->call, cause->route,
		 innermost(use), innermost(release));
	snprintf(address, sizeof(address), "%#jx", (uintmax_t)found->address);
	if (!(finding = json_object_get(findings, key))) {
		finding = json_pack(
			"{ss ss ss si s[] ss so s{so sO} s{so sO} ss}", "kind",
			kinds[cause->kind].name, "certainty", kinds[cause->kind].certainty, "what",
			kinds[cause->kind].what, "count", 0, "ranks", "address", address, "bytes",
			tool_integer(found->bytes), "use", "call", tool_string(cause->call),
			"stack", use, "release", "route", tool_string(cause->route), "stack",
			release, "remedy", remedy(cause, log));
		json_object_set_new_nocheck(findings, key, finding);
	}
	add_to(finding, "count", found->count);
	if (log->is_spawned)
		json_object_set_new(finding, "spawned", json_true());
	else if (log->rank >= 0)
		add_once(json_object_get(finding, "ranks"), json_integer(log->rank));
	json_decref(use);
	json_decref(release);
}

static void say(json_t *summary, const char *list, const char *first, const char *second)
{
	char text[1024];

	snprintf(text, sizeof(text), "%s%s", first, second);
	add_once(json_object_get(summary, list), tool_string(text));
}

static void add_unseen(json_t *summary, const struct check_log *log)
{
	static const char *const gaps[CHECK_GAPS] = {
		[CHECK_GAP_FREED_REQUEST] =
			"how long MPI used the buffers of requests that were freed while active",
		[CHECK_GAP_ERROR] =
			"which requests were still pending after a wait or a test had failed",
		[CHECK_GAP_SESSION] =
			"the buffers that were in use when one of several sessions ended",
		[CHECK_GAP_DATATYPE] =
			"the pieces between the first and the last, of the datatypes with gaps",
		[CHECK_GAP_FORGOTTEN] =
			"missed releases of some large buffers, since only 4,096 are remembered",
		[CHECK_GAP_UNWATCHED] =
			"releases of some buffers, such as shared or file memory, by code that cannot be hooked",
		[CHECK_GAP_DELETE] =
			"C++'s delete, which the program has replaced, unless that calls free",
	};

	for (unsigned i = 0; i < CHECK_GAPS; i++)
		if (log->gaps >> i & 1 && !(i == CHECK_GAP_UNWATCHED && *log->no_kernel))
			say(summary, "unseen", gaps[i], "");
	say(summary, "unseen", "a buffer on the stack whose function returns, and GPU memory", "");
	say(summary, "unseen", "a mapped file that is cut by another process, or by open(O_TRUNC)",
	    "");
	if (*log->no_kernel)
		say(summary, "unseen",
		    "any release by code that cannot be hooked, since there is no userfaultfd: ",
		    log->no_kernel);
	else
		say(summary, "unseen",
		    "some releases by code that bypasses libc and cannot be hooked, such as Go or a JIT (see man omh-check)",
		    "");
	if (log->registrations)
		say(summary, "unseen",
		    "keys that a peer uses, or that bypass ibv_post_send and ibv_post_recv, as on mlx5",
		    "");
}

static void add_findings(json_t *summary, json_t *findings, struct check_log *log)
{
	for (size_t i = 0; i < log->finding_count && i < CHECK_FINDINGS; i++) {
		struct check_finding *found = &log->findings[i];

		if (found->cause.kind == CHECK_IN_USE && log->missed_calls)
			found->cause.kind = CHECK_MAYBE_IN_USE;
		if (found->cause.kind == CHECK_MISSED && log->protection == PROTECTION_PROVED)
			add_to(summary, "covered", found->count);
		else if (found->cause.kind < CHECK_KINDS)
			add_finding(findings, log, found);
	}
}

/* The program could have written anywhere in the log. */
static void add_log(json_t *summary, json_t *findings, struct check_log *log)
{
	json_t *checked = json_object_get(summary, "checked");
	const bool is_first = tool_number(checked, "processes") == 0;

	END(log->no_kernel);
	for (size_t i = 0; i < CHECK_MODULES; i++)
		END(log->modules[i]);
	add_findings(summary, findings, log);
	add_to(checked, "processes", 1);
	add_to(checked, "buffers", log->buffers);
	add_to(checked, "registrations", log->registrations);
	add_to(checked, "posts", log->posts);
	add_to(checked, "spawned", log->is_spawned != 0);
	add_to(checked, "job_spawned", log->children);
	if (log->rank >= 0 && !log->is_spawned)
		add_once(json_object_get(checked, "ranks"), json_integer(log->rank));
	if (log->ranks > tool_number(checked, "job_ranks") && !log->is_spawned)
		json_object_set_new(checked, "job_ranks", json_integer(log->ranks));
	if (log->protection != PROTECTION_PROVED || is_first)
		json_object_set_new(
			summary, "protection",
			json_string(log->protection == PROTECTION_PROVED ? "default" : "none"));
	for (size_t i = 0; i < log->reason_count && i < CHECK_REASONS; i++) {
		END(log->reasons[i]);
		say(summary, "incomplete", log->reasons[i], "");
	}
	if (log->unfinished)
		say(summary, "incomplete",
		    "a process ended before MPI_Finalize, so the rest of its work was not checked",
		    "");
	add_unseen(summary, log);
}

static void read_logs(json_t *summary, json_t *findings, const char *path)
{
	struct check_log *log = tool_allocate(1, sizeof(*log));
	DIR *folder = opendir(path);

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		int fd;

		if (*entry->d_name == '.')
			continue;
		fd = openat(dirfd(folder), entry->d_name, O_RDONLY | O_NONBLOCK);
		if (fd >= 0 && read(fd, log, sizeof(*log)) == sizeof(*log))
			add_log(summary, findings, log);
		else
			say(summary, "incomplete", "a process could not write its log (see TMPDIR)",
			    "");
		if (fd >= 0)
			close(fd);
		unlinkat(dirfd(folder), entry->d_name, 0);
	}
	if (folder)
		closedir(folder);
	rmdir(path);
	free(log);
}

/* Proofs first. */
static void list_findings(json_t *list, json_t *findings)
{
	const char *key;
	json_t *finding;

	for (int proofs = 1; proofs >= 0; proofs--) {
		json_object_foreach(findings, key, finding)
		{
			if (proofs ==
			    !strcmp(json_string_value(json_object_get(finding, "certainty")),
				    "proof"))
				json_array_append(list, finding);
		}
	}
}

json_t *check_summarise(const char *folder, bool whole_job, bool has_failed)
{
	json_t *findings = json_object(), *summary;
	struct utsname system = { 0 };
	const json_t *checked;
	const char *verdict;

	uname(&system);
	summary = json_pack("{si sn so ss si s[] s{si s[] si si si si si si} s[] s[]}", "format", 1,
			    "verdict", "host", tool_string(system.nodename), "protection", "none",
			    "covered", 0, "findings", "checked", "processes", 0, "ranks",
			    "job_ranks", 0, "spawned", 0, "job_spawned", 0, "buffers", 0,
			    "registrations", 0, "posts", 0, "incomplete", "unseen");
	checked = json_object_get(summary, "checked");
	read_logs(summary, findings, folder);
	list_findings(json_object_get(summary, "findings"), findings);
	if (tool_number(checked, "processes") == 0)
		say(summary, "incomplete", "no call of MPI or verbs was seen: ",
		    "the program makes none, links them statically, or runs on other hosts");
	else if (has_failed && tool_number(checked, "buffers") + tool_number(checked, "posts") == 0)
		say(summary, "incomplete", "the program failed before it used any buffer", "");
	else if (whole_job && (double)json_array_size(json_object_get(checked, "ranks")) <
				      tool_number(checked, "job_ranks"))
		say(summary, "incomplete", "some ranks were not watched: ",
		    "put omh check after the launcher, as in mpirun omh check -- PROGRAM");
	if (tool_number(checked, "spawned") < tool_number(checked, "job_spawned"))
		say(summary, "incomplete", "spawned processes were not checked: ",
		    "on one host, put omh check before the launcher, as in omh check -- mpirun PROGRAM");
	verdict = json_object_size(findings)				    ? "findings"
		  : json_array_size(json_object_get(summary, "incomplete")) ? "incomplete"
									    : "clean";
	json_object_set_new(summary, "verdict", json_string(verdict));
	json_decref(findings);
	return summary;
}
