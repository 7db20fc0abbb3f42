#include "segment.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "component.h"

/* start-stop rights offset device inode path */
enum {
	START,
	STOP,
	RIGHTS,
	OFFSET,
	REST
};

/* As the kernel does, take each piece that is where it was attached. */
static void end_line(struct omh_segment *segment)
{
	segment->has_lines = true;
	if (segment->field != REST || !segment->is_shared || segment->start < segment->base ||
	    segment->stop <= segment->start || segment->stop <= segment->end ||
	    segment->start - segment->base != segment->offset)
		return;
	if (segment->start != (segment->end ? segment->end : segment->base))
		segment->has_holes = true;
	segment->end = segment->stop;
}

static void end_field(struct omh_segment *segment)
{
	if (segment->field == START)
		segment->start = segment->value;
	else if (segment->field == STOP)
		segment->stop = segment->value;
	else if (segment->field == OFFSET)
		segment->offset = segment->value;
	segment->field++;
	segment->value = 0;
}

void omh_segment_parse(struct omh_segment *segment, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		char c = text[i];

		if (c == '\n') {
			end_line(segment);
			segment->field = START;
			segment->value = 0;
		} else if (segment->field == REST) {
			continue;
		} else if (c == (segment->field == START ? '-' : ' ')) {
			end_field(segment);
		} else if (segment->field == RIGHTS) {
			segment->is_shared = c == 's';
		} else {
			segment->value = segment->value << 4 | ((c <= '9' ? c : c + 9) & 15);
		}
	}
}

bool omh_segment_read(struct omh_segment *segment)
{
	char text[512]; /* this may be a small signal stack */
	long length, fd = omh_syscall(SYS_openat, (uintptr_t)AT_FDCWD,
				      (uintptr_t) "/proc/self/maps", O_RDONLY | O_CLOEXEC, 0, 0, 0);

	if (fd < 0)
		return false;
	while ((length = omh_syscall(SYS_read, (uintptr_t)fd, (uintptr_t)text, sizeof(text), 0, 0,
				     0)) > 0)
		omh_segment_parse(segment, text, (size_t)length);
	omh_syscall(SYS_close, (uintptr_t)fd, 0, 0, 0, 0, 0);
	/* The file is empty once the main thread has left. */
	return length == 0 && segment->has_lines;
}
