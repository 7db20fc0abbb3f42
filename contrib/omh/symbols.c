/* Looks places up with elfutils' libdw. A build without it gives module and offset alone. */
#include "symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tool.h"

bool symbols_is_system_header(const char *file)
{
	return strstr(file, "/include/c++/") || !strncmp(file, "/usr/include/", 13);
}

#ifdef HAVE_LIBDW
#include <dlfcn.h>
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

struct line {
	const char *function, *file;
	int number;
};

static Dwarf_Word number_in(Dwarf_Die *scope, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(scope, name, &attribute), &number);
	return number;
}

/* Only the debugging information knows of a function that was inlined. One from a system header,
 * such as a vector's destructor, gives way to the line that called it. */
static void find_function(Dwfl_Module *module, Dwarf_Addr address, struct line *line)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias), *inner = NULL,
		  *scopes = NULL;
	const int count = unit && dwarf_getscopes(unit, address - bias, &inner) > 0
				  ? dwarf_getscopes_die(inner, &scopes)
				  : 0;
	Dwarf_Files *files;

	for (int i = 0; i < count && !line->function; i++) {
		const int tag = dwarf_tag(&scopes[i]);

		if (tag == DW_TAG_inlined_subroutine && line->file &&
		    symbols_is_system_header(line->file) &&
		    !dwarf_getsrcfiles(unit, &files, NULL)) {
			line->file = dwarf_filesrc(files, number_in(&scopes[i], DW_AT_call_file),
						   NULL, NULL);
			line->number = (int)number_in(&scopes[i], DW_AT_call_line);
		} else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram) {
			line->function = dwarf_diename(&scopes[i]);
		}
	}
	free(inner);
	free(scopes);
}

/* Where there are C++ programs there is libstdc++, so omh need not link it. */
static json_t *demangled(const char *name)
{
	void *library = strncmp(name, "_Z", 2) ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
	char *(*demangle)(const char *, char *, size_t *, int *) =
		library ? dlsym(library, "__cxa_demangle") : NULL;
	char *plain = demangle ? demangle(name, NULL, NULL, NULL) : NULL;
	json_t *text = tool_string(plain ? plain : name);

	free(plain);
	return text;
}

/* gfortran calls the procedure step of the module halo __halo_MOD_step. */
static json_t *plain_name(const char *name)
{
	json_t *text = demangled(name), *plain;
	const char *whole = json_string_value(text), *mark = strstr(whole, "_MOD_");

	if (strncmp(whole, "__", 2) != 0 || !mark || mark <= whole + 2)
		return text;
	plain = json_sprintf("%.*s::%s", (int)(mark - whole - 2), whole + 2, mark + 5);
	json_decref(text);
	return plain;
}

static void look_up(json_t *place, const char *path, uint64_t address)
{
	Dwfl_Module *module = open_module(path);
	Dwfl_Line *row = module ? dwfl_module_getsrc(module, address) : NULL;
	struct line line = { 0 };
	const char *name;
	GElf_Off within;
	GElf_Sym symbol;

	if (!module)
		return;
	line.file = row ? dwfl_lineinfo(row, NULL, &line.number, NULL, NULL, NULL) : NULL;
	find_function(module, address, &line);
	if (!line.function &&
	    (name = dwfl_module_addrinfo(module, address, &within, &symbol, NULL, NULL, NULL)) &&
	    within < symbol.st_size)
		line.function = name;
	if (line.function)
		json_object_set_new(place, "function", plain_name(line.function));
	if (line.file && line.number) {
		json_object_set_new(place, "file", tool_string(line.file));
		json_object_set_new(place, "line", json_integer(line.number));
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
