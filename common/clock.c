#include "common/clock.h"

#include <stdlib.h>

#define SMALLEST_STEP (10 * MICROSECOND)

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    if (clock_gettime(clock, &time) != 0)
        abort(); /* Both clocks exist on every Linux, and nothing can expire without them. */
    return time_from_timespec(time);
}

int64_t clock_boot_ns(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

int64_t clock_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

void clock_update(struct instant *now)
{
    int64_t offset_ns = now->wall_ns - now->boot_ns;

    /*
     * The boot clock is read before and after the wall clock, so that being preempted between two
     * readings is not taken for a step of the wall clock.
     */
    const int64_t before_ns = clock_boot_ns();
    const int64_t wall_ns = clock_wall_ns();
    const int64_t after_ns = clock_boot_ns();

    if (wall_ns < before_ns + offset_ns - SMALLEST_STEP ||
        wall_ns > after_ns + offset_ns + SMALLEST_STEP)
        offset_ns = wall_ns - after_ns;
    *now = (struct instant){.boot_ns = after_ns, .wall_ns = after_ns + offset_ns};
}

int64_t time_from_timespec(struct timespec time)
{
    int64_t whole_ns;
    if (__builtin_mul_overflow(time.tv_sec, SECOND, &whole_ns))
        return time.tv_sec < 0 ? INT64_MIN / SECOND * SECOND : INT64_MAX;
    return time_after(whole_ns, time.tv_nsec);
}

struct timespec time_to_timespec(int64_t time_ns)
{
    const int64_t fraction_ns = (time_ns % SECOND + SECOND) % SECOND;
    return (struct timespec){
        .tv_sec = (time_t)((time_ns - fraction_ns) / SECOND),
        .tv_nsec = (long)fraction_ns,
    };
}
