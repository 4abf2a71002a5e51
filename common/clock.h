/*
 * Time, in nanoseconds. Deadlines are on CLOCK_BOOTTIME, which counts suspend and ignores steps of
 * the wall clock. Wall time is only for file times and dates.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND      (1000 * MILLISECOND)
#define MINUTE      (60 * SECOND)
#define HOUR        (60 * MINUTE)
#define DAY         (24 * HOUR)

/* This stands for no deadline, or an endless duration. It sorts after every real one. */
#define NEVER INT64_MAX

/* One moment, on both clocks. */
struct instant {
    int64_t boot_ns;
    int64_t wall_ns;
};

int64_t clock_boot_ns(void);
int64_t clock_wall_ns(void);

/*
 * Moves `now` to the present. The distance between its two clocks changes only if the wall clock
 * was stepped, so a deadline always reads as the same date. Start from a zeroed instant.
 */
void clock_update(struct instant *now);

/* Clamps to what 64 bits hold: the years 1678 to 2262. */
int64_t time_from_timespec(struct timespec time);
struct timespec time_to_timespec(int64_t time_ns);

/* `duration_ns` must not be negative. Saturates at NEVER. */
static inline int64_t time_after(int64_t start_ns, int64_t duration_ns)
{
    int64_t end_ns;
    return __builtin_add_overflow(start_ns, duration_ns, &end_ns) ? NEVER : end_ns;
}
