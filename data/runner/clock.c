/* Preloaded into a run of the twin, to show which parts of its output follow the clock. The date is
 * $ATESOR_CLOCK seconds earlier, and time passes a thousand times as fast. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const long long SECOND = 1000000000;

static long long real(clockid_t id)
{
    struct timespec now = { 0, 0 };
    syscall(SYS_clock_gettime, id, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int clock_gettime(clockid_t id, struct timespec *now)
{
    static long long first;
    const char *setting = getenv("ATESOR_CLOCK");
    long long back = setting && (id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE) ? atoll(setting) * SECOND : 0;
    if (!first)
        first = real(CLOCK_MONOTONIC);
    long long shown = real(id) - back + (real(CLOCK_MONOTONIC) - first) * 1000;
    *now = (struct timespec){ shown / SECOND, shown % SECOND };
    return 0;
}

int gettimeofday(struct timeval *restrict result, void *restrict zone)
{
    struct timespec now;
    (void)zone;
    clock_gettime(CLOCK_REALTIME, &now);
    *result = (struct timeval){ now.tv_sec, now.tv_nsec / 1000 };
    return 0;
}

time_t time(time_t *result)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}

clock_t clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (now.tv_sec * SECOND + now.tv_nsec) / (SECOND / CLOCKS_PER_SEC);
}
