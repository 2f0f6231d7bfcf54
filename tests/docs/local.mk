TESTS += tests/docs/readme.sh
GUEST_TESTS += tests/docs/readme.sh
EXTRA_DIST += tests/docs/readme.sh

TESTS += tests/docs/manual.sh
PLAIN_TESTS += tests/docs/manual.sh
EXTRA_DIST += tests/docs/manual.sh

# Each is the block of the README that begins with its name in a comment.
README_PROGRAM_FILES = tests/docs/server.c tests/docs/client.c
CLEANFILES = $(README_PROGRAM_FILES)
$(README_PROGRAM_FILES): README.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		sed -n '/^\/\* $(@F) \*\/$$/,/^```$$/{/^```$$/!p;}' $(srcdir)/README.md >$@

check_PROGRAMS += tests/bin/readme-server tests/bin/readme-client
nodist_tests_bin_readme_server_SOURCES = tests/docs/server.c
tests_bin_readme_server_LDADD = libvahana.la
tests_bin_readme_server_LDFLAGS = -no-install
nodist_tests_bin_readme_client_SOURCES = tests/docs/client.c
tests_bin_readme_client_LDADD = libvahana.la
tests_bin_readme_client_LDFLAGS = -no-install
