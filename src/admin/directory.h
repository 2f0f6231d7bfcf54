/* SPDX-License-Identifier: MIT */
/* The admin socket's place in the file system. */
#ifndef VAHANA_ADMIN_DIRECTORY_H
#define VAHANA_ADMIN_DIRECTORY_H

#include <sys/un.h>

#include "base/util.h"

/* Any path of a socket fits in this, and so does its directory's. */
#define SOCKET_PATH_SIZE sizeof((struct sockaddr_un){ 0 }.sun_path)

/*
 * Make the directory @given if need be, and remove the sockets that dead processes have left there.
 * @real gets a path for it that holds after a chdir(). Both calls set the thread's sentence.
 */
int directory_prepare(const char *given, char real[SOCKET_PATH_SIZE]);
/* Make a socket there that listens, and is open to its owner alone. */
int directory_listen(const char *real, struct sockaddr_un *address, int *fd);

#endif
