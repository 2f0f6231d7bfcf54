/* SPDX-License-Identifier: MIT */
/*
 * Somebody else's program, in the C99 that is also C++, built against the installed library. It
 * links with every public function: the test lists them in functions.h, from the headers.
 */
#include <vahana-calls.h>

#include <stdio.h>
#include <string.h>

#if __has_include("functions.h")
#define FUNCTION(name) (void (*)(void))(name),
void (*functions[])(void) = {
#include "functions.h"
};
#endif

int main(void)
{
	static char node[] = "127.0.0.1", port[] = "0";
	msk_trans_attr_t attr;
	msk_trans_t *listener;
	int err;

	memset(&attr, 0, sizeof(attr));
	attr.server = 1;
	attr.node = node;
	attr.port = port;
	err = msk_init(&listener, &attr);
	if (err)
		return err;
	err = msk_bind_server(listener);
	if (!err)
		printf("API %d, port %d\n", MOOSHIKA_API_VERSION,
		       ntohs(msk_get_src_port(listener)));
	msk_destroy_trans(&listener);
	return err;
}
