/*
 * Signalling all that a program has started. timeout(1) gives its program a process group for that,
 * which cuts it off from the terminal: it can ask for no password, and gets no Ctrl-C.
 */
#pragma once

#include <sys/types.h>

/*
 * Signals `child`, unless that is 0, and each other descendant that is in this process's group.
 * One that has left the group, as a daemon does, is meant to stay.
 */
void descendants_signal(pid_t child, int number);
