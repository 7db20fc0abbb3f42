/* One of the two marks that Go's linker leaves on an object, chosen by MARK_BY_NOTE. */
#include <elf.h>

#ifdef MARK_BY_NOTE
__attribute__((section(".note.go.buildid"), used, aligned(4))) static const struct {
	Elf64_Nhdr header;
	char owner[4], id[4];
} note = { { 4, 4, 4 }, "Go", "abc" };
#else
void _cgo_topofstack(void) // NOLINT(bugprone-reserved-identifier)
{
}
#endif
