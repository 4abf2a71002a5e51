/*
 * Passing signals on to a child, so that signalling ttlfs is like signalling the program that it
 * runs. A process has one such child at a time. Functions that return an int give 0 or a negative
 * errno, unless they say otherwise.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* A shell gives this plus the signal's number as the status of a program that was killed. */
#define SIGNAL_STATUS_BASE 128

/* Call this before fork. It catches the signals, and leaves them blocked. */
int signals_catch(void);

/* Unblocks the signals, and from now on passes them to `child`. */
int signals_forward_to(pid_t child);

/* Call this before the child is reaped, after which its pid may be another process's. */
void signals_stop_forwarding(void);

/* Returns the child that signals are passed to, or 0. Any thread may call it. */
pid_t signals_child(void);

/* Starts a thread that leaves every signal to the main one. */
int signals_start_thread(pthread_t *thread, void *(*work)(void *context), void *context);

/* Puts back the actions and the mask that signals_catch found. */
int signals_restore(void);

/* Whether this process has been signalled since signals_catch. */
bool signals_were_received(void);

/* Whether this process was signalled, and the child has ended because of it. */
bool signals_have_ended_child(void);

/*
 * Kills this process with the signal, so that a shell's loop stops at Ctrl-C. If it survives,
 * returns the status to exit with.
 */
int die_by_signal(int number);
