/* One round of omh-transfer: plans its messages, sends them and checks every byte. */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

#include "buffers.h"
#include "job.h"
#include "pattern.h"
#include "traffic.h"

enum {
	TURN = 128, /* generated messages in a row from one rank */
};

struct round {
	const struct traffic *traffic;
	const struct mode *mode;
	struct counts *counts;
	struct volume *volume;
	uint64_t random; /* a counter to scramble, equal in both ranks */
};

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static char *take_buffer(struct round *round, size_t length)
{
	uint64_t own = scramble(scramble(++round->random) + (unsigned)rank);

	return buffer_take(length, round->traffic->options->reuse ? BUFFER_KEEP : own);
}

/* In pieces, so that a message may be larger than the locked-memory limit. */
static void move_message(struct round *round, char *data, size_t length, bool sending)
{
	struct volume *volume = round->volume;
	struct piece piece = { .one_off = length > round->traffic->piece_size };

	for (size_t done = 0; done < length; done += piece.length) {
		piece.data = data + done;
		piece.length = least(length - done, round->traffic->piece_size);
		round->mode->get(&piece);
		round->traffic->transport->move(&piece, sending);
		round->mode->put(&piece);
		job_advance();
	}
	volume->bytes += length;
	if (!volume->messages++ || length < volume->smallest)
		volume->smallest = length;
	if (length > volume->largest)
		volume->largest = length;
}

/* Each doubling of the size is half as frequent, and so carries about as many bytes. */
static size_t choose_length(struct round *round)
{
	const struct options *options = round->traffic->options;
	uint64_t low = options->min_size, coins = scramble(++round->random);

	for (; coins & 1 && 2 * low < options->max_size; coins >>= 1)
		low *= 2;
	return low + scramble(++round->random) % (least(2 * low, options->max_size) - low + 1);
}

static void send_generated(struct round *round)
{
	/* Never repeats, so that no old page can hold the right bytes. */
	static uint64_t serial;
	uint64_t messages = round->traffic->options->messages;
	uint64_t turn = least(TURN, (messages + 1) / 2);

	for (uint64_t i = 0; i < messages; i++, serial++) {
		bool sending = i / turn % 2 == (unsigned)rank;
		size_t length = choose_length(round);
		char *data = take_buffer(round, length);

		if (sending)
			pattern_fill(data, length, serial);
		move_message(round, data, length, sending);
		if (!sending && !pattern_matches(data, length, serial))
			round->counts->corrupt++;
	}
}

static int open_file(const char *path, uint64_t *size)
{
	/* O_NONBLOCK, or a named pipe would hang here instead of being refused. */
	int fd = open(path, O_RDONLY | O_NONBLOCK);
	struct stat status;
	uint64_t theirs;

	if (fd < 0 || fstat(fd, &status))
		job_fail("cannot read %s: %s", path, strerror(errno));
	if (!S_ISREG(status.st_mode))
		job_fail("%s is not a regular file", path);
	*size = (uint64_t)status.st_size;
	job_swap(size, &theirs, sizeof(theirs));
	if (*size != theirs)
		job_fail("%s has another size for rank %d", path, peer);
	job_advance();
	return fd;
}

static void read_file(const char *path, int fd, char *data, size_t length, uint64_t offset)
{
	ssize_t count = pread(fd, data, length, (off_t)offset);

	if (count != (ssize_t)length)
		job_fail("cannot read %s: %s", path, count < 0 ? strerror(errno) : "it has shrunk");
}

static bool file_matches(const char *path, int fd, const char *data, size_t length, uint64_t offset)
{
	static char expected[64 << 10];

	for (size_t done = 0; done < length; done += sizeof(expected)) {
		size_t step = least(length - done, sizeof(expected));

		read_file(path, fd, expected, step, offset + done);
		if (memcmp(data + done, expected, step) != 0)
			return false;
	}
	return true;
}

static void send_file(struct round *round, const char *path, bool sending)
{
	uint64_t size, max_size = round->traffic->options->max_size;
	int fd = open_file(path, &size);

	for (uint64_t offset = 0; offset < size; offset += max_size) {
		size_t length = least(size - offset, max_size);
		char *data = take_buffer(round, length);

		if (sending)
			read_file(path, fd, data, length, offset);
		else /* the buffer may hold this very file from before */
			pattern_fill(data, length, round->random);
		move_message(round, data, length, sending);
		if (!sending && !file_matches(path, fd, data, length, offset))
			round->counts->corrupt++;
	}
	close(fd);
}

void traffic_check_files(const struct traffic *traffic)
{
	uint64_t size, total = 0;

	for (char **path = traffic->options->files; *path; path++) {
		close(open_file(*path, &size));
		total += size;
	}
	if (*traffic->options->files && !total)
		job_fail("there is nothing to send: every file is empty");
}

/* Allocates and registers each buffer whole, before the clock starts. */
static void prepare_reuse(struct round *round)
{
	const struct options *options = round->traffic->options;

	for (int power = power_of(options->min_size); power <= power_of(options->max_size);
	     power++) {
		struct piece piece = { .length = least((2ull << power) - 1, options->max_size) };

		piece.data = take_buffer(round, piece.length);
		round->mode->get(&piece);
		round->mode->put(&piece);
	}
}

double traffic_run(const struct traffic *traffic, const struct mode *mode, uint64_t number,
		   struct counts *counts, struct volume *volume)
{
	const struct options *options = traffic->options;
	struct round round = { traffic, mode, counts, volume,
			       scramble(options->seed << 32 | number) };

	if (options->reuse)
		prepare_reuse(&round);
	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();

	if (!*options->files)
		send_generated(&round);
	for (int sender = 0; sender < 2; sender++)
		for (char **path = options->files; *path; path++)
			send_file(&round, *path, sender == rank);
	MPI_Barrier(MPI_COMM_WORLD);
	double seconds = MPI_Wtime() - start;

	mode->reset(counts);
	if (!options->reuse)
		buffers_free();
	return seconds;
}
