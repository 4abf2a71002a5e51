/* The flags of `ttlfs run`, as indexes into its table. */
#pragma once

enum run_flag {
    RUN_TTL,
    RUN_STALE,
    RUN_SCOPE,
    RUN_ENV,
    RUN_FILE,
    RUN_MODTIME,
    RUN_NO_CWD,
    RUN_STDIN,
    RUN_CACHE_FAILURES,
    RUN_TIMEOUT,
    RUN_FORCE,
    RUN_WARM,
    RUN_FORGET,
    RUN_CACHED_ONLY,
    RUN_EXPLAIN,
    RUN_DIR,
    RUN_PLAIN,
    RUN_SHARED,
};
