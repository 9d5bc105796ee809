// Serves the page and its answers on the loopback address, to those who have its token.
#ifndef KL_VIEW_SERVER_H
#define KL_VIEW_SERVER_H

#include "view/page.h"

// It starts with its viewer, and is otherwise zeroed.
struct kl_server {
	struct kl_viewer *viewer;
	struct MHD_Daemon *daemon;
	char token[KL_TOKEN_LENGTH + 1];
	uint16_t port;
};

// With a port of 0, it takes a free one. Its threads inherit the caller's signal mask. The caller
// cleans up, after a failure too.
struct kl_error *kl_server_start(struct kl_server *server, const char *package, uint16_t port);

// Waits for the answers that are being worked out, which stop early where they can.
void kl_server_cleanup(struct kl_server *server);

#endif
