/* What the checks of omh doctor share. */
#ifndef OMH_DOCTOR_H
#define OMH_DOCTOR_H

#include <stdbool.h>

#include "contrib/omh/tool.h"

enum doctor_status {
	DOCTOR_OK,
	DOCTOR_NOTE,
	DOCTOR_WARNING,
	DOCTOR_FAILURE
};

struct doctor_options {
	bool json, verbose;
	const char *mpi_option; /* as it was typed, or NULL */
	const char *library;	/* its value, or NULL */
};

#define DOCTOR_HOST_SIZE 65
/* In an array of that size. */
const char *doctor_host(void);

/* Prints the findings and the verdict. more holds "routes" and any other fields, and is dropped. */
void doctor_conclude(const char *verdict, const char *summary, const char *covers, json_t *more,
		     const struct doctor_options *options);

/* Records a finding. remedy may be NULL. */
__attribute__((format(printf, 4, 5))) void doctor_find(const char *check, enum doctor_status status,
						       const char *remedy, const char *format, ...);

/* Text that is cut short, rather than overflowing. */
struct doctor_text {
	char bytes[1024];
};
/* Appends, after the separator if the text is not empty. */
void doctor_append(struct doctor_text *text, const char *separator, const char *item);
/* Runs ask in a silent child with a time limit, for what may crash, hang or start hooks. */
bool doctor_ask_child(void (*ask)(struct doctor_text *answer), struct doctor_text *answer);
void doctor_silence(void);

#endif
