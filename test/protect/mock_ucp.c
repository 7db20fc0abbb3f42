/* Built as libucp: an old UCX, whose main shows the variables that its configuration would read. */
#include <stdio.h>
#include <stdlib.h>

void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release);
void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release)
{
	*major = 1, *minor = 13, *release = 1;
}

int ucp_config_read(const char *prefix, const char *file, void **config);
int ucp_config_read(const char *prefix, const char *file, void **config)
{
	const char *cache = getenv("UCX_RCACHE_ENABLE"), *methods = getenv("UCX_IB_REG_METHODS");

	(void)prefix, (void)file, (void)config;
	printf("cache=%s methods=%s\n", cache ? cache : "", methods ? methods : "");
	return 0;
}

int main(void);
int main(void)
{
	return ucp_config_read(NULL, NULL, NULL);
}
