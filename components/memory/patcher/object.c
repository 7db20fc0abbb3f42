/* Reads the tables of a loaded ELF object in place. The caller keeps the object loaded. */
#include "object.h"

#include <string.h>

#define SMALLEST_PAGE 4096
#define LONGEST_FINI 64

static const struct omh_span none;

static const Elf64_Phdr *find_segment(const struct omh_object *object, uint32_t type,
				      uint32_t flags, size_t index)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		if (segment->p_type == type && (segment->p_flags & flags) == flags && !index--)
			return segment;
	}
	return NULL;
}

static struct omh_span span_at(uintptr_t start, size_t length)
{
	return start + length < start
		       ? none
		       : (struct omh_span){ (uint8_t *)start, (uint8_t *)(start + length) };
}

/* How many bytes can be read from an address, which must have this alignment. */
static size_t room_at(const struct omh_object *object, uintptr_t address, size_t alignment)
{
	for (size_t i = 0; i < object->segment_count && !(address % alignment); i++) {
		const Elf64_Phdr *load = &object->segments[i];
		const uintptr_t offset = address - object->base - load->p_vaddr;

		if (load->p_type == PT_LOAD && load->p_flags & PF_R && offset < load->p_filesz)
			return load->p_filesz - offset;
	}
	return 0;
}

/* The part of a segment that is loaded. Tools that add notes can leave them outside. */
static struct omh_span contents(const struct omh_object *object, const Elf64_Phdr *segment,
				size_t alignment)
{
	if (!segment)
		return none;

	const uintptr_t start = object->base + segment->p_vaddr;
	const size_t room = room_at(object, start, alignment);

	return span_at(start, room < segment->p_filesz ? room : segment->p_filesz);
}

bool omh_object_read(struct omh_object *object, const char *name, const void *header)
{
	const Elf64_Ehdr *elf = header;
	const Elf64_Phdr *first;

	if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 || elf->e_phoff % 8 ||
	    elf->e_phoff > SMALLEST_PAGE ||
	    elf->e_phnum * sizeof(*first) > SMALLEST_PAGE - elf->e_phoff)
		return false;
	*object = (struct omh_object){ name, 0, (const void *)((const char *)elf + elf->e_phoff),
				       elf->e_phnum };
	first = find_segment(object, PT_LOAD, 0, 0);
	if (first)
		object->base = (uintptr_t)header - (first->p_vaddr - first->p_offset);
	return first;
}

struct omh_span omh_object_text(const struct omh_object *object, size_t index)
{
	const Elf64_Phdr *segment = find_segment(object, PT_LOAD, PF_R | PF_X, index);

	return segment ? span_at(object->base + segment->p_vaddr, segment->p_filesz) : none;
}

bool omh_object_has_plain_text(const struct omh_object *object)
{
	const Elf64_Phdr *segment;

	for (size_t i = 0; (segment = find_segment(object, PT_LOAD, PF_X, i)); i++)
		if ((segment->p_flags & (PF_R | PF_W)) != PF_R || !omh_object_text(object, i).start)
			return false;
	return true;
}

/* Each part of a note is padded to the segment's alignment. */
static bool lists_owner(struct omh_span notes, size_t unit, const char *owner)
{
	const size_t size = strlen(owner) + 1;

	for (size_t at = 0; at + sizeof(Elf64_Nhdr) + size <= omh_span_length(notes);) {
		const Elf64_Nhdr *note = (const void *)(notes.start + at);

		if (note->n_namesz >= size && !memcmp(note + 1, owner, size))
			return true;
		at = (at + sizeof(*note) + note->n_namesz + unit - 1) & -unit;
		at = (at + note->n_descsz + unit - 1) & -unit;
	}
	return false;
}

bool omh_object_has_note(const struct omh_object *object, const char *owner)
{
	const Elf64_Phdr *segment;

	for (size_t i = 0; (segment = find_segment(object, PT_NOTE, 0, i)); i++)
		if (lists_owner(contents(object, segment, 4), segment->p_align == 8 ? 8 : 4, owner))
			return true;
	return false;
}

static const Elf64_Dyn *find_entry(const struct omh_object *object, Elf64_Sxword tag)
{
	const struct omh_span all = contents(object, find_segment(object, PT_DYNAMIC, 0, 0), 8);
	const Elf64_Dyn *entries = (const void *)all.start;

	for (size_t i = 0; i < omh_span_length(all) / sizeof(*entries) && entries[i].d_tag; i++)
		if (entries[i].d_tag == tag)
			return &entries[i];
	return NULL;
}

/* From where the entry points to the end of that segment. */
static struct omh_span find_table(const struct omh_object *object, Elf64_Sxword tag,
				  size_t alignment)
{
	const Elf64_Dyn *entry = find_entry(object, tag);
	uintptr_t address;

	if (!entry)
		return none;
	/* The loader relocates only some of these, and only where it can write them. */
	address = entry->d_un.d_ptr + (entry->d_un.d_ptr < object->base ? object->base : 0);
	return span_at(address, room_at(object, address, alignment));
}

bool omh_object_relocates_text(const struct omh_object *object)
{
	const Elf64_Dyn *flags = find_entry(object, DT_FLAGS);

	return find_entry(object, DT_TEXTREL) || (flags && flags->d_un.d_val & DF_TEXTREL);
}

static const char *string_at(struct omh_span names, size_t offset)
{
	const size_t size = omh_span_length(names);
	const size_t most = size - offset < SMALLEST_PAGE ? size - offset : SMALLEST_PAGE;

	return offset < size && memchr(names.start + offset, 0, most)
		       ? (const char *)names.start + offset
		       : "";
}

const char *omh_object_soname(const struct omh_object *object)
{
	const Elf64_Dyn *entry = find_entry(object, DT_SONAME);

	return entry ? string_at(find_table(object, DT_STRTAB, 1), entry->d_un.d_val) : "";
}

/* The indexes of the symbols that may have this name. */
static void find_candidates(const struct omh_object *object, const char *name, size_t *first,
			    size_t *end)
{
	struct omh_span span = find_table(object, DT_GNU_HASH, 4);
	const uint32_t *table = (const void *)span.start;
	const size_t words = omh_span_length(span) / sizeof(*table);
	uint32_t hash = 5381;

	*first = *end = 0;
	if (words < 4) {
		span = find_table(object, DT_HASH, 4);
		*end = omh_span_length(span) >= 8 ? ((const uint32_t *)span.start)[1] : 0;
		return;
	}
	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;

	/* Bucket count, first symbol, filter size, filter shift; filter; buckets; chains. */
	const size_t buckets = 4 + 2 * (size_t)table[2], chains = buckets + table[0];

	if (!table[0] || chains > words || table[buckets + hash % table[0]] < table[1])
		return;
	*first = *end = table[buckets + hash % table[0]];
	for (size_t link = chains + *first - table[1]; *first && link < words; link++) {
		++*end;
		if (table[link] & 1)
			break;
	}
}

struct omh_span omh_object_symbol(const struct omh_object *object, const char *name)
{
	const struct omh_span table = find_table(object, DT_SYMTAB, 8);
	const struct omh_span names = find_table(object, DT_STRTAB, 1);
	const Elf64_Sym *symbols = (const void *)table.start;
	size_t i, end;

	for (find_candidates(object, name, &i, &end);
	     i < end && i < omh_span_length(table) / sizeof(*symbols); i++)
		if (symbols[i].st_shndx != SHN_UNDEF &&
		    !strcmp(string_at(names, symbols[i].st_name), name))
			return span_at(object->base + symbols[i].st_value, symbols[i].st_size);
	return none;
}

bool omh_object_imports(const struct omh_object *object, const char *name)
{
	const struct omh_span table = find_table(object, DT_SYMTAB, 8);
	const struct omh_span names = find_table(object, DT_STRTAB, 1);
	const Elf64_Sym *symbols = (const void *)table.start;
	struct omh_span hash = find_table(object, DT_GNU_HASH, 4);

	if (omh_span_length(hash) < 8)
		hash = find_table(object, DT_HASH, 4);

	/* The second word of one counts the symbols that it leaves out, and of the other all. */
	const size_t count = omh_span_length(hash) < 8 ? 0 : ((const uint32_t *)hash.start)[1];

	for (size_t i = 0; i < count && i < omh_span_length(table) / sizeof(*symbols); i++)
		if (symbols[i].st_shndx == SHN_UNDEF &&
		    !strcmp(string_at(names, symbols[i].st_name), name))
			return true;
	return false;
}

/* Version 1, with the encodings that every linker chooses: 32 bits, from the table's start. */
struct unwind_table {
	uint8_t format[4];
	int32_t frames;
	uint32_t count;
	struct {
		int32_t start, frame;
	} rows[];
};

static const struct unwind_table *find_unwind_table(const struct omh_object *object)
{
	const struct omh_span all =
		contents(object, find_segment(object, PT_GNU_EH_FRAME, 0, 0), 4);
	const struct unwind_table *table = (const void *)all.start;

	if (omh_span_length(all) < sizeof(*table) ||
	    memcmp(table->format, "\x01\x1b\x03\x3b", 4) != 0 || !table->count ||
	    table->count > (omh_span_length(all) - sizeof(*table)) / sizeof(*table->rows))
		return NULL;
	return table;
}

bool omh_object_has_unwind_table(const struct omh_object *object)
{
	return find_unwind_table(object);
}

static uintptr_t relative(const void *origin, int32_t distance)
{
	return (uintptr_t)origin + (uintptr_t)(intptr_t)distance;
}

static struct omh_span function_in_row(const struct omh_object *object,
				       const struct unwind_table *table, size_t row)
{
	const uintptr_t start = relative(table, table->rows[row].start);
	const struct {
		int32_t length, common, start; /* start is from its own address */
		uint32_t size;
	} *frame = (const void *)relative(table, table->rows[row].frame);

	/* Another encoding of the frame would not give the same start. */
	if (room_at(object, (uintptr_t)frame, 4) < sizeof(*frame) ||
	    relative(&frame->start, frame->start) != start ||
	    room_at(object, start, 1) < frame->size)
		return none;
	return span_at(start, frame->size);
}

struct omh_span omh_object_function(const struct omh_object *object, const uint8_t *address)
{
	const struct unwind_table *table = find_unwind_table(object);
	struct omh_span function;
	size_t low = 0;

	if (!table)
		return none;
	for (size_t high = table->count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		if (relative(table, table->rows[middle].start) <= (uintptr_t)address)
			low = middle;
		else
			high = middle;
	}
	function = function_in_row(object, table, low);
	return omh_span_has(function, address) ? function : none;
}

/* Such linkers lay a segment out as symbols, .init, the other code, .fini, constants, unwind table.
 */
struct omh_span omh_object_code(const struct omh_object *object, struct omh_span text)
{
	const Elf64_Phdr *segment = find_segment(object, PT_GNU_EH_FRAME, 0, 0);
	const struct unwind_table *table;

	if (!omh_span_has(text, contents(object, segment, 4).start) ||
	    !(table = find_unwind_table(object)))
		return text;

	uint8_t *const init = find_table(object, DT_INIT, 1).start;
	uint8_t *const fini = find_table(object, DT_FINI, 1).start;
	const struct omh_span first = function_in_row(object, table, 0);
	const struct omh_span last = function_in_row(object, table, table->count - 1);
	struct omh_span code = text;

	/* A program can name any function as either, and then it is no bound. */
	if (omh_span_has(text, init) && init <= first.start)
		code.start = init;
	if (omh_span_has(code, fini) && last.end && last.end - fini <= LONGEST_FINI &&
	    code.end - fini > LONGEST_FINI)
		code.end = fini + LONGEST_FINI;
	return code;
}
