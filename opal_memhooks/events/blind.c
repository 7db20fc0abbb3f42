/* See blind.h. */
#include "events/blind.h"

#include <string.h>

#include "base/settings.h"
#include "base/text.h"

/* Later ones still count, but go unnamed. */
#define RECORDS 4

static struct records {
	_Atomic unsigned taken;
	struct record {
		_Atomic bool is_written;
		char object[96], why[128];
	} at[RECORDS];
} records[2]; /* by whether they are trusted */

static const char *base_name(const char *start, const char *end)
{
	while (end > start && end[-1] != '/')
		end--;
	return end;
}

bool omh_list_names(const char *list, const char *object)
{
	object = base_name(object, object + strlen(object));
	while (*list) {
		const size_t length = strcspn(list, ",:");
		const struct omh_text item = omh_text_trim(list, length);
		const char *const name = base_name(item.start, item.start + item.length);
		const size_t size = (size_t)(item.start + item.length - name);

		if (size && strncmp(name, object, size) == 0 &&
		    (!object[size] || object[size] == '.'))
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

void omh_append(char *text, size_t size, const char *first, const char *second)
{
	const char *const parts[] = { first, second };
	size_t length = strlen(text);

	/* A file's name can hold anything, and this text goes to a terminal. */
	for (size_t i = 0; i < 2; i++)
		for (const char *c = parts[i]; *c && length < size - 1; c++)
			text[length++] = (char)((unsigned char)*c < ' ' ? '?' : *c);
	text[length] = '\0';
}

static void add(struct records *list, const char *object, const char *why)
{
	struct record fresh = { 0 };
	unsigned place;

	omh_append(fresh.object, sizeof(fresh.object), object, "");
	for (const struct record *old = list->at; old < list->at + RECORDS; old++)
		if (old->is_written && strcmp(old->object, fresh.object) == 0)
			return;
	if (list->taken >= RECORDS || (place = list->taken++) >= RECORDS)
		return;
	omh_append(fresh.why, sizeof(fresh.why), why, "");
	memcpy(list->at[place].object, fresh.object, sizeof(fresh.object));
	memcpy(list->at[place].why, fresh.why, sizeof(fresh.why));
	list->at[place].is_written = true;
}

bool omh_blind_record(const char *object, const char *why)
{
	const bool trusted = omh_settings.trust && omh_list_names(omh_settings.trust, object);

	add(&records[trusted], object, why);
	return !trusted;
}

void omh_blind_forget(void)
{
	for (struct records *list = records; list < records + 2; list++) {
		for (unsigned i = 0; i < RECORDS; i++)
			list->at[i].is_written = false;
		list->taken = 0;
	}
}

void omh_append_blind_causes(char *text, size_t size)
{
	const struct record *const first = records[false].at;

	for (const struct record *r = first; r < first + RECORDS && r->is_written; r++) {
		omh_append(text, size, r == first ? "" : ", and ", r->object);
		omh_append(text, size, " ", r->why);
	}
}

bool omh_append_blind_names(char *text, size_t size, bool trusted)
{
	const struct record *const first = records[trusted].at;

	for (const struct record *r = first; r < first + RECORDS && r->is_written; r++)
		omh_append(text, size, r == first ? "" : ",", r->object);
	return first->is_written;
}
