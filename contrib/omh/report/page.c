/* Writes page.html with the report inside it. The page's script does the drawing. */
#include <string.h>

#include "render.h"

#define PAGE_MARK "/*REPORT*/"

extern const char page[];
__asm__(".pushsection .rodata\n"
	".globl page\n"
	"page: .incbin \"" PAGE_FILE "\"\n"
	".byte 0\n"
	".popsection");

/* In a script element only "<" can start markup, and JSON has it only inside strings. */
static int put_script_safe(const char *json, size_t length, void *stream)
{
	for (size_t i = 0; i < length; i++)
		if (json[i] == '<')
			fputs("\\u003c", stream);
		else
			fputc(json[i], stream);
	return 0;
}

void render_page(FILE *stream, const json_t *report)
{
	const char *mark = strstr(page, PAGE_MARK);

	fwrite(page, 1, (size_t)(mark - page), stream);
	json_dump_callback(report, put_script_safe, stream,
			   JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	fputs(mark + strlen(PAGE_MARK), stream);
}
