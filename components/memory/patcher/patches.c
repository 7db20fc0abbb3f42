/*
 * Remembers each patch until its object is unloaded, so that it can be checked, and made again with
 * the same stub. Runs under the loader's lock, at omh_init and in hooks that have saved the
 * vectors.
 */
#include "patches.h"

#include "components/memory/common/calls.h"

#define MAX_PATCHES 1024
#define LONGEST_JUMP 16

struct omh_patched_text omh_patched_texts[OMH_TEXTS];
_Atomic size_t omh_patched_texts_used;

static struct patch {
	struct omh_site site;
	uint8_t *stub;
	uint64_t moved; /* a hash of the instructions that the stub repeats */
	bool is_displaced;
} patches[MAX_PATCHES];
static size_t patch_count;

/* An entry that overlaps these pages, or else an empty one, or NULL. */
static struct omh_patched_text *text_for(uintptr_t start, uintptr_t end)
{
	struct omh_patched_text *empty = NULL;

	for (struct omh_patched_text *text = omh_patched_texts;
	     text < omh_patched_texts + omh_patched_texts_used; text++) {
		if (start < text->end && end > text->start)
			return text;
		if (!text->end)
			empty = text;
	}
	if (!empty && omh_patched_texts_used < OMH_TEXTS)
		empty = &omh_patched_texts[omh_patched_texts_used++];
	return empty;
}

bool omh_patches_reserve(const struct omh_site *sites, size_t count)
{
	const uintptr_t start = omh_page_down((uintptr_t)sites->at);
	const uintptr_t end = omh_page_up((uintptr_t)sites[count - 1].call + 2);
	struct omh_patched_text *text = text_for(start, end);

	if (!text || count > OMH_BATCH || patch_count + count > MAX_PATCHES)
		return false;
	if (!text->end || start < text->start)
		text->start = start;
	if (end > text->end)
		text->end = end;
	return true;
}

static uint64_t hash_moved(const struct omh_site *site)
{
	uint64_t hash = 0;

	for (const uint8_t *byte = site->at; byte < site->call; byte++)
		hash = hash * 257 + *byte;
	return hash;
}

static struct patch *find(const struct omh_site *site)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (patch->site.at == site->at && patch->site.call == site->call &&
		    patch->site.landing == site->landing && patch->site.number == site->number &&
		    patch->moved == hash_moved(site))
			return patch;
	return NULL;
}

uint8_t *omh_patches_old_stub(const struct omh_site *site)
{
	const struct patch *patch = find(site);

	return patch ? patch->stub : NULL;
}

void omh_patches_add(const struct omh_site *site, uint8_t *stub)
{
	struct patch *patch = find(site);

	*(patch ? patch : &patches[patch_count++]) =
		(struct patch){ *site, stub, hash_moved(site), false };
}

/* No thread can be in a stub whose object is going. */
void omh_patches_forget(struct omh_span object)
{
	for (size_t i = patch_count; i--;) {
		const uintptr_t stub = (uintptr_t)patches[i].stub;

		if (!omh_span_has(object, patches[i].site.at))
			continue;
		if (stub == omh_page_down(stub))
			omh_syscall(SYS_munmap, stub, OMH_STUBS_SIZE, 0, 0, 0, 0);
		patches[i] = patches[--patch_count];
	}
	for (size_t i = 0; i < omh_patched_texts_used; i++)
		if (omh_span_has(object, (void *)omh_patched_texts[i].start))
			omh_patched_texts[i].end = 0;
}

/* It reads no further than the page, which may be the last of the text. */
static uint8_t *jump_target(uint8_t *at, const uint8_t *last)
{
	uint8_t *end = (uint8_t *)omh_page_up((uintptr_t)last + 1);

	return omh_code_jump_target(
		(struct omh_span){ at, end - at > LONGEST_JUMP ? at + LONGEST_JUMP : end });
}

static bool holds(const struct patch *patch)
{
	const struct omh_site *site = &patch->site;
	const uint8_t *target = jump_target(site->at, site->call + 1);

	if (!site->landing)
		return target == patch->stub;
	return target == site->landing && jump_target(site->landing, site->landing) == patch->stub;
}

bool omh_patches_hold(struct omh_span code, long number)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (omh_span_has(code, patch->site.at) &&
		    (number == OMH_ANY_NUMBER || number == patch->site.number) && holds(patch))
			return true;
	return false;
}

bool omh_patches_cover(struct omh_span code)
{
	bool has_any = false;

	for (struct patch *patch = patches; patch < patches + patch_count; patch++) {
		if (!omh_span_has(code, patch->site.at))
			continue;
		if (!holds(patch))
			return false;
		has_any = true;
	}
	return has_any;
}

bool omh_patches_is_stub(const uint8_t *address)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (patch->stub == address)
			return true;
	return false;
}

void omh_patches_review(void)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++)
		patch->is_displaced = !holds(patch);
}

bool omh_patches_are_readable(void)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (!omh_call_can_read((void *)omh_page_down((uintptr_t)patch->site.at)) ||
		    !omh_call_can_read((void *)omh_page_down((uintptr_t)patch->site.call + 1)))
			return false;
	return true;
}

bool omh_patches_are_whole(void)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (!patch->is_displaced && !holds(patch))
			return false;
	return true;
}
