/* A free that leaves one block alone, so that a planted bug is seen and does not crash the job. */
void *spared;

void __libc_free(void *block);
void free(void *block);

void free(void *block)
{
	if (block != spared)
		__libc_free(block);
}
