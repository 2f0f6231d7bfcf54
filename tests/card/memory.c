/* SPDX-License-Identifier: MIT */
/* Regions and their keys. The card reaches memory through these alone. */
#include <sys/mman.h>

#include "card.h"

#undef ibv_reg_mr

/* As on real cards, an index is soon used again, and only the key's low byte differs then. */
#define KEY_SHIFT 8
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)

struct mr {
	struct ibv_mr pub;
	uint64_t iova;
	char *memory; /* at iova, or the model's own mapping of a dma-buf */
	void *mapping;
	size_t mapping_size;
	int access;
};

static struct mr **regions;
static uint32_t region_room, first_free = 1;

static uint32_t new_key(struct mr *mr)
{
	static uint8_t variant;

	while (first_free < region_room && regions[first_free])
		first_free++;
	if (first_free >= region_room) {
		regions = reallocarray(regions, 2 * first_free, sizeof(*regions));
		require(regions, "out of memory");
		while (region_room < 2 * first_free)
			regions[region_room++] = NULL;
	}
	regions[first_free] = mr;
	return first_free << KEY_SHIFT | variant++;
}

static struct mr *mr_new(struct ibv_pd *pd, uint64_t iova, size_t length, int access)
{
	struct mr *mr;

	if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(access & IBV_ACCESS_LOCAL_WRITE))
		return fail_null(EINVAL);
	if (access & IBV_ACCESS_ON_DEMAND)
		return fail_null(EOPNOTSUPP);
	((struct pd *)checked(pd))->users++;
	mr = object_new(sizeof(*mr));
	mr->pub = (struct ibv_mr){
		.context = pd->context,
		.pd = pd,
		.addr = (void *)(uintptr_t)iova,
		.length = length,
	};
	mr->pub.lkey = mr->pub.rkey = new_key(mr);
	if (card.split_keys)
		mr->pub.rkey = access & REMOTE_ACCESS ? mr->pub.lkey ^ 1U << (KEY_SHIFT - 1) : 0;
	mr->memory = mr->pub.addr;
	mr->iova = iova;
	mr->access = access;
	return mr;
}

/* The model cannot pin pages. It only checks that they could be, where the kernel can tell. */
static bool could_pin(char *addr, size_t length, int access)
{
	size_t lead = (uintptr_t)addr % (size_t)sysconf(_SC_PAGESIZE);
	int advice = access & IBV_ACCESS_LOCAL_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;

	return madvise(NULL, 0, advice) || !madvise(addr - lead, length + lead, advice);
}

EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				       unsigned int access)
{
	bool pinned = could_pin(addr, length, (int)access);
	LOCKED;

	require(iova == (uintptr_t)addr, "the model has no regions with another iova");
	return pinned ? (struct ibv_mr *)mr_new(pd, iova, length, (int)access) : fail_null(EFAULT);
}

EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned int)access);
}

/* Any file that can be mapped passes for a dma-buf. The CPU need not be able to read @iova. */
EXPORT struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
					uint64_t iova, int fd, int access)
{
	char *mapping = mmap(NULL, offset + length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct mr *mr;
	LOCKED;

	if (mapping == MAP_FAILED)
		return fail_null(errno == EBADF ? EBADF : EINVAL);
	mr = mr_new(pd, iova, length, access);
	if (!mr) {
		munmap(mapping, offset + length);
		return NULL;
	}
	mr->memory = mapping + offset;
	mr->mapping = mapping;
	/* So does libibverbs. */
	mr->pub.addr = (void *)(uintptr_t)offset;
	mr->mapping_size = offset + length;
	return &mr->pub;
}

EXPORT int ibv_dereg_mr(struct ibv_mr *mr)
{
	LOCKED;
	struct mr *region = checked(mr);

	regions[mr->lkey >> KEY_SHIFT] = NULL;
	first_free = MIN(first_free, mr->lkey >> KEY_SHIFT);
	((struct pd *)mr->pd)->users--;
	if (region->mapping)
		munmap(region->mapping, region->mapping_size);
	object_free(region);
	return 0;
}

void *memory_find(const struct ibv_pd *pd, uint32_t key, uint64_t addr, size_t size, int access)
{
	struct mr *mr = key >> KEY_SHIFT < region_room ? regions[key >> KEY_SHIFT] : NULL;
	uint64_t offset;

	if (!mr || key != (access & REMOTE_ACCESS ? mr->pub.rkey : mr->pub.lkey) ||
	    mr->pub.pd != pd || (mr->access & access) != access)
		return NULL;
	offset = addr - mr->iova;
	if (offset > mr->pub.length || size > mr->pub.length - offset)
		return NULL;
	return mr->memory + offset;
}

/* The direction follows from @access, which is 0 only for reading. */
static bool copy(const struct ibv_pd *pd, const struct wqe *wqe, uint64_t offset, char *bytes,
		 size_t size, int access)
{
	for (const struct ibv_sge *sge = wqe->sge; size && sge < wqe->sge + wqe->num_sge; sge++) {
		size_t piece;
		char *memory;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		piece = MIN(size, sge->length - offset);
		memory = memory_find(pd, sge->lkey, sge->addr + offset, piece, access);
		if (!memory)
			return false;
		memcpy(access ? memory : bytes, access ? bytes : memory, piece);
		bytes += piece;
		size -= piece;
		offset = 0;
	}
	return true;
}

bool scatter(const struct ibv_pd *pd, const struct wqe *wqe, uint64_t offset, const void *from,
	     size_t size, int access)
{
	return copy(pd, wqe, offset, (char *)from, size, access);
}

bool gather(const struct ibv_pd *pd, const struct wqe *wqe, uint64_t offset, void *to, size_t size)
{
	if (!(wqe->wr.send_flags & IBV_SEND_INLINE))
		return copy(pd, wqe, offset, to, size, 0);
	memcpy(to, wqe->inline_data + offset, size);
	return true;
}
