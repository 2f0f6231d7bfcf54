/* SPDX-License-Identifier: MIT */
/* The version in the header, in the library and in configure.ac. */
#include "config.h"
#include "contract/harness.h"

#if VAHANA_VERSION_NUMBER(1, 0, 0) <= VAHANA_VERSION_NUMBER(0, 999, 999) || !VAHANA_VERSION
#error "The preprocessor cannot compare versions."
#endif

TEST(the_header_and_the_library_have_the_version_of_the_package)
{
	char text[40];

	snprintf(text, sizeof(text), "%d.%d.%d", VAHANA_VERSION_MAJOR, VAHANA_VERSION_MINOR,
		 VAHANA_VERSION_PATCH);
	assert_string_equal(text, PACKAGE_VERSION);
	assert_int_equal(msk_version(), VAHANA_VERSION);
}
