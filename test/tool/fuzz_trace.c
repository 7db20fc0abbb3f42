/* For libFuzzer: any bytes give a refusal with file and line, or a whole report. */
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/report/runs.h"
#include "contrib/omh/tool.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	return replay_prepare();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct runs runs = { .options = { 4096, { 16, 0.06 }, true } };
	struct recording *recording = tool_allocate(1, sizeof(*recording));
	const json_t *job;
	json_t *report;

	if (reader_attach(&recording->reader, fmemopen((void *)data, size, "r"), "input"))
		abort();
	if (!recording_read(recording, runs.options.min_size, NULL))
		runs_add(&runs, recording);
	report = runs_finish(&runs);
	job = json_object_get(report, "job");
	if (report ? !job || json_array_size(json_object_get(report, "processes")) != 1
		   : strncmp(recording->reader.error, "input:", 6) != 0)
		abort();
	if (tool_number(job, "hits") > tool_number(job, "requests") ||
	    tool_number(job, "saved_seconds") < 0)
		abort();
	recording_free(recording);
	json_decref(report);
	return 0;
}
