/* For libFuzzer: any bytes give a refusal with file and line, or a whole report. */
#include <stdlib.h>
#include <string.h>

#include "contrib/omh/report/analysis.h"
#include "contrib/omh/tool.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct analysis analysis = {
		.min_size = 4096, .base_us = 16, .byte_ns = 0.06, .with_charts = true
	};
	struct reader reader;
	const json_t *job;
	json_t *report;
	int error;

	reader_attach(&reader, fmemopen((void *)data, size, "r"), "input");
	analysis_begin(&analysis);
	error = analysis_add(&analysis, &reader);
	reader_close(&reader);
	report = analysis_finish(&analysis);
	job = json_object_get(report, "job");
	if (!job || json_array_size(json_object_get(report, "processes")) != !error ||
	    (error && strncmp(reader.error, "input:", 6) != 0) ||
	    tool_number(job, "hits") > tool_number(job, "requests") ||
	    tool_number(job, "saved_seconds") < 0)
		abort();
	json_decref(report);
	return 0;
}
