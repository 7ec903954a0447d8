/* Preloaded into a run of the twin, to show which parts of its output depend on timing. The date is $ATESOR_CLOCK
 * seconds earlier, and time passes a thousand times as fast. A new process or thread gets a head start if that
 * number is odd, and is held back if it is even. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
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

static long long setting(void)
{
    const char *text = getenv("ATESOR_CLOCK");
    return text ? atoll(text) : 0;
}

/* Each waits less than the one before, so their order is reversed. Only the first few do. */
static void take_turns(int is_new, int number)
{
    if (is_new != setting() % 2 && number < 8)
        nanosleep(&(struct timespec){ 0, (8 - number) * 2000000 }, NULL);
}

pid_t fork(void)
{
    static int count;
    int number = count++;
    pid_t child = ((pid_t (*)(void))dlsym(RTLD_NEXT, "fork"))();
    take_turns(child == 0, number);
    return child;
}

static struct start { void *(*function)(void *), *argument; } starts[8];

static void *start_thread(void *place)
{
    struct start *start = place;
    take_turns(1, start - starts);
    return start->function(start->argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*function)(void *), void *argument)
{
    static _Atomic int count;
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    int number = count++;
    if (number >= 8)
        return create(thread, options, function, argument);
    starts[number] = (struct start){ function, argument };
    int error = create(thread, options, start_thread, starts + number);
    take_turns(0, number);
    return error;
}

int clock_gettime(clockid_t id, struct timespec *now)
{
    /* Each call is later than the last by enough to show, however fast the program is. */
    static long long first, calls;
    long long back = id == CLOCK_REALTIME || id == CLOCK_REALTIME_COARSE ? setting() * SECOND : 0;
    if (!first)
        first = real(CLOCK_MONOTONIC);
    long long shown = real(id) - back + (real(CLOCK_MONOTONIC) - first) * 1000 + ++calls * (SECOND / 50);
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
