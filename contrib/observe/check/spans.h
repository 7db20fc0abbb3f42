/* An interval tree whose nodes are its user's, so that a hook can search and prune it. */
#ifndef OMH_CHECK_SPANS_H
#define OMH_CHECK_SPANS_H

#include <stdint.h>

/* The user sets the first four, and leaves them alone while the span is in a tree. */
struct span {
	uintptr_t group, start, end; /* spans overlap only within a group */
	void *value;

	struct span *left, *right;
	uintptr_t reach; /* the greatest end here and below */
};

static inline struct span spans_make(uintptr_t group, uintptr_t start, uintptr_t end, void *value)
{
	return (struct span){ .group = group, .start = start, .end = end, .value = value };
}

/* Each gives the new root, in logarithmic time. An empty tree is NULL. */
struct span *spans_add(struct span *root, struct span *span);
struct span *spans_remove(struct span *root, const struct span *span);

/* Visits the value of each span that overlaps wanted, in order. visit must not change the tree. */
void spans_visit(const struct span *root, const struct span *wanted,
		 void (*visit)(void *value, void *arg), void *arg);

#endif
