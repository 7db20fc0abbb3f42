#include "answer.h"

#include <stdarg.h>
#include <sys/param.h>

#include "contrib/omh/tool.h"

struct question {
	json_t *report;
	const json_t *job;
	const struct sight *sight;
	const char *where;
	double traced, lost;
};

/* Adds a sentence to a text of the report. */
__attribute__((format(printf, 3, 4))) static void say(json_t *report, const char *key,
						      const char *format, ...)
{
	const char *before = tool_text(report, key);
	json_t *sentence;
	va_list arguments;

	va_start(arguments, format);
	sentence = json_vsprintf(format, arguments);
	va_end(arguments);
	json_object_set_new(report, key,
			    json_sprintf("%s%s%s", before, *before ? " " : "",
					 sentence ? json_string_value(sentence) : ""));
	json_decref(sentence);
}

/* The traced run need not have registered anything, so a modelled time can exceed it. */
static struct words share_of(const struct question *question, double seconds)
{
	return seconds > question->traced ? (struct words){ "100% or more" }
					  : tool_percent(seconds, question->traced);
}

static bool matters(const struct question *question, double seconds)
{
	return seconds > 0 && seconds >= ANSWER_NEGLIGIBLE * question->traced;
}

/* Why the traces give no figure, or NULL. */
static const char *obstacle(const struct question *question)
{
	const struct sight *sight = question->sight;

	if (sight->is_blind)
		return "releases were not seen";
	if (tool_number(question->job, "requests") > 0)
		return NULL;
	if (sight->has_unseen)
		return "MPI calls went unseen";
	if (sight->has_cut && !sight->has_small && !sight->has_packed)
		return "they show no communication before the cut";
	return NULL;
}

static void say_why_none(const struct question *question, const char *key, const char *lead)
{
	const double min_size = tool_number(json_object_get(question->report, "model"), "min_size");

	if (question->sight->has_small || question->sight->has_packed)
		say(question->report, key, "%s: every buffer is under %s%s, and MPI copies those.",
		    lead, tool_bytes(min_size).text,
		    question->sight->has_packed ? " or has gaps" : "");
	else
		say(question->report, key, "%s: these traces show no communication.", lead);
}

/* What a cache saves over having none. */
static void add_sizing(const struct question *question)
{
	const double saved = tool_number(question->job, "saved_seconds");
	const double bytes = tool_number(question->job, "cache_bytes");
	json_t *report = question->report;

	if (bytes > 0)
		say(report, "sizing",
		    "A cache of %s would save %s in %s, which is %s of the traced time.",
		    tool_bytes(bytes).text, tool_seconds(saved).text, question->where,
		    share_of(question, saved).text);
	else if (obstacle(question))
		say(report, "sizing", "These traces cannot tell what a cache would save: %s.",
		    obstacle(question));
	else if (tool_number(question->job, "requests") > 0)
		say(report, "sizing",
		    "A cache would save nothing: buffers are seldom used twice before their pages are released.");
	else
		say_why_none(question, "sizing", "A cache would save nothing");
}

static void say_registering(const struct question *question)
{
	const json_t *worst = json_array_get(json_object_get(question->report, "places"), 0);
	const char *sent = tool_text(json_object_get(worst, "sent"), "text");
	const char *freed = tool_text(json_object_get(worst, "freed"), "text");
	json_t *report = question->report;

	if (obstacle(question))
		say(report, "answer", "These traces cannot tell what registering memory costs: %s.",
		    obstacle(question));
	else if (tool_number(question->job, "requests") == 0)
		say_why_none(question, "answer",
			     "0% of the traced time goes to registering memory");
	else
		say(report, "answer",
		    "%s of the traced time goes to registering memory, despite a cache: %s in %s.",
		    share_of(question, question->lost).text, tool_seconds(question->lost).text,
		    question->where);
	if (!obstacle(question) && *sent && *tool_text(worst, "cure"))
		say(report, "answer", "%s has its buffers registered again and again: they %s%s%s.",
		    sent, tool_text(worst, "cause"), *freed ? " in " : "", freed);
}

static void say_churn(const struct question *question, double share)
{
	say(question->report, "answer",
	    "About %.0f%% of the processor time goes to memory that malloc gives back and takes again.",
	    100 * share);
}

void answer_add(json_t *report, const struct sight *sight, unsigned processes)
{
	const json_t *job = json_object_get(report, "job"), *cut = json_object_get(report, "cut");
	const struct question question = { report,
					   job,
					   sight,
					   processes > 1 ? "each process" : "this process",
					   tool_number(job, "seconds"),
					   sight->is_blind ? 0 : tool_number(job, "lost_seconds") };
	const double churn = tool_number(report, "churn") >= ANSWER_NEGLIGIBLE
				     ? tool_number(report, "churn")
				     : 0;
	const double with_cut = sight->is_blind ? 0 : tool_number(cut, "seconds");
	const double most = MAX(question.lost, with_cut);
	const double registering = most > question.traced ? 1
				   : most > 0		  ? most / question.traced
							  : 0;
	const bool can_gain = churn > 0 || matters(&question, most) ||
			      json_array_size(json_object_get(report, "remedies"));
	const bool is_unknown = obstacle(&question) || sight->has_unseen;

	add_sizing(&question);
	if (churn > registering)
		say_churn(&question, churn);
	if (with_cut > question.lost && matters(&question, with_cut))
		say(report, "answer",
		    "%s of the traced time goes to registering memory if %s carries the messages, "
		    "since the job's %s cut its cache down. Without that:",
		    share_of(&question, with_cut).text, tool_text(cut, "runtime"),
		    tool_text(cut, "settings"));
	say_registering(&question);
	if (churn > 0 && churn <= registering)
		say_churn(&question, churn);
	if (sight->has_unseen && !obstacle(&question))
		say(report, "answer", "Some MPI calls went unseen, so it may be more.");
	else if (!can_gain && !is_unknown)
		say(report, "answer", "There is nothing to gain.");
	json_object_set_new(report, "share", json_real(MAX(registering, churn)));
	json_object_set_new(report, "verdict",
			    json_string(can_gain     ? "lost"
					: is_unknown ? "unknown"
						     : "negligible"));
}
