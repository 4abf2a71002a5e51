/* Telling whether a redirect may be waiting for a process, which then must not wait for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct redirect {
    pid_t process; /* that opened it */
    int64_t opened_ns;
};

/*
 * True for the opener's own threads; for what it has started since the open, as in
 * `sha256sum * > SUMS`; and for what feeds it through pipes, as in `cat * | sort > out`. It may
 * block, and needs no lock.
 */
bool relation_may_be_awaited(pid_t thread, const struct redirect *redirect);
