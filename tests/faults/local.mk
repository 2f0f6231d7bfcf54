TESTS += tests/faults/network.sh
PLAIN_TESTS += tests/faults/network.sh
GUEST_TESTS += tests/faults/network.sh
EXTRA_DIST += tests/faults/network.sh

# With VAHANA_FULL=1 these run at length.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/faults tests/bin/faults-injected
TESTS += tests/bin/faults tests/bin/faults-injected
GUEST_TESTS += tests/bin/faults tests/bin/faults-injected
CARD_TESTS += tests/bin/faults tests/bin/faults-injected
endif

tests_bin_faults_SOURCES = \
	tests/faults/bystander.c \
	tests/faults/bystander.h \
	tests/faults/device.c \
	tests/faults/limits.c \
	tests/faults/peers.c \
	tests/faults/shared.c \
	tests/tcp/raw.c \
	$(CODEC_SOURCES)
tests_bin_faults_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_faults_LDADD = $(SUITE_LIBS)
tests_bin_faults_LDFLAGS = -no-install

# The very objects of the library, with their calls led through the wrappers of inject.h.
tests_bin_faults_injected_SOURCES = \
	tests/addresses/resolver.c \
	tests/faults/bystander.c \
	tests/faults/calls.c \
	tests/faults/events.c \
	tests/faults/inject-verbs.c \
	tests/faults/inject.c \
	tests/faults/inject.h \
	tests/faults/layer.c \
	tests/faults/life.c \
	tests/faults/life.h
tests_bin_faults_injected_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_faults_injected_DEPENDENCIES = $(libvahana_la_OBJECTS) tests/contract/libharness.la
tests_bin_faults_injected_LDADD = $(tests_bin_faults_injected_DEPENDENCIES) \
	$(CMOCKA_LIBS) $(RDMACM_LIBS) $(IBVERBS_LIBS)
tests_bin_faults_injected_LDFLAGS = -no-install \
	-Wl,--wrap=accept4 -Wl,--wrap=aligned_alloc -Wl,--wrap=calloc -Wl,--wrap=epoll_create1 \
	-Wl,--wrap=epoll_ctl -Wl,--wrap=eventfd -Wl,--wrap=free -Wl,--wrap=getaddrinfo \
	-Wl,--wrap=ibv_alloc_pd -Wl,--wrap=ibv_create_comp_channel -Wl,--wrap=ibv_create_cq \
	-Wl,--wrap=ibv_create_srq -Wl,--wrap=ibv_dealloc_pd -Wl,--wrap=ibv_dereg_mr \
	-Wl,--wrap=ibv_destroy_comp_channel -Wl,--wrap=ibv_destroy_cq -Wl,--wrap=ibv_destroy_srq \
	-Wl,--wrap=ibv_free_device_list -Wl,--wrap=ibv_get_cq_event \
	-Wl,--wrap=ibv_get_device_list -Wl,--wrap=ibv_modify_qp -Wl,--wrap=ibv_query_device \
	-Wl,--wrap=ibv_query_qp -Wl,--wrap=ibv_reg_mr -Wl,--wrap=ibv_reg_mr_iova2 \
	-Wl,--wrap=listen -Wl,--wrap=malloc -Wl,--wrap=mmap -Wl,--wrap=mmap64 -Wl,--wrap=munmap \
	-Wl,--wrap=memfd_create -Wl,--wrap=mprotect \
	-Wl,--wrap=pthread_create -Wl,--wrap=pthread_detach -Wl,--wrap=pthread_join \
	-Wl,--wrap=rdma_accept -Wl,--wrap=rdma_ack_cm_event -Wl,--wrap=rdma_bind_addr \
	-Wl,--wrap=rdma_connect -Wl,--wrap=rdma_create_event_channel -Wl,--wrap=rdma_create_id \
	-Wl,--wrap=rdma_create_qp -Wl,--wrap=rdma_destroy_event_channel \
	-Wl,--wrap=rdma_destroy_id -Wl,--wrap=ibv_destroy_qp -Wl,--wrap=ibv_create_qp -Wl,--wrap=dlsym \
	-Wl,--wrap=rdma_disconnect \
	-Wl,--wrap=rdma_free_devices -Wl,--wrap=rdma_get_cm_event -Wl,--wrap=rdma_get_devices \
	-Wl,--wrap=rdma_init_qp_attr -Wl,--wrap=rdma_listen -Wl,--wrap=rdma_reject \
	-Wl,--wrap=rdma_resolve_addr -Wl,--wrap=rdma_resolve_route -Wl,--wrap=rdma_set_option \
	-Wl,--wrap=socket -Wl,--wrap=timerfd_create -Wl,--wrap=tsearch
