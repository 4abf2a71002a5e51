#include "cli/show.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fail.h"
#include "cli/process/environment.h"
#include "common/text/escape.h"
#include "common/util.h"

const char *human_bytes(uint64_t bytes, char text[static HUMAN_SIZE])
{
    double amount = (double)bytes;
    const char *unit = "BKMGTPE";

    for (; amount >= 1023.5; unit++)
        amount /= 1024;
    snprintf(text, HUMAN_SIZE, "%.*f%c", *unit != 'B' && amount < 9.95, amount, *unit);
    return text;
}

const char *human_seconds(int64_t seconds, char text[static HUMAN_SIZE])
{
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};

    snprintf(text, HUMAN_SIZE, "%" PRId64 "s", seconds);
    for (size_t i = 0; i + 1 < COUNT_OF(units); i++) {
        if (seconds < units[i].seconds)
            continue;
        snprintf(text, HUMAN_SIZE, "%d%c%02d%c", (int)(seconds / units[i].seconds), units[i].letter,
                 (int)(seconds % units[i].seconds / units[i + 1].seconds), units[i + 1].letter);
        break;
    }
    return text;
}

bool show_is_for_people(void)
{
    static int is_terminal = -1;

    if (is_terminal < 0)
        is_terminal = isatty(STDOUT_FILENO);
    return is_terminal;
}

bool show_has_colour(void)
{
    return show_is_for_people() && !*getenv_or_empty("NO_COLOR") &&
           strcmp(getenv_or_empty("TERM"), "dumb") != 0;
}

const char *show_colour(enum colour colour)
{
    static const char *const sequences[] = {
        [COLOUR_PLAIN] = "\033[0m", [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
    };

    return show_has_colour() ? sequences[colour] : "";
}

static char *escaped_copy(const char *text)
{
    char *escaped = malloc(ESCAPED_SIZE(strlen(text)));
    if (!escaped)
        exit(FAIL("%m"));
    escape_text(text, escaped);
    return escaped;
}

void show_escaped(const char *text)
{
    char *escaped = escaped_copy(text);

    fputs(escaped, stdout);
    free(escaped);
}

json_t *json_from_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;

    char *escaped = escaped_copy(text);
    string = json_string(escaped);
    free(escaped);
    return string;
}

bool show_json_and_free(json_t *value)
{
    const size_t style = JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6);
    const bool succeeded = value && json_dumpf(value, stdout, style) == 0;

    json_decref(value);
    return succeeded;
}
