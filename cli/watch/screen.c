/*
 * The screen of `ttlfs top`, drawn afresh from the view each frame; ncurses sends what changed.
 * Its drawing calls fail only off the edge of the screen, where there is nothing to be done.
 */
#include "cli/watch/screen.h"

#include <inttypes.h>
#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#include "cli/process/environment.h"
#include "cli/show.h"
#include "cli/watch/feed.h"
#include "cli/watch/stats.h"
#include "common/protocol.h"
#include "common/report.h"
#include "common/text/escape.h"
#include "common/util.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>

/* Columns: labels, the end of the figures, and charts or paths. */
#define LABEL_X  1
#define VALUE_X  11
#define FIGURE_X 17
#define CHART_X  19

#define LEVELS 8 /* of a bar, in one cell */

/* Each colour pair has the number of its colour. */
#define INK(colour) COLOR_PAIR(COLOR_##colour)

struct glyphs {
    const char *levels[LEVELS + 1];
    const char *full;
    const char *empty;
    const char *rule;
};

static const struct glyphs unicode = {{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}, "█", "░", "─"};
static const struct glyphs ascii = {{" ", "_", ".", ".", ":", ":", "|", "|", "|"}, "#", ".", "-"};

static const struct chart {
    const char *label;
    const char *unit;
    double ceiling; /* or 0 to scale it to its peak */
    attr_t ink;
} charts[SERIES_COUNT] = {
    [SERIES_HITS] = {"Hits", "/s", 0, INK(GREEN)},
    [SERIES_HIT_RATIO] = {"Hit ratio", "%", 100, INK(CYAN)},
    [SERIES_EXPIRED] = {"Expired", "/s", 0, INK(YELLOW)},
    [SERIES_EVICTED] = {"Evicted", "/s", 0, INK(MAGENTA)},
};

static const attr_t cause_inks[CAUSE_COUNT] = {
    [CAUSE_EXPIRED] = INK(YELLOW),
    [CAUSE_EVICTED] = INK(MAGENTA),
};

static const struct glyphs *glyphs(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? &unicode : &ascii;
}

/* Cuts the text off at the edge, where ncurses would wrap it. Returns the column after it. */
static int put(int y, int x, attr_t style, const char *text)
{
    if (x < 0 || move(y, x) == ERR)
        return x;
    attr_set(style & ~A_COLOR, has_colors() ? (short)PAIR_NUMBER(style) : 0, NULL);
    while (*text) {
        wchar_t character;
        const int length = mbtowc(&character, text, MB_CUR_MAX);

        if (length < 0 || wcwidth(character) < 0)
            character = L'?';
        if (x + wcwidth(character) > COLS)
            break;
        addnwstr(&character, 1);
        x += wcwidth(character);
        text += MAX(length, 1);
    }
    return x;
}

static void put_ending_at(int y, int end, attr_t style, const char *ascii_text)
{
    put(y, end - (int)strlen(ascii_text), style, ascii_text);
}

static void repeat(int y, int x, int end, attr_t style, const char *glyph)
{
    for (; x < end; x++)
        put(y, x, style, glyph);
}

/* "950/s", "12k/s", "97%". */
static const char *figure_text(double figure, const char *unit, char text[static HUMAN_SIZE])
{
    const char *prefix = " kMGTPE";

    for (; figure >= 999.5 && prefix[1]; prefix++)
        figure /= 1000;
    const bool is_scaled = *prefix != ' ';
    snprintf(text, HUMAN_SIZE, "%.*f%.*s%s", is_scaled && figure < 9.95, figure, is_scaled, prefix,
             unit);
    return figure < 0 ? "-" : text;
}

static void draw_title(const struct view *view)
{
    char mount[ESCAPED_SIZE(PATH_MAX)];
    char corner[64];

    escape_text(view->mount, mount);
    snprintf(corner, sizeof corner, "  %s   q quits ", view->stats.policy);
    repeat(0, 0, COLS, A_REVERSE, " ");
    put(0, LABEL_X, A_REVERSE | A_BOLD, "ttlfs");
    put(0, VALUE_X, A_REVERSE, mount);
    if (COLS > 2 * (int)strlen(corner))
        put_ending_at(0, COLS, A_REVERSE, corner);
}

/* Draws how much of a limit is used, with the bar from column `start` on. */
static void draw_gauge(int y, int start, const char *label, uint64_t used_bytes,
                       uint64_t size_bytes)
{
    const double share = MIN(share_of(used_bytes, size_bytes), 1);
    char used[HUMAN_SIZE];
    char size[HUMAN_SIZE];
    char text[64];

    put(y, LABEL_X, A_BOLD, label);
    put_ending_at(y, FIGURE_X, A_NORMAL, figure_text(100 * share, "%", text));

    /* The gauge keeps its length as the figures change. */
    const int end = MAX(COLS - (int)sizeof "  1023M of 1023M", start);
    const int level = start + (int)(share * (end - start) + 0.5);
    repeat(y, start, level, share < 0.9 ? INK(GREEN) : INK(YELLOW), glyphs()->full);
    repeat(y, level, end, A_DIM, glyphs()->empty);
    snprintf(text, sizeof text, "%s of %s", human_bytes(used_bytes, used),
             human_bytes(size_bytes, size));
    put(y, end > start ? end + 2 : end, A_NORMAL, text);
}

/* Draws a gauge for each budget, in up to `most_rows` rows. Returns how many it took. */
static int draw_budgets(int y, int most_rows, const struct budget_list *budgets)
{
    const int rows = (int)MIN(budgets->count, (size_t)most_rows);
    const int shown = budgets->count > (size_t)rows ? rows - 1 : rows;
    const int bar_x = CHART_X + MAX(COLS - CHART_X, 0) / 3;
    char text[ESCAPED_SIZE(PATH_MAX)];

    for (int i = 0; i < shown; i++) {
        const struct budget_stats *budget = &budgets->items[i];

        escape_text(budget->path, text);
        put(y + i, CHART_X, A_NORMAL, text);
        repeat(y + i, bar_x - 1, COLS, A_NORMAL, " "); /* This cuts a long path short. */
        draw_gauge(y + i, bar_x, "Budget", budget->counters.used_bytes,
                   budget->counters.size_bytes);
    }
    if (shown < rows) {
        snprintf(text, sizeof text, "%zu more budgets; 'ttlfs stats' lists them all",
                 budgets->count - (size_t)shown);
        put(y + shown, LABEL_X, A_DIM, text);
    }
    return rows;
}

static void draw_keys(int y, const struct counters *count)
{
    char text[64];

    put(y, LABEL_X, A_BOLD, "Keys");
    snprintf(text, sizeof text, "%" PRIu64, count->keys);
    put_ending_at(y, FIGURE_X, A_NORMAL, text);
    snprintf(text, sizeof text, "%" PRIu64 " with a deadline", count->keys_with_ttl);
    const int end = put(y, CHART_X, A_DIM, text);
    snprintf(text, sizeof text, "   %" PRIu64 " refused for lack of room", count->rejected);
    put(y, end, INK(RED), count->rejected ? text : "");
}

/* Draws one column of a chart. Any share above zero shows, and zero is a faint baseline. */
static void draw_bar(int bottom, int x, int height, double share, attr_t ink)
{
    int level = MAX((int)(share * height * LEVELS + 0.5), 1);

    for (int y = bottom; level > 0; y--, level -= LEVELS)
        put(y, x, share > 0 ? ink : A_DIM, glyphs()->levels[MIN(level, LEVELS)]);
}

/* The present is on the right. A wide screen stretches the minute, and a narrow one cuts it. */
static void draw_chart(int y, int height, const struct chart *chart, const double *history)
{
    const int width = COLS - 1 - CHART_X;
    double peak = NO_FIGURE;
    char text[HUMAN_SIZE];

    for (int age = 0; age < HISTORY_SECONDS; age++)
        peak = MAX(peak, history[age]);
    put(y, LABEL_X, A_BOLD, chart->label);
    put_ending_at(y, FIGURE_X, chart->ink, figure_text(history[0], chart->unit, text));
    if (height > 1) {
        put(y + 1, LABEL_X, A_DIM, "peak");
        put_ending_at(y + 1, FIGURE_X, A_DIM, figure_text(peak, chart->unit, text));
    }

    const double ceiling = MAX(chart->ceiling, MAX(peak, 1));
    for (int back = 0; back < width; back++) {
        const double figure = history[back * HISTORY_SECONDS / MAX(width, HISTORY_SECONDS)];
        draw_bar(y + height - 1, CHART_X + width - 1 - back, height, figure / ceiling, chart->ink);
    }
}

static void draw_removal(int y, const struct removal *removal)
{
    struct tm local;
    char time[16];

    if (localtime_r(&removal->time, &local) && strftime(time, sizeof time, "%T", &local))
        put(y, LABEL_X, A_DIM, time);
    put_ending_at(y, FIGURE_X, cause_inks[removal->cause], cause_names[removal->cause]);
    put(y, CHART_X, A_NORMAL, removal->path);
}

static void draw_removals(int y, const struct view *view)
{
    const size_t kept = MIN(view->removal_count, MOST_REMOVALS);

    put(y, LABEL_X, A_BOLD, "Latest removals");
    repeat(y++, CHART_X, COLS - 1, A_DIM, glyphs()->rule);
    if (kept == 0)
        put(y, LABEL_X, A_DIM, view->sees_events ? "None yet" : "Only the mount's owner sees them");
    for (size_t back = 1; back <= kept && y < LINES; back++)
        draw_removal(y++, &view->removals[(view->removal_count - back) % MOST_REMOVALS]);
}

void screen_draw(const struct view *view)
{
    const int gap = LINES >= 20;
    const struct counters *count = &view->stats.counters;
    const bool is_on_disk = stats_are_of_disk(&view->stats);
    int y = 1 + gap;

    erase();
    draw_title(view);
    draw_gauge(y++, CHART_X, is_on_disk ? "Disk" : "Memory", count->used_bytes, count->size_bytes);
    const int budget_rows = draw_budgets(y, MAX(LINES / 3, 1), &view->budgets);
    y += budget_rows;
    if (is_on_disk)
        draw_gauge(y++, CHART_X, "Memory", view->stats.disk.memory_used_bytes,
                   view->stats.disk.memory_bytes);
    draw_keys(y++, count);
    y += gap;

    const int chart_height = MAX(1, MIN((LINES - budget_rows) / 11, 5));
    for (size_t series = 0; series < SERIES_COUNT; series++, y += chart_height + gap)
        draw_chart(y, chart_height, &charts[series], view->history[series]);
    draw_removals(y, view);
    refresh();
}

/*
 * Makes a colour pair for each ink, on the terminal's own background. If colour is off there are no
 * pairs, and ncurses draws every ink in the default colours.
 */
static void choose_colours(void)
{
    if (!show_has_colour() || start_color() == ERR || use_default_colors() == ERR)
        return;
    for (short colour = COLOR_RED; colour <= COLOR_CYAN; colour++)
        init_pair(colour, colour, -1);
}

int screen_open(void)
{
    if (!isatty(STDIN_FILENO) || !show_is_for_people())
        return report("top needs a terminal; scripts can use 'ttlfs stats'");
    (void)setlocale(LC_CTYPE, ""); /* Without the locale, the screen is drawn in ASCII. */
    if (!newterm(NULL, stdout, stdin))
        return report("top does not know the terminal '%s'; check $TERM", getenv_or_empty("TERM"));

    /* A terminal that cannot do one of these is still of use. */
    cbreak();
    noecho();
    curs_set(0);
    choose_colours();
    return 0;
}

bool screen_pause(int milliseconds)
{
    timeout(milliseconds);
    const int key = getch();

    /* Once a terminal has hung up, getch no longer waits. */
    return key != 'q' && key != 'Q' && isatty(STDIN_FILENO);
}

void screen_close(void)
{
    endwin();
}
