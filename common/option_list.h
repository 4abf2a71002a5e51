/* Lists of mount options as mount(8) writes them, for the daemon and the command. */
#pragma once

/*
 * Cuts the next item off the list in place, and returns it trimmed, or null at the end. A comma
 * within a value in double quotes is part of the value.
 */
char *option_list_next(char **rest);

/* Cuts NAME=VALUE in place, leaving the name. Returns the value without its quotes, or "". */
const char *option_list_take_value(char *item);
