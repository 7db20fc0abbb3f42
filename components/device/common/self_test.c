/* The proof, on the GPU itself and when it is opened, that a free and a remap are seen. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpu.h"

static _Atomic unsigned reports;

void omh_gpu_report(void *addr, size_t length)
{
	omh_release_report(addr, length);
	reports++;
}

static void *piece_at(const struct omh_buffer *buffer, size_t index)
{
	return (char *)buffer->addr + index * OMH_PIECE;
}

int omh_buffer_map(struct omh_buffer *buffer)
{
	const struct omh_vendor *vendor = buffer->gpu->vendor;
	int error = buffer->addr ? 0 : vendor->reserve(buffer);

	for (size_t i = 0; i < OMH_PIECES && !error; i++) {
		void *handle = buffer->handles[i];

		if (!handle && !(error = vendor->map(buffer, piece_at(buffer, i), &handle)))
			buffer->handles[i] = handle;
	}
	return error;
}

static int unmap_piece(struct omh_buffer *buffer, size_t index)
{
	void *const handle = buffer->handles[index];

	buffer->handles[index] = NULL;
	return handle ? buffer->gpu->vendor->unmap(buffer, piece_at(buffer, index), handle) : 0;
}

int omh_buffer_unmap_middle(struct omh_buffer *buffer)
{
	return unmap_piece(buffer, OMH_PIECES / 2);
}

int omh_buffer_unmap(struct omh_buffer *buffer)
{
	int error = 0;

	for (size_t i = 0; i < OMH_PIECES; i++) {
		const int result = unmap_piece(buffer, i);

		error = error ? error : result;
	}
	return error;
}

/* Each dma-buf has an inode of its own from Linux 5.3. Adapters take them from 5.12. */
bool omh_is_same_file(int fd, int other)
{
	struct stat first, second;

	return !fstat(fd, &first) && !fstat(other, &second) && first.st_size &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

struct omh_backing omh_buffer_backing(const struct omh_buffer *buffer)
{
	const struct omh_device *device = &buffer->gpu->device;
	struct omh_backing backing;

	if (!device->export_fd || device->export_fd(device->context, buffer->addr, buffer->length,
						    &backing.dmabuf, &backing.offset))
		return (struct omh_backing){ .dmabuf = -1 };
	return backing;
}

bool omh_buffer_is_backed_by(const struct omh_buffer *buffer, struct omh_backing backing)
{
	const struct omh_backing now = omh_buffer_backing(buffer);
	const bool is_same =
		now.offset == backing.offset && omh_is_same_file(now.dmabuf, backing.dmabuf);

	if (now.dmabuf >= 0)
		close(now.dmabuf);
	return is_same;
}

/* Has no flags if there is no chunk. */
static struct omh_chunk middle_of(const struct omh_buffer *buffer)
{
	const struct omh_device *device = &buffer->gpu->device;
	struct omh_chunk chunk = { .size = sizeof(chunk) };

	if (device->query(device->context, piece_at(buffer, OMH_PIECES / 2), &chunk))
		chunk.flags = 0;
	return chunk;
}

static bool has_same_id(const struct omh_buffer *buffer, const struct omh_chunk *before)
{
	const struct omh_chunk now = middle_of(buffer);

	return now.flags & OMH_CHUNK_HAS_ID && !memcmp(now.id, before->id, sizeof(now.id));
}

/* An id may outlive a free if the pages do too, and if other pages get another. The buffer is
 * allocated, and is left freed. */
static bool keeps_id_with_pages(struct omh_buffer *buffer, const struct omh_chunk *before)
{
	const struct omh_vendor *vendor = buffer->gpu->vendor;
	const struct omh_backing backing = omh_buffer_backing(buffer);
	struct omh_buffer other = *buffer;
	bool is_proved = false;

	if (!vendor->free(buffer) && !vendor->allocate(buffer)) {
		if (omh_buffer_is_backed_by(buffer, backing) && !vendor->allocate(&other)) {
			is_proved = !has_same_id(&other, before);
			vendor->free(&other);
		}
		vendor->free(buffer);
	}
	if (backing.dmabuf >= 0)
		close(backing.dmabuf);
	return is_proved;
}

/* NULL, or why memory that is taken and released so cannot be cached. */
static const char *prove(struct omh_buffer *buffer, omh_buffer_fn *take, omh_buffer_fn *release)
{
	static const char no_memory[] = "the self-test could not allocate any";
	const struct omh_device *device = &buffer->gpu->device;
	const unsigned reports_before = reports;

	if (take(buffer))
		return no_memory;
	const struct omh_chunk before = middle_of(buffer);

	if (before.flags & OMH_CHUNK_REPORTED)
		device->prepare(device->context, &before);
	if (release(buffer))
		return "the self-test could not release it";
	if (before.flags & OMH_CHUNK_REPORTED)
		return reports == reports_before ? "the runtime did not report its release" : NULL;
	if (!before.flags)
		return "the runtime gives it no id";
	/* A hit asks once for each chunk, so it would overlook the other pieces. */
	if (take == omh_buffer_map && before.length > OMH_PIECE)
		return "the runtime does not tell its mappings apart";
	bool is_same = has_same_id(buffer, &before);

	if (take(buffer))
		return no_memory;
	is_same |= has_same_id(buffer, &before);
	if (is_same && take != omh_buffer_map && buffer->gpu->vendor->may_keep_freed)
		return keeps_id_with_pages(buffer, &before)
			       ? NULL
			       : "its id outlived a release, and no dma-buf shows that its pages did";
	release(buffer);
	return is_same ? "its id outlived a release" : NULL;
}

void omh_gpu_self_test(struct omh_gpu *gpu)
{
	const struct omh_vendor *vendor = gpu->vendor;
	struct omh_buffer buffer = { .gpu = gpu, .length = OMH_PIECES * OMH_PIECE };

	if (vendor->enter(&buffer)) {
		for (size_t kind = 0; kind < OMH_GPU_KINDS; kind++)
			gpu->uncached[kind] = "the self-test could not make a context";
		return;
	}
	gpu->uncached[OMH_GPU_ALLOCATED] = prove(&buffer, vendor->allocate, vendor->free);
	buffer.addr = NULL;
	if (!gpu->uncached[OMH_GPU_VIRTUAL])
		gpu->uncached[OMH_GPU_VIRTUAL] =
			prove(&buffer, omh_buffer_map, omh_buffer_unmap_middle);
	if (buffer.addr) {
		omh_buffer_unmap(&buffer);
		vendor->unreserve(&buffer);
	}
	if (vendor->leave)
		vendor->leave(&buffer);
}
