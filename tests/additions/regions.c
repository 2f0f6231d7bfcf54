/* SPDX-License-Identifier: MIT */
/* Packed pools, and regions in a dma-buf. */
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "contract/harness.h"

#define PACKED_COUNT 100
#define OFFSET 0x100

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

TEST(a_packed_pool_shares_pages_and_keeps_its_buffers_apart)
{
	struct pair p = pair_new(NULL);
	msk_pool_t *pool =
		msk_pool_new_packed(p.server->t, PACKED_COUNT, 100, IBV_ACCESS_LOCAL_WRITE);
	struct op *out = ops_new(p.client, 1, 100);
	msk_data_t *lent[PACKED_COUNT];
	struct ibv_mr region;

	for (int i = 0; i < PACKED_COUNT; i++) {
		lent[i] = msk_pool_get(pool);
		assert_int_equal(lent[i]->max_size, 100);
		assert_ptr_equal(lent[i]->data, lent[0]->data + (size_t)i * 128);
	}
	assert_fails(msk_pool_get(pool), ENOBUFS);
	region = *lent[0]->mr;
	assert_int_equal(((uintptr_t)region.addr | region.length) % page_size(), 0);
	assert_true(region.length < (size_t)PACKED_COUNT * 128 + page_size());

	lent[1]->max_size = 101;
	assert_int_equal(msk_post_recv(p.server->t, lent[1], NULL, NULL, NULL), EINVAL);
	op_fill(out, 1);
	assert_ok(msk_post_recv(p.server->t, lent[2], NULL, NULL, NULL));
	assert_ok(post_send(out));
	/* Callbacks come in order. */
	assert_works(p.client, p.server);
	assert_memory_equal(lent[2]->data, out->d.data, 100);

	for (int i = 0; i < PACKED_COUNT; i++)
		assert_ok(msk_pool_put(pool, lent[i]));
	assert_ok(msk_pool_destroy(&pool));
}

TEST(a_packed_pool_checks_its_size)
{
	struct end *client = dial(listen_with(NULL), NULL);

	assert_fails(msk_pool_new_packed(client->t, 0, 1, 0), EINVAL);
	assert_fails(msk_pool_new_packed(client->t, 1, 0, 0), EINVAL);
	/* The buffers would just fit, but not the rest of their last page. */
	assert_fails(msk_pool_new_packed(client->t, SIZE_MAX / 64, 1, 0), ENOMEM);
	assert_non_null(strstr(msk_last_error(), "no address space"));
}

static int page_file(void)
{
	int fd = owned_descriptor(memfd_create("dma-buf", MFD_CLOEXEC | MFD_ALLOW_SEALING));

	assert_ok(ftruncate(fd, (off_t)page_size()) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK));
	return fd;
}

TEST(a_dma_buf_that_cannot_be_registered_gives_the_cause)
{
	msk_trans_t *t = dial(listen_with(NULL), NULL)->t;
	int fd = page_file();

	assert_fails(msk_reg_dmabuf(NULL, fd, 0, 8, 0, 0), EINVAL);
	assert_fails(msk_reg_dmabuf(end_new(NULL, 0, "1")->t, fd, 0, 8, 0, 0), EINVAL);
	assert_fails(msk_reg_dmabuf(t, fd, 0, 0, 0, 0), EINVAL);
	assert_fails(msk_reg_dmabuf(t, fd, 0, 8, 0, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	assert_fails(msk_reg_dmabuf(t, -1, 0, 8, 0, 0), EBADF);
	assert_fails(msk_reg_dmabuf(t, fd, page_size() - 1, 8, UINT64_MAX, 0), EINVAL);
	assert_non_null(strstr(msk_last_error(), "past the end"));
	assert_fails(msk_reg_dmabuf(t, fd, 0, 8, 1, 0), EINVAL);
	assert_non_null(strstr(msk_last_error(), "different places in a page"));
	if (on_verbs())
		return;
	assert_fails(msk_reg_dmabuf(t, fd, 0, 8, 0, 0), ENOTSUP);
	assert_non_null(strstr(msk_last_error(), "tcp provider cannot use a dma-buf"));
}

/* Without udmabuf this is the file itself, which only a model of a device would take. */
static int dma_buf_of(int file)
{
	struct udmabuf_create request = { (uint32_t)file, UDMABUF_FLAGS_CLOEXEC, 0, page_size() };
	int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);

	if (device < 0)
		return file;
	return owned_descriptor(ioctl(owned_descriptor(device), UDMABUF_CREATE, &request));
}

TEST(a_dma_buf_is_addressed_from_its_iova)
{
	struct end *listener = end_new(NULL, 1, "0");
	int file = page_file(), fd = dma_buf_of(file);
	/* Nothing is mapped this low, so the CPU would fault if it took this for a pointer. */
	const uintptr_t iova = page_size() + OFFSET;
	msk_data_t data = { .data = (uint8_t *)iova + 8, .size = 8 };
	struct op *in;
	struct pair p;

	assert_ok(msk_set_option(listener->t, MSK_OPT_INLINE_SIZE, 0));
	p = pair_on(bind_listener(listener), NULL);
	data.mr = msk_reg_dmabuf(p.server->t, fd, OFFSET, 16, iova, IBV_ACCESS_LOCAL_WRITE);
	if (!data.mr && (errno == ENOTSUP || fd == file))
		skip_because(msk_last_error());
	assert_true(data.mr && (uintptr_t)data.mr->addr == iova);
	assert_int_equal(pwrite(file, "device!", 8, OFFSET + 8), 8);
	in = ops_new(p.client, 1, 8);
	assert_ok(post_recv(in));
	assert_ok(msk_wait_send(p.server->t, &data));
	eventually(in->ok);
	assert_string_equal((char *)in->d.data, "device!");
	data.size = 9;
	assert_int_equal(msk_wait_send(p.server->t, &data), EINVAL);
	destroy(p.server);
	destroy(listener);
	assert_ok(msk_dereg_mr(data.mr));
}
