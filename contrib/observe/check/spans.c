/* A treap, whose priorities are a hash of each node's address. */
#include "spans.h"

#include <stdbool.h>
#include <stddef.h>

static uint64_t priority(const struct span *span)
{
	const uint64_t hash = (uintptr_t)span * 0x9e3779b97f4a7c15u;

	return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15u;
}

static bool precedes(const struct span *a, const struct span *b)
{
	if (a->group != b->group)
		return a->group < b->group;
	return a->start != b->start ? a->start < b->start : (uintptr_t)a < (uintptr_t)b;
}

static struct span *updated(struct span *span)
{
	span->reach = span->end;
	if (span->left && span->left->reach > span->reach)
		span->reach = span->left->reach;
	if (span->right && span->right->reach > span->reach)
		span->reach = span->right->reach;
	return span;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is logarithmic */
static void split(struct span *root, const struct span *at, struct span **left, struct span **right)
{
	if (!root) {
		*left = *right = NULL;
	} else if (precedes(root, at)) {
		split(root->right, at, &root->right, right);
		*left = updated(root);
	} else {
		split(root->left, at, left, &root->left);
		*right = updated(root);
	}
}

static struct span *join(struct span *left, struct span *right)
{
	if (!left || !right)
		return left ? left : right;
	if (priority(left) > priority(right)) {
		left->right = join(left->right, right);
		return updated(left);
	}
	right->left = join(left, right->left);
	return updated(right);
}

struct span *spans_add(struct span *root, struct span *span)
{
	if (!root || priority(span) > priority(root)) {
		split(root, span, &span->left, &span->right);
		return updated(span);
	}
	if (precedes(span, root))
		root->left = spans_add(root->left, span);
	else
		root->right = spans_add(root->right, span);
	return updated(root);
}

struct span *spans_remove(struct span *root, const struct span *span)
{
	if (root == span)
		return join(root->left, root->right);
	if (precedes(span, root))
		root->left = spans_remove(root->left, span);
	else
		root->right = spans_remove(root->right, span);
	return updated(root);
}

void spans_visit(const struct span *root, const struct span *wanted,
		 void (*visit)(void *value, void *arg), void *arg)
{
	for (; root && root->reach > wanted->start; root = root->right) {
		if (root->group < wanted->group)
			continue;
		spans_visit(root->left, wanted, visit, arg);
		if (root->group > wanted->group || root->start >= wanted->end)
			return;
		if (root->end > wanted->start)
			visit(root->value, arg);
	}
}
/* NOLINTEND(misc-no-recursion) */
