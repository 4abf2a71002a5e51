/* A command for the server, as a list of words. A word is any bytes, and is never interpreted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COMMAND_MOST_WORDS   144
#define COMMAND_MOST_NUMBERS 8

/* It borrows its words, except those that are numbers. */
struct command {
    int count;
    const char *words[COMMAND_MOST_WORDS];
    size_t lengths[COMMAND_MOST_WORDS];
    int number_count;
    char numbers[COMMAND_MOST_NUMBERS][24];
};

/* Starts a command afresh, with one or more strings. */
#define COMMAND_BEGIN(command, ...) command_begin(command, (const char *const[]){__VA_ARGS__, NULL})
void command_begin(struct command *command, const char *const *words);

void command_add(struct command *command, const char *word);
void command_add_bytes(struct command *command, const char *bytes, size_t length);
void command_add_number(struct command *command, int64_t number);
