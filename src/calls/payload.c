/* SPDX-License-Identifier: MIT */
#include <stdlib.h>

#include "payload.h"

int payload_refuse(const struct iovec *iov, int count, const char *action)
{
	if (count < 0 || count > MSK_CALL_MAX_IOV)
		return msk_set_last_error(
			EINVAL, "cannot %s: a payload has %d elements, and may have from 0 to %d",
			action, count, MSK_CALL_MAX_IOV);
	return msk_set_last_error(EINVAL, "cannot %s: %s is NULL, but not empty", action,
				  iov ? "an element of a payload" : "a payload");
}

bool payload_grow(struct payload *payload, int count)
{
	struct iovec *many;

	if (count <= payload->capacity)
		return true;
	many = malloc((size_t)count * sizeof(*many));
	if (!many)
		return false;
	free(payload->many);
	payload->many = many;
	payload->capacity = count;
	return true;
}

void payload_free(struct payload *payload)
{
	free(payload->many);
}
