/* The document of analysis.h, for people. */
#ifndef OMH_RENDER_H
#define OMH_RENDER_H

#include <jansson.h>
#include <stdio.h>

void render_text(FILE *stream, const json_t *report);
void render_page(FILE *stream, const json_t *report);

#endif
