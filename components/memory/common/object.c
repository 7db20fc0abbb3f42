/* Reads the tables of a loaded ELF object in place. The caller keeps the object loaded. */
#include "object.h"

#include <string.h>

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
	return (struct omh_span){ (uint8_t *)start, (uint8_t *)(start + length) };
}

bool omh_object_read(struct omh_object *object, const char *name, const void *header)
{
	const Elf64_Ehdr *elf = header;
	const Elf64_Phdr *first;

	if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0)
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

/* Each part of a note is padded to the segment's alignment. */
static bool lists_owner(const uint8_t *notes, const Elf64_Phdr *segment, const char *owner)
{
	const size_t unit = segment->p_align == 8 ? 8 : 4, size = strlen(owner) + 1;

	for (size_t at = 0; at + sizeof(Elf64_Nhdr) + size <= segment->p_filesz;) {
		const Elf64_Nhdr *note = (const void *)(notes + at);

		if (note->n_namesz >= size && !memcmp(note + 1, owner, size))
			return true;
		at = (at + sizeof(*note) + note->n_namesz + unit - 1) & -unit;
		at = (at + note->n_descsz + unit - 1) & -unit;
	}
	return false;
}

/* Tools that add notes to a finished file can leave them outside what is loaded. */
static bool is_loaded(const struct omh_object *object, const Elf64_Phdr *part)
{
	const Elf64_Phdr *load;

	for (size_t i = 0; (load = find_segment(object, PT_LOAD, PF_R, i)); i++)
		if (part->p_vaddr >= load->p_vaddr &&
		    part->p_vaddr + part->p_filesz <= load->p_vaddr + load->p_filesz)
			return true;
	return false;
}

bool omh_object_has_note(const struct omh_object *object, const char *owner)
{
	const Elf64_Phdr *segment;

	for (size_t i = 0; (segment = find_segment(object, PT_NOTE, 0, i)); i++)
		if (is_loaded(object, segment) &&
		    lists_owner((const uint8_t *)(object->base + segment->p_vaddr), segment, owner))
			return true;
	return false;
}

static const void *find_table(const struct omh_object *object, Elf64_Sxword tag)
{
	const Elf64_Phdr *segment = find_segment(object, PT_DYNAMIC, 0, 0);

	if (!segment)
		return NULL;
	for (const Elf64_Dyn *entry = (const void *)(object->base + segment->p_vaddr); entry->d_tag;
	     entry++) {
		uintptr_t address = entry->d_un.d_ptr;

		/* The loader relocates these only where it can write them. */
		if (entry->d_tag == tag)
			return (const void *)(address < object->base ? object->base + address
								     : address);
	}
	return NULL;
}

/* The indexes of the symbols that may have this name. */
static void find_candidates(const struct omh_object *object, const char *name, size_t *first,
			    size_t *end)
{
	const uint32_t *table = find_table(object, DT_GNU_HASH), *buckets;
	uint32_t hash = 5381;

	*first = *end = 0;
	if (!table) {
		table = find_table(object, DT_HASH);
		*end = table ? table[1] : 0;
		return;
	}
	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	/* Bucket count, first symbol, filter size, filter shift; filter; buckets; chains. */
	buckets = table + 4 + 2 * table[2];
	if (!table[0] || !buckets[hash % table[0]])
		return;
	*first = *end = buckets[hash % table[0]];
	while (!(buckets[table[0] + (*end)++ - table[1]] & 1))
		;
}

struct omh_span omh_object_symbol(const struct omh_object *object, const char *name)
{
	const Elf64_Sym *symbols = find_table(object, DT_SYMTAB);
	const char *names = find_table(object, DT_STRTAB);
	size_t i, end;

	if (!symbols || !names)
		return none;
	for (find_candidates(object, name, &i, &end); i < end; i++)
		if (symbols[i].st_shndx != SHN_UNDEF && !strcmp(names + symbols[i].st_name, name))
			return span_at(object->base + symbols[i].st_value, symbols[i].st_size);
	return none;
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
	const Elf64_Phdr *segment = find_segment(object, PT_GNU_EH_FRAME, 0, 0);
	const struct unwind_table *table;

	if (!segment)
		return NULL;
	table = (const void *)(object->base + segment->p_vaddr);
	return !memcmp(table->format, "\x01\x1b\x03\x3b", 4) && table->count ? table : NULL;
}

static struct omh_span function_in_row(const struct unwind_table *table, size_t row)
{
	const struct {
		int32_t length, common, start; /* start is from its own address */
		uint32_t size;
	} *frame = (const void *)((const char *)table + table->rows[row].frame);
	const char *start = (const char *)table + table->rows[row].start;

	/* Another encoding of the frame would not give the same start. */
	return (const char *)&frame->start + frame->start == start
		       ? span_at((uintptr_t)start, frame->size)
		       : none;
}

struct omh_span omh_object_function(const struct omh_object *object, const uint8_t *address)
{
	const struct unwind_table *table = find_unwind_table(object);
	size_t low = 0;

	if (!table)
		return none;
	for (size_t high = table->count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		if ((const uint8_t *)table + table->rows[middle].start <= address)
			low = middle;
		else
			high = middle;
	}
	return omh_span_has(function_in_row(table, low), address) ? function_in_row(table, low)
								  : none;
}

struct omh_span omh_object_code(const struct omh_object *object)
{
	const struct unwind_table *table = find_unwind_table(object);
	uint8_t *end = table ? function_in_row(table, table->count - 1).end : NULL;

	return end ? (struct omh_span){ function_in_row(table, 0).start, end } : none;
}
