/* kernlight's C API. Build with the flags from `kernlight config --cflags --libs`.
 *
 * Every function is thread-safe, keeps errno, copies the text it is given, and does nothing
 * unless the program is being recorded. */
#ifndef KERNLIGHT_KERNLIGHT_H
#define KERNLIGHT_KERNLIGHT_H

#define KL_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Begins a region on this thread. Regions nest: a pop ends the latest one that is still open. */
KL_API void kl_region_push(const char *name);
KL_API void kl_region_pop(void);

/* Adds to the work of this thread's innermost open region, for `kernlight roofline`: floating-point
 * operations, and bytes to and from main memory. */
KL_API void kl_region_work(double flops, double bytes);

/* Records an instant. */
KL_API void kl_mark(const char *label);

/* Records a sample of a named value. Where values are added up, as for the energy of a token, each
 * is an amount of its own. */
KL_API void kl_counter(const char *name, double value);

/* The same for a running total of this process. One that falls has started again from zero. */
KL_API void kl_counter_total(const char *name, double total);

/* Pause and resume recording in the whole process. A stop ends the calls and regions that are
 * open. GPU work that was launched before it is still recorded. */
KL_API void kl_stop(void);
KL_API void kl_start(void);

/* For the macros below. */
KL_API extern int kl_recording;
KL_API void kl_region_push_cached(const char *name, unsigned *cache);

#ifdef __cplusplus
}
#endif

#define KL_IS_RECORDING() __builtin_expect(__atomic_load_n(&kl_recording, __ATOMIC_RELAXED), 0)

/* As a push and a pop, but the name, a string literal, is looked up only once. When nothing is
 * being recorded, each costs one branch. */
#define KL_REGION_BEGIN(literal)                                                                   \
	do {                                                                                       \
		static unsigned kl_cache_;                                                         \
		if (KL_IS_RECORDING())                                                             \
			kl_region_push_cached("" literal, &kl_cache_);                             \
	} while (0)

#define KL_REGION_END()                                                                            \
	do {                                                                                       \
		if (KL_IS_RECORDING())                                                             \
			kl_region_pop();                                                           \
	} while (0)

#ifdef __cplusplus
namespace kernlight
{

/* A region that lasts until the end of the scope, however that is left. */
class region
{
      public:
	explicit region(const char *name)
	{
		if (KL_IS_RECORDING())
			kl_region_push(name);
	}
	~region()
	{
		KL_REGION_END();
	}

      private:
	region(const region &);
	region &operator=(const region &);
};

} /* namespace kernlight */
#endif

#endif
