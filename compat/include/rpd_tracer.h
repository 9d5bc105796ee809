/* The functions of RPD's tracer, in kernlight. Link with -lrpd_tracer. */
#ifndef RPD_TRACER_H
#define RPD_TRACER_H

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* These are counted: the process is recorded while it has had more starts than stops. */
void rpdstart(void);
void rpdstop(void);

/* Returns once the file has all that was recorded so far. */
void rpdflush(void);

/* A row of rocpd_api with these three texts. Ranges nest on each thread. */
void rpd_rangePush(const char *domain, const char *apiName, const char *args);
void rpd_rangePop(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
