/* The standard descriptors, for the daemon and the command. Both return 0, or -1 with errno set. */
#pragma once

/* Opens /dev/null on any that is closed, or else the next file opened would take its number. */
int descriptors_fill(void);

/* Leaves the caller's session, and points those from `first` on at /dev/null. */
int descriptors_detach(int first);
