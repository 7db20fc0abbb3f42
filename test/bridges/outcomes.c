/* outcomes FILE...: prints each outcome that a bridge has left, as omh protect would read it. */
#include "components/bridge/job/outcome.h"
#include "runtime.h"

int main(int argc, char **argv)
{
	static const char *const words[] = { "unprotected", "fed", "fed-strict", "cached" };

	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rb");
		struct omh_outcome outcome;

		CHECK(file && fread(&outcome, sizeof(outcome), 1, file) == 1 && fclose(file) == 0);
		CHECK(outcome.format == OMH_OUTCOME_FORMAT && outcome.protection <= OMH_CACHED);
		printf("%s of %s: %s registered=%u hits=%llu misses=%llu why=%s\n", outcome.bridge,
		       outcome.runtime, words[outcome.protection], outcome.registered,
		       (unsigned long long)outcome.hits, (unsigned long long)outcome.misses,
		       outcome.why);
	}
	return 0;
}
