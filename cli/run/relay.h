/*
 * Standing between a socket on standard input and the program, since nothing else shows whether a
 * socket has been read. The program gets a pipe, and the socket loses only the bytes that the
 * program takes from that. A process has one relay at most.
 */
#pragma once

#include <stdbool.h>

/* Puts the pipe on standard input. Returns false, having changed nothing, if it cannot. */
bool relay_begin(void);

/* Puts the socket back. Returns whether the program has read any of it, or may have. */
bool relay_end(void);
