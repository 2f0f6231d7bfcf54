/* SPDX-License-Identifier: MIT */
/*
 * mooshika's header has the same functions and attributes as ours, but another struct msk_trans. No
 * argument tells the two apart, so the evidence is in how an object was linked:
 *
 *	Compiled with		Imports
 *	our header		vahana_init
 *	that of version 0.1.0	msk_init@VAHANA_1.0, if it was linked with that version too
 *	any other		msk_init@VAHANA_OTHER_HEADER
 *
 * The last is no error in itself. A configure check must link, dlsym() finds the same symbol, and
 * old object files may be linked again. So an object is foreign only if it imports that symbol, and
 * nothing that mooshika's library lacks.
 */
#include <link.h>
#include <string.h>

#include "base/util.h"
#include "foreign.h"

/* mooshika's header defines the calls for one element inline, so they are not among these. */
static bool mooshika_has(const char *name)
{
	static const char *const beginnings[] = {
		"msk_accept_one", "msk_bind_server", "msk_connect",   "msk_dereg_mr",
		"msk_destroy_",	  "msk_finalize_",   "msk_get_dst_",  "msk_get_src_",
		"msk_getpd",	  "msk_init",	     "msk_make_rloc", "msk_post_n_",
		"msk_print_",	  "msk_reg_mr",	     "msk_wait_n_",   "msk_wc_status_str",
	};

	for (size_t i = 0; i < ARRAY_SIZE(beginnings); i++)
		if (!strncmp(name, beginnings[i], strlen(beginnings[i])))
			return true;
	return false;
}

/* An object's dynamic string table names all the symbols and versions that it imports. */
static bool names_are_foreign(const char *table, size_t size)
{
	bool other_header = false;

	for (const char *name = table; name < table + size; name += strlen(name) + 1) {
		/* The linker may store a name as the end of a longer one. */
		const char *function = strstr(name, "msk_");

		if (strstr(name, "vahana_init") || (function && !mooshika_has(function)))
			return false;
		other_header |= !strcmp(name, "VAHANA_OTHER_HEADER");
	}
	return other_header;
}

static bool is_mapped(const struct dl_phdr_info *object, uintptr_t address)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
			return true;
	}
	return false;
}

static bool is_foreign(const struct dl_phdr_info *object, const ElfW(Phdr) * dynamic)
{
	const ElfW(Dyn) *entry = (const void *)(object->dlpi_addr + dynamic->p_vaddr);
	uintptr_t table = 0;
	size_t size = 0;

	for (; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_STRTAB)
			table = entry->d_un.d_ptr;
		else if (entry->d_tag == DT_STRSZ)
			size = entry->d_un.d_val;
	}
	/* Some loaders relocate the address, and some do not. */
	if (!is_mapped(object, table))
		table += object->dlpi_addr;
	return is_mapped(object, table) && names_are_foreign((const char *)table, size);
}

static int visit(struct dl_phdr_info *object, size_t size, void *name)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_DYNAMIC && is_foreign(object, segment)) {
			*(const char **)name =
				*object->dlpi_name ? object->dlpi_name : "this program";
			return 1;
		}
	}
	return 0;
}

const char *foreign_object(void)
{
	const char *name = NULL;

	dl_iterate_phdr(visit, &name);
	return name;
}
