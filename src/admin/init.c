/* SPDX-License-Identifier: MIT */
/*
 * msk_init() is defined in the top layer so that it can hand the core this layer's hooks. It has
 * three symbols, which foreign.c explains.
 */
#include "base/error.h"
#include "foreign.h"
#include "hooks.h"

/* Unlike the directive, the attribute survives link-time optimisation. */
#if __has_attribute(symver)
#define VERSION_AS(function, symbol) __typeof__(function)(function) __attribute__((symver(symbol)))
#else
#define VERSION_AS(function, symbol) __asm__(".symver " #function ", " symbol)
#endif

#ifdef PIC
int init_0_1_0(msk_trans_t **trans, msk_trans_attr_t *attr);
int init_other_header(msk_trans_t **trans, msk_trans_attr_t *attr);
VERSION_AS(init_0_1_0, "msk_init@VAHANA_1.0");
VERSION_AS(init_other_header, "msk_init@@VAHANA_OTHER_HEADER");

PUBLIC int init_0_1_0(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	return init_with_hooks(trans, attr, &admin_hooks);
}
#else
/* A static library has no versions. */
int init_other_header(msk_trans_t **trans, msk_trans_attr_t *attr) __asm__("msk_init");
#endif

/* The header gives this one the symbol vahana_init. */
PUBLIC int msk_init(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	return init_with_hooks(trans, attr, &admin_hooks);
}

PUBLIC int init_other_header(msk_trans_t **trans, msk_trans_attr_t *attr)
{
	const char *object = foreign_object();

	if (!object)
		return init_with_hooks(trans, attr, &admin_hooks);
	if (trans)
		*trans = NULL;
	error_format("msk_init: %.160s was not compiled with this library's <mooshika.h>: "
		     "remove mooshika's own header, and compile it again",
		     object);
	/* Such a program knows nothing of msk_last_error(), so this line needs no debug bit. */
	log_line(MSK_DEBUG_EVENT, NULL, "%s", msk_last_error());
	return ENOEXEC;
}
