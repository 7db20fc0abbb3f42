/* Looks places up with elfutils' libdw. A build without it gives module and offset alone. */
#include "symbols.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tool.h"

#ifdef HAVE_LIBDW
#include <dwarf.h>
#include <elfutils/libdwfl.h>

/* Each file is opened once, and stays open until omh ends. */
static Dwfl_Module *open_module(const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	static struct opened {
		struct opened *next;
		Dwfl *session;
		Dwfl_Module *module;
		char path[];
	} * list;
	struct opened *opened;
	struct stat status;

	for (opened = list; opened; opened = opened->next)
		if (!strcmp(opened->path, path))
			return opened->module;
	opened = tool_allocate(1, sizeof(*opened) + strlen(path) + 1);
	memcpy(opened->path, path, strlen(path));
	opened->next = list;
	list = opened;
	/* The name comes from a file, and opening a pipe would wait for ever. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	opened->session = dwfl_begin(&callbacks);
	if (!opened->session)
		return NULL;
	opened->module = dwfl_report_elf(opened->session, path, path, -1, 0, true);
	dwfl_report_end(opened->session, NULL, NULL);
	return opened->module;
}

/* Only the debugging information knows of a function that was inlined. */
static const char *function_at(Dwfl_Module *module, Dwarf_Addr address)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *scopes = NULL;
	const int count = unit ? dwarf_getscopes(unit, address - bias, &scopes) : 0;
	const char *name = NULL;
	GElf_Off within;
	GElf_Sym symbol;

	for (int i = 0; i < count && !name; i++)
		if (dwarf_tag(&scopes[i]) == DW_TAG_subprogram ||
		    dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine)
			name = dwarf_diename(&scopes[i]);
	free(scopes);
	if (name)
		return name;
	name = dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL);
	return name && within < symbol.st_size ? name : NULL;
}

static void look_up(json_t *place, const char *path, uint64_t address)
{
	Dwfl_Module *module = open_module(path);
	Dwfl_Line *row = module ? dwfl_module_getsrc(module, address) : NULL;
	const char *function = module ? function_at(module, address) : NULL;
	int line = 0;
	const char *file = row ? dwfl_lineinfo(row, NULL, &line, NULL, NULL, NULL) : NULL;

	if (function)
		json_object_set_new(place, "function", tool_string(function));
	if (file && line) {
		json_object_set_new(place, "file", tool_string(file));
		json_object_set_new(place, "line", json_integer(line));
	}
}
#else
#define look_up(place, path, address) ((void)0)
#endif

static const char *member(const json_t *place, const char *key)
{
	return json_string_value(json_object_get(place, key));
}

static json_t *describe(const char *module, uint64_t offset, bool read_file)
{
	json_t *place =
		json_pack("{so so}", "module", tool_string(module), "offset", tool_integer(offset));
	const char *function, *file, *name = basename(member(place, "module"));
	json_t *text;

	/* A return address may belong to the next line already. */
	if (read_file)
		look_up(place, module, offset - 1);
	function = member(place, "function");
	file = member(place, "file");
	if (file)
		text = json_sprintf("%s%s%s:%.0f", function ? function : "", function ? " at " : "",
				    basename(file), tool_number(place, "line"));
	else if (function)
		text = json_sprintf("%s (%s+%#" PRIx64 ")", function, name, offset);
	else
		text = json_sprintf("%s+%#" PRIx64, name, offset);
	json_object_set_new(place, "text", text);
	return place;
}

json_t *symbols_place(const char *module, uint64_t offset)
{
	return describe(module, offset, true);
}

json_t *symbols_bare_place(const char *module, uint64_t offset)
{
	return describe(module, offset, false);
}
