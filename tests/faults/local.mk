TESTS += tests/faults/network.sh
PLAIN_TESTS += tests/faults/network.sh
GUEST_TESTS += tests/faults/network.sh
EXTRA_DIST += tests/faults/network.sh
