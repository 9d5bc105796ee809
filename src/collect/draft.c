#include "collect/draft.h"

struct kl_error *kl_draft_init(struct kl_draft *draft, const struct kl_control *control,
			       const char *output)
{
	draft->wants_python = control->settings.python_mode != KL_PYTHON_OFF;
	draft->ticks_per_ms = control->ticks_per_ms;
	// A spool of an earlier release has its secrets still.
	char command[sizeof(control->origin.command) + 1] = { 0 };
	kl_redactor_learn_environment(&draft->redactor);
	kl_redactor_learn_line(&draft->redactor,
			       memcpy(command, control->origin.command, sizeof(command) - 1));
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
	kl_redactor_cleanup(&draft->redactor);
	kl_writer_close(kl_take(draft->writer));
}
