/* The screen of `ttlfs top`. */
#pragma once

#include <stdbool.h>

#include "cli/watch/view.h"

/* Takes over the terminal. Returns 0, or -1 after a report. */
int screen_open(void);
void screen_draw(const struct view *view);

/* Waits that long for a key or a resize. Returns false if the user quits or hangs up. */
bool screen_pause(int milliseconds);

/* Gives the terminal back as it was. */
void screen_close(void);
