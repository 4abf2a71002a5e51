#include "fs/share/command.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void command_begin(struct command *command, const char *const *words)
{
    command->count = command->number_count = 0;
    for (; *words; words++)
        command_add(command, *words);
}

void command_add(struct command *command, const char *word)
{
    command_add_bytes(command, word, strlen(word));
}

void command_add_bytes(struct command *command, const char *bytes, size_t length)
{
    assert(command->count < COMMAND_MOST_WORDS);
    command->words[command->count] = bytes;
    command->lengths[command->count++] = length;
}

void command_add_number(struct command *command, int64_t number)
{
    assert(command->number_count < COMMAND_MOST_NUMBERS);
    char *text = command->numbers[command->number_count++];

    snprintf(text, sizeof command->numbers[0], "%" PRId64, number);
    command_add(command, text);
}
