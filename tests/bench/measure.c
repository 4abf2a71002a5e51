/* Clocks, medians and threads. */
#include <pthread.h>
#include <time.h>

#include "tests/bench/bench.h"

struct worker {
    pthread_t thread;
    pthread_barrier_t *ready;
    void (*work)(void *item);
    void *item;
    double start_s, end_s;
};

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    CHECK(memory);
    return memory;
}

static double read_clock(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

double now_s(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double date_s(void)
{
    return read_clock(CLOCK_REALTIME);
}

void sleep_s(double seconds)
{
    if (seconds > 0)
        CHECK(usleep((useconds_t)(seconds * 1e6)) == 0);
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double percentile(double *samples, size_t count, double share)
{
    VERIFY(count > 0);
    qsort(samples, count, sizeof *samples, ascending);
    return samples[(size_t)ceil(share * (double)count) - 1];
}

void race(trial *run, const void *context, size_t rounds, size_t contestants, double *medians)
{
    double *samples = allocate(contestants * rounds, sizeof *samples);

    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < contestants; turn++) {
            const size_t who = (round + turn) % contestants; /* Nobody always goes first. */
            samples[who * rounds + round] = run(context, who);
        }
    }
    for (size_t who = 0; who < contestants; who++)
        medians[who] = percentile(&samples[who * rounds], rounds, 0.5);
    free(samples);
}

static void *worker_run(void *argument)
{
    struct worker *worker = argument;

    pthread_barrier_wait(worker->ready);
    worker->start_s = now_s();
    worker->work(worker->item);
    worker->end_s = now_s();
    return NULL;
}

double in_parallel(void (*work)(void *item), void *items, size_t count, size_t item_size)
{
    struct worker *workers = allocate(count, sizeof *workers);
    pthread_barrier_t ready;
    double start_s = INFINITY;
    double end_s = 0;

    VERIFY(pthread_barrier_init(&ready, NULL, (unsigned)count) == 0);
    for (size_t i = 0; i < count; i++) {
        workers[i] =
            (struct worker){.ready = &ready, .work = work, .item = (char *)items + i * item_size};
        VERIFY(pthread_create(&workers[i].thread, NULL, worker_run, &workers[i]) == 0);
    }
    for (size_t i = 0; i < count; i++) {
        VERIFY(pthread_join(workers[i].thread, NULL) == 0);
        start_s = fmin(start_s, workers[i].start_s);
        end_s = fmax(end_s, workers[i].end_s);
    }
    VERIFY(pthread_barrier_destroy(&ready) == 0);
    free(workers);
    return end_s - start_s;
}
