/*
 * One-line messages, for the daemon and the command. Control characters in them are escaped, so a
 * name that they quote cannot control a terminal or forge a line of a log.
 */
#pragma once

/* Exit statuses, as env(1) has them. */
enum {
    STATUS_UNMET = 1,         /* only ever "the condition was not met" */
    STATUS_MOUNT_FAILED = 32, /* as mount(8) has it, which passes its helper's status on */
    STATUS_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* Writes "ttlfs: MESSAGE" to standard error. "%m" is errno's text. Returns -1, to fail with. */
int report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Adds `consequence`, which is borrowed, to the end of later messages. Returns the text that was
 * being added before.
 */
const char *report_adding(const char *consequence);

/* Sends later messages to syslog instead. */
void report_to_syslog(void);
