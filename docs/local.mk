dist_doc_DATA = \
	docs/calls-protocol.md \
	docs/calls.md \
	docs/capture.md \
	docs/cards.md \
	docs/contract.md \
	docs/design.md \
	docs/embedding.md \
	docs/ganesha.md \
	docs/mooshika.md \
	docs/operating.md \
	docs/performance.md \
	docs/providers.md \
	docs/reliability.md \
	docs/shared-memory.md \
	docs/sweep.svg

FUNCTION_PAGES = \
	docs/man/msk_bind_server.3 \
	docs/man/msk_call.3 \
	docs/man/msk_clone.3 \
	docs/man/msk_connect.3 \
	docs/man/msk_disconnect.3 \
	docs/man/msk_endpoint_destroy.3 \
	docs/man/msk_get_counters.3 \
	docs/man/msk_get_src_addr.3 \
	docs/man/msk_init.3 \
	docs/man/msk_last_error.3 \
	docs/man/msk_loop_new.3 \
	docs/man/msk_make_rloc.3 \
	docs/man/msk_pool_new.3 \
	docs/man/msk_post_send.3 \
	docs/man/msk_post_write_imm.3 \
	docs/man/msk_ref.3 \
	docs/man/msk_reg_mr.3 \
	docs/man/msk_server_new.3 \
	docs/man/msk_set_admin.3 \
	docs/man/msk_set_log_callback.3 \
	docs/man/msk_set_option.3 \
	docs/man/msk_set_private_data.3 \
	docs/man/msk_set_timer.3 \
	docs/man/msk_start_connect.3 \
	docs/man/msk_version.3 \
	docs/man/msk_wait_send.3 \
	docs/man/msk_watch_device.3
dist_man_MANS += $(FUNCTION_PAGES) docs/man/vahana.7

# A page describes several functions, and each of the others gets a link to it.
OTHER_NAMES = sed -n '7,/^\.Nd/s/^\.Nm \([a-z_]*\).*/\1.3/p'
INSTALL_DATA_HOOKS += install-page-links
UNINSTALL_HOOKS += uninstall-page-links

install-page-links:
	for page in $(FUNCTION_PAGES); do \
		for link in $$($(OTHER_NAMES) $(srcdir)/$$page); do \
			ln -sf $${page##*/} '$(DESTDIR)$(mandir)'/man3/$$link || exit; \
		done; \
	done

uninstall-page-links:
	for page in $(FUNCTION_PAGES); do \
		for link in $$($(OTHER_NAMES) $(srcdir)/$$page); do \
			rm -f '$(DESTDIR)$(mandir)'/man3/$$link; \
		done; \
	done
