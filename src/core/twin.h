/* SPDX-License-Identifier: MIT */
/* A domain's list of its regions, and its twin. The caller holds the CM lock, unless it says so. */
#ifndef VAHANA_CORE_TWIN_H
#define VAHANA_CORE_TWIN_H

#include "pd.h"

struct registration;

/*
 * List a new region in @pd, and give it to the twin. If it is @fixed, only the device can reach it.
 */
int registration_add(struct pd *pd, struct ibv_mr *mr, int access, bool fixed);
/* Take @mr off the list. Returns NULL if it was not there. */
struct registration *registration_take(struct pd *pd, const struct ibv_mr *mr);
/*
 * Take it from the twin too. This needs no lock, and may wait for a copy that is under way. It must
 * come before the device may give the same key to another region.
 */
void registration_free(struct pd *pd, struct registration *registration);

/*
 * Keep the region of @range from being deregistered, for a copy. Returns NULL if the region is not
 * listed, or its addresses are not the CPU's. This needs no lock, and nor do the next two.
 */
struct registration *registration_pin(struct pd *pd, const struct ibv_sge *range);
void registration_unpin(struct pd *pd, struct registration *registration);
/* Return the size of all the listed regions of the process. */
uint64_t registration_bytes(void);

/* Return whether a link of @provider needs a twin for the regions of @pd, and can have one. */
bool twin_suits(const struct pd *pd, const struct provider *provider);
/* Return a static phrase for why a twin would fail the program of @link, or NULL. */
const char *twin_obstacle(struct pd *pd, struct link *link);
/* Return the twin of @pd for the link's provider and device, which is made if need be. */
int twin_open(struct pd *pd, struct link *link, struct domain **out);

#endif
