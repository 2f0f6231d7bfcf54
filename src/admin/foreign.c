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

/*
 * Return whether @name is of a function that version 0.1.0 has, and mooshika's library lacks. The
 * calls for one element are among those, since mooshika's header defines them inline.
 */
static bool mooshika_lacks(const char *name)
{
	static const char *const functions[] = {
		"msk_disconnect",	 "msk_each_port",
		"msk_get_capabilities",	 "msk_get_counters",
		"msk_get_imm",		 "msk_get_option",
		"msk_get_private_data",	 "msk_get_reason",
		"msk_loop_destroy",	 "msk_loop_fd",
		"msk_loop_new",		 "msk_loop_run",
		"msk_pool_destroy",	 "msk_pool_get",
		"msk_pool_new",		 "msk_pool_put",
		"msk_post_compare_swap", "msk_post_fetch_add",
		"msk_post_flush",	 "msk_post_read",
		"msk_post_recv",	 "msk_post_send",
		"msk_post_write",	 "msk_post_write_imm",
		"msk_provider_name",	 "msk_reject",
		"msk_rloc_decode",	 "msk_rloc_encode",
		"msk_set_log_callback",	 "msk_set_option",
		"msk_set_private_data",	 "msk_set_request_callback",
		"msk_set_worker_cpus",	 "msk_start_connect",
		"msk_start_finalize",	 "msk_wait_read",
		"msk_wait_recv",	 "msk_wait_send",
		"msk_wait_write",
	};

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (!strcmp(name, functions[i]))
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

		if (strstr(name, "vahana_init") || (function && mooshika_lacks(function)))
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
