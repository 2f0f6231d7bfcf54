/* SPDX-License-Identifier: MIT */
/* Recognising a program that was compiled with mooshika's own header. */
#ifndef VAHANA_ADMIN_FOREIGN_H
#define VAHANA_ADMIN_FOREIGN_H

/* Return the name of a loaded program or library that was, or NULL if there is none. */
const char *foreign_object(void);

#endif
