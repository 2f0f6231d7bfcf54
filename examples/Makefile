# SPDX-License-Identifier: MIT
# Builds the examples against an installed Vahana. The library's own build does not use this file.
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g -Wall

PROGRAMS = example-echo example-read-write example-9p-gateway example-append-log \
	example-object-store
PACKAGES = vahana

ifeq ($(shell $(PKG_CONFIG) --exists libuv && echo yes),yes)
PROGRAMS += example-uv-echo
else
$(warning libuv is missing, so example-uv-echo will not be built)
endif

all: $(PROGRAMS)

example-uv-echo: PACKAGES += libuv

# No object files, which would collide with those of a build of the library in its source tree.
example-%: %.c common.h
	$(CC) -std=c11 -D_GNU_SOURCE -pthread $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< \
		$$($(PKG_CONFIG) --cflags --libs $(PACKAGES))

clean:
	rm -f $(PROGRAMS)

.PHONY: all clean
