/* What the commands of omh share. */
#ifndef OMH_TOOL_H
#define OMH_TOOL_H

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#define EXIT_USAGE 2

/* argv[0] is the command's name. Each gives the exit status. */
int omh_check_main(int argc, char **argv);
int omh_doctor_main(int argc, char **argv);
int omh_env_main(int argc, char **argv);
int omh_info_main(int argc, char **argv);
int omh_protect_main(int argc, char **argv);
int omh_report_main(int argc, char **argv);
int omh_run_main(int argc, char **argv);
int omh_summary_main(int argc, char **argv);

/* "omh: ..." on stderr, made printable. Returns status; EXIT_USAGE adds where the help is. */
__attribute__((format(printf, 2, 3))) int tool_fail(int status, const char *format, ...);
/* For what getopt_long returned, given an option string that starts with ':'. */
int tool_bad_option(int option, char **argv);

/* Any bytes as a JSON string: what is not UTF-8 becomes U+FFFD. */
json_t *tool_string(const char *text);
/* Any bytes for a terminal: what is not UTF-8, or is a control character, becomes '?'. */
void tool_print(FILE *stream, const char *text);
/* Stops at INT64_MAX. */
json_t *tool_integer(uint64_t value);
/* A member of an object, or 0. */
double tool_number(const json_t *object, const char *key);
/* A member of an object, or "". */
const char *tool_text(const json_t *object, const char *key);
/* Puts the least key first. Equal ones keep their order. */
void tool_sort(json_t *list, double (*key)(const json_t *item));
/* Prints the document and drops it. */
void tool_print_json(json_t *document);

/* Quantities for people, as in printf("%s", tool_bytes(n).text). */
struct words {
	char text[32];
};
struct words tool_bytes(double bytes);
struct words tool_seconds(double seconds);
struct words tool_percent(double part, double whole);

/* calloc that exits on failure. */
void *tool_allocate(size_t count, size_t size);

#endif
