/*
 * A daemon that is made on demand serves every later caller, so it must not keep the secrets, the
 * limits or the priorities of the job that happened to come first.
 */
#pragma once

/*
 * Call this between fork and exec. Returns 0, or -1 after a report, as under a hard limit that
 * would one day kill the daemon.
 */
int shed_inheritance(void);
