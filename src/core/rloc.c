/* SPDX-License-Identifier: MIT */
/* Making remote locations, and encoding them for the wire. */
#include <stdlib.h>
#include <vahana.h>

#include "base/bytes.h"
#include "base/error.h"

PUBLIC msk_rloc_t *msk_make_rloc(struct ibv_mr *mr, uint64_t addr, uint32_t size)
{
	msk_rloc_t *rloc;

	if (!mr)
		return error_null(NULL, EINVAL, "cannot make a remote location: mr is NULL");
	rloc = malloc(sizeof(*rloc));
	if (!rloc)
		return error_null(NULL, ENOMEM, "cannot make a remote location: out of memory");
	*rloc = (msk_rloc_t){ .raddr = addr, .rkey = mr->rkey, .size = size };
	return rloc;
}

PUBLIC void msk_rloc_encode(const msk_rloc_t *rloc, uint8_t bytes[MSK_RLOC_SIZE])
{
	put64(bytes, rloc->raddr);
	put32(bytes + 8, rloc->rkey);
	put32(bytes + 12, rloc->size);
}

PUBLIC void msk_rloc_decode(msk_rloc_t *rloc, const uint8_t bytes[MSK_RLOC_SIZE])
{
	*rloc = (msk_rloc_t){ get64(bytes), get32(bytes + 8), get32(bytes + 12) };
}
