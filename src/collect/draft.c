#include "collect/draft.h"

struct kl_error *kl_draft_init(struct kl_draft *draft, const struct kl_control *control,
			       const char *output)
{
	draft->wants_python = control->settings.python_mode != KL_PYTHON_OFF;
	draft->ticks_per_ms = control->ticks_per_ms;
	KL_TRY(kl_writer_open(output, &draft->writer));
	return kl_totals_init(&draft->totals, draft->writer) ? NULL : kl_error_nomem();
}

void kl_draft_cleanup(struct kl_draft *draft)
{
	kl_vec_each (device, &draft->devices) {
		free(device->name);
		free(device->platform);
		free(device->address);
	}
	kl_vec_deinit(&draft->details);
	kl_vec_deinit(&draft->ranks);
	kl_vec_deinit(&draft->devices);
	kl_vec_deinit(&draft->timebase.samples);
	kl_vec_deinit(&draft->region_events);
	kl_places_deinit(&draft->places);
	kl_stacks_deinit(&draft->stacks);
	kl_totals_deinit(&draft->totals);
	kl_health_deinit(&draft->health);
	kl_writer_close(kl_take(draft->writer));
}
