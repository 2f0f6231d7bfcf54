/* SPDX-License-Identifier: MIT */
/* What registering shares with the other calls that need a transport's device. */
#ifndef VAHANA_CORE_REGION_H
#define VAHANA_CORE_REGION_H

#define NO_DEVICE_YET                                                  \
	"the transport has no device yet; it gets one by connecting, " \
	"by being accepted, or by binding to a device's address"

#endif
