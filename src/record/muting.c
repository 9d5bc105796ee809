#include "record/muting.h"

#include "record/session.h"

enum state {
	UNSET,
	AUDIBLE,
	MUTED,
};

_Atomic bool kl_muting_is_used;

static KL_FAST_TLS uint8_t own_state;
static _Atomic uint8_t new_state;

bool kl_muting_is_on(void)
{
	if (!own_state)
		own_state = new_state;
	if (!own_state && kl_session_is_open())
		own_state = kl_control->settings.starts_muted ? MUTED : AUDIBLE;
	return own_state == MUTED;
}

void kl_muting_set(bool is_muted, bool also_new_threads)
{
	own_state = is_muted ? MUTED : AUDIBLE;
	if (also_new_threads)
		new_state = own_state;
	if (is_muted)
		kl_muting_is_used = true;
	if (kl_session_hooks.python.muted)
		kl_session_hooks.python.muted();
}
