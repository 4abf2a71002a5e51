#include <pwd.h>

#include "common/text/escape.h"
#include "tests/unit/unit.h"

/* A negative result is an error. */
struct example {
    const char *text;
    int64_t result;
};

static void check_all(const struct example *examples, size_t count,
                      int (*parse)(const char *, int64_t *))
{
    for (size_t i = 0; i < count; i++) {
        int64_t parsed = 0;
        const int64_t result = parse(examples[i].text, &parsed) ?: parsed;
        if (result != examples[i].result)
            fail_msg("'%s' gave %jd, not %jd", examples[i].text, (intmax_t)result,
                     (intmax_t)examples[i].result);
    }
}

static void durations_read_as_people_type_them(void **unused)
{
    static const struct example examples[] = {
        {"30", 30 * SECOND},
        {"1.5", 1500 * MILLISECOND},
        {".25s", 250 * MILLISECOND},
        {"250ms", 250 * MILLISECOND},
        {"250MS", 250 * MILLISECOND},
        {"1h30m", 90 * MINUTE},
        {"1h 30 min", 90 * MINUTE},
        {" 2 Hours\r\n", 2 * HOUR},
        {"5MIN", 5 * MINUTE},
        {"1w2d", 9 * DAY},
        {"0", 0},
        {"Never\n", NEVER},
        {"0.000000001", 1},
        {"36525d", LONGEST_DURATION},
        {"36526d", -ERANGE},
        {"99999999999999999999999", -ERANGE},
        {"", -EINVAL},
        {" ", -EINVAL},
        {"-5", -EINVAL},
        {"5M", -EINVAL},
        {"1h30", -EINVAL},
        {"1 0", -EINVAL},
        {"1,5", -EINVAL},
        {"1e3", -EINVAL},
        {"0x10", -EINVAL},
        {"1.2.3s", -EINVAL},
        {"inf", -EINVAL},
        {"s", -EINVAL},
        {"3 months", -EINVAL},
    };

    (void)unused;
    check_all(examples, COUNT_OF(examples), parse_duration);
}

static void durations_read_as_programs_print_them(void **unused)
{
    static const struct example examples[] = {
        {"PT1H30M", 90 * MINUTE},
        {"pt0.5s", 500 * MILLISECOND},
        {"P1W2DT3S", 9 * DAY + 3 * SECOND},
        {"P1Y", 365 * DAY},
        {"1:30:00", 90 * MINUTE},
        {"100:00:01.25", 100 * HOUR + 1250 * MILLISECOND},
        {"2 days, 1:30:00", 2 * DAY + 90 * MINUTE},
        {"1 hour, 30 minutes", 90 * MINUTE},
        {"1 day, 1 hour, and 30 minutes", DAY + 90 * MINUTE},
        {"1H30M", 90 * MINUTE},
        {"5M30S", 330 * SECOND},
        {" +90m", 90 * MINUTE},
        {"Forever", NEVER},
        {"P101Y", -ERANGE},
        {"P", -EINVAL},
        {"PT", -EINVAL},
        {"P1DT", -EINVAL},
        {"P1M", -EINVAL},
        {"P1H", -EINVAL},
        {"PT1S1H", -EINVAL},
        {"1:30", -EINVAL},
        {"1:60:00", -EINVAL},
        {"1:3:00", -EINVAL},
        {"1.02:00:00", -EINVAL},
        {"1:30:00 5s", -EINVAL},
        {"1 hour,", -EINVAL},
        {"1 hour and", -EINVAL},
        {"1,500s", -EINVAL},
        {"1Y6M", -EINVAL},
        {"1y 6M 5s", -EINVAL},
        {"6M2d", -EINVAL},
        {"+", -EINVAL},
        {"++5", -EINVAL},
        {"+-5", -EINVAL},
    };

    (void)unused;
    check_all(examples, COUNT_OF(examples), parse_duration);
}

static void a_unix_time_is_no_duration(void **unused)
{
    static const struct example examples[] = {
        {"1798902245", -EINVAL},
        {"1798902245.5", -EINVAL},
        {"1798902245s", -EINVAL},
        {"1798902245000ms", -EINVAL},
        {"@1798902245", -EINVAL},
        {"1798902245000", -ERANGE},
        {"1000000000", -EINVAL},
        {"999999999", 999999999 * SECOND},
        {"1798902245ms", 1798902245 * MILLISECOND},
        {"+1798902245", 1798902245 * SECOND},
        {"50y", 50 * 365 * DAY},
    };

    (void)unused;
    check_all(examples, COUNT_OF(examples), parse_duration);
}

static int parse_date_at_start(const char *text, int64_t *wall_ns)
{
    return parse_date(text, START_WALL_NS, wall_ns);
}

static void dates_read_as_date_prints_them(void **unused)
{
    static const struct example examples[] = {
        {"2027-01-02T15:04:05Z", START_WALL_NS},
        {"2027-01-02t15:04:05z\n", START_WALL_NS},
        {"2027-01-02T16:04:05+01:00", START_WALL_NS},
        {"2027-01-02T09:34:05-0530", START_WALL_NS},
        {"2027-01-02 15:04:05 UTC", START_WALL_NS},
        {"2027-01-02T15:04+00:00", START_WALL_NS - 5 * SECOND},
        {"2027-01-02T15:04:05,123456789+00:00", START_WALL_NS + 123456789},
        {"2027-01-02 15:04:05.5+00", START_WALL_NS + 500 * MILLISECOND},
        {"1798902245", START_WALL_NS},
        {"@1798902245.25", START_WALL_NS + 250 * MILLISECOND},
        {"+1h", START_WALL_NS + HOUR},
        {"0001-01-01T00:00:00Z", 0},
        {"2028-02-29T00:00:00Z", INT64_C(1835395200) * SECOND},
        {"2027-02-29T00:00:00Z", -EINVAL},
        {"2027-00-10T00:00:00Z", -EINVAL},
        {"2027-01-00T00:00:00Z", -EINVAL},
        {"2027-01-02T24:00:00Z", -EINVAL},
        {"2027-01-02T15:04:05", -EINVAL},
        {"2027-01-02T15:04:05 CET", -EINVAL},
        {"2027-01-02", -EINVAL},
        {"3600", -EINVAL},
        {"253402300799", -ERANGE},
        {"9999-12-31T23:59:59Z", -ERANGE},
    };

    (void)unused;
    check_all(examples, COUNT_OF(examples), parse_date_at_start);
}

static void dates_read_as_programs_print_them(void **unused)
{
    static const struct example examples[] = {
        {"Sat Jan  2 15:04:05 UTC 2027", START_WALL_NS},
        {"Sat Jan  2 18:04:05 +03 2027", START_WALL_NS},
        {"Sat  2 Jan 15:04:05 GMT 2027", START_WALL_NS},
        {"Sat Jan  2 03:04:05 PM UTC 2027", START_WALL_NS},
        {"Sat 02 Jan 2027 03:04:05 PM UTC", START_WALL_NS},
        {"Sun, 03 Jan 2027 00:04:05 +0900", START_WALL_NS},
        {"2 jan 2027 10:04 -0500 (EST)", START_WALL_NS - 5 * SECOND},
        {"Sat, 02 Jan 2027 15:04:05 GMT\r\n", START_WALL_NS},
        {"Sat, 02-Jan-2027 15:04:05 GMT", START_WALL_NS},
        {"Saturday, 02-Jan-27 15:04:05 GMT", START_WALL_NS},
        {"Jan  2 15:04:05 2027 GMT", START_WALL_NS},
        {"notAfter=Jan  2 15:04:05 2027 GMT", START_WALL_NS},
        {"Sat Jan 2 16:04:05 2027 +0100", START_WALL_NS},
        {"Sat Jan 02 2027 16:04:05 GMT+0100 (Central European Standard Time)", START_WALL_NS},
        {"2027-01-02 16:04:05 +0100 CET", START_WALL_NS},
        {"20270102T150405Z", START_WALL_NS},
        {"20270102T1604+0100", START_WALL_NS - 5 * SECOND},
        {"20270102150405Z", START_WALL_NS},
        {"1798902245123", START_WALL_NS + 123 * MILLISECOND},
        {"1798902245123456", START_WALL_NS + 123456 * MICROSECOND},
        {"1798902245000000000", START_WALL_NS},
        {"Thu, 01 Jan 1970 00:00:00 GMT", 0},
        {"+PT1H", START_WALL_NS + HOUR},
        {"forever", NEVER},
        {"Fri, 31 Dec 9999 23:59:59 GMT", -ERANGE},
        {"253402300799000", -ERANGE},
        {"Sat Jan  2 15:04:05 CST 2027", -EINVAL},
        {"Sat, 02 Jan 2027 15:04:05 IST", -EINVAL},
        {"Sat, 02 Jan 2027 15:04:05 GMT+01", -EINVAL},
        {"Sat, 02 Jan 2027 03:04:05 +0000 PM", -EINVAL},
        {"Sat Jan  2 15:04:05 2027", -EINVAL},
        {"Sat Jan  2 15:04:05 UTC", -EINVAL},
        {"Mon, 02 Jan 2027 15:04:05 GMT", -EINVAL},
        {"30 Feb 2027 15:04:05 GMT", -EINVAL},
        {"02 Jan 27 15:04:05 GMT", -EINVAL},
        {"Sa, 02 Mai 2027 15:04:05 GMT", -EINVAL},
        {"20270102T150405", -EINVAL},
        {"20270102150405", -EINVAL},
        {"270102150405Z", -EINVAL},
        {"2027-0102T15:04:05Z", -EINVAL},
    };

    (void)unused;
    check_all(examples, COUNT_OF(examples), parse_date_at_start);
}

static void assert_path(const char *text, const char *expected)
{
    char path[PATH_MAX];

    assert_ok(parse_path(text, path));
    assert_string_equal(path, expected);
}

static void only_a_leading_tilde_is_a_home(void **unused)
{
    char long_text[PATH_MAX] = "~/";
    char path[PATH_MAX];

    (void)unused;
    assert_ok(setenv("HOME", "/home/me", true));
    assert_path("~", "/home/me");
    assert_path("~/a b", "/home/me/a b");
    assert_path("./~/a~", "./~/a~");
    assert_int_equal(parse_path("~no such user/a", path), -EINVAL);
    memset(long_text + 2, 'a', sizeof long_text - 3);
    assert_int_equal(parse_path(long_text, path), -ERANGE);

    const struct passwd *root = getpwnam("root");
    assert_non_null(root);
    snprintf(path, sizeof path, "%s/a", root->pw_dir);
    assert_path("~root/a", path);
}

static int parse_size_of_a_gibibyte(const char *text, int64_t *bytes)
{
    return parse_size(text, 1024 * MIB, (uint64_t *)bytes);
}

static void sizes_are_powers_of_1024(void **unused)
{
    static const struct example examples[] = {
        {"65536", 65536},       {"64M", 64 * MIB},    {"64m", 64 * MIB},  {"64MB", 64 * MIB},
        {"64 MiB", 64 * MIB},   {"1.5G", 1536 * MIB}, {"25%", 256 * MIB}, {"101%", -ERANGE},
        {"99999999T", -ERANGE}, {"", -EINVAL},        {"-1M", -EINVAL},   {"64X", -EINVAL},
    };

    (void)unused;
    check_all(examples, COUNT_OF(examples), parse_size_of_a_gibibyte);
}

static void times_read_back_as_they_were_written(void **unused)
{
    unsigned short state[3] = {1, 2, 3};
    char text[TIME_TEXT_SIZE];
    int64_t parsed;

    (void)unused;
    for (int i = 0; i < 10000; i++) {
        const int64_t duration_ns = nrand48(state) * (int64_t)nrand48(state) / 2 >> i % 60;
        const int64_t wall_ns = START_WALL_NS + nrand48(state) * MILLISECOND;

        format_duration(duration_ns, text);
        assert_ok(parse_duration(text, &parsed));
        assert_int_equal(parsed, duration_ns);
        format_date(wall_ns, text);
        assert_ok(parse_date_at_start(text, &parsed));
        assert_int_equal(parsed, wall_ns);
    }
}

static void extreme_file_times_clamp(void **unused)
{
    (void)unused;
    assert_int_equal(time_from_timespec((struct timespec){-1, 5}), -SECOND + 5);
    assert_int_equal(time_to_timespec(-SECOND + 5).tv_sec, -1);
    assert_true(time_to_timespec(time_from_timespec((struct timespec){INT64_MAX, 0})).tv_sec > 0);
    assert_true(time_to_timespec(time_from_timespec((struct timespec){INT64_MIN, 0})).tv_sec < 0);
}

static void escaping_leaves_only_printable_text(void **unused)
{
    static const char *const pairs[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xf0\x9f\x98\x80"},
        {"a\\b\n\t", "a\\\\b\\n\\t"},
        {"\033[2J\177", "\\x1b[2J\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\xc0\xaf\xff\xe2\x82", "\\xc0\\xaf\\xff\\xe2\\x82"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
    };
    char escaped[ESCAPED_SIZE(16)];

    (void)unused;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        assert_int_equal(escape_text(pairs[i][0], escaped), strlen(pairs[i][1]));
        assert_string_equal(escaped, pairs[i][1]);
    }
}

int test_parse(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_read_as_people_type_them),
        cmocka_unit_test(durations_read_as_programs_print_them),
        cmocka_unit_test(a_unix_time_is_no_duration),
        cmocka_unit_test(dates_read_as_date_prints_them),
        cmocka_unit_test(dates_read_as_programs_print_them),
        cmocka_unit_test(only_a_leading_tilde_is_a_home),
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(times_read_back_as_they_were_written),
        cmocka_unit_test(extreme_file_times_clamp),
        cmocka_unit_test(escaping_leaves_only_printable_text),
    };
    return cmocka_run_group_tests_name("parse", tests, NULL, NULL);
}
