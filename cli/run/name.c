#include "cli/run/name.h"

#include <endian.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"

void name_add_field(SHA2_CTX *hash, const void *data, size_t length)
{
    const uint64_t prefix = htole64(length);

    SHA256Update(hash, (const uint8_t *)&prefix, sizeof prefix);
    SHA256Update(hash, data, length);
}

void name_add_text(SHA2_CTX *hash, const char *text)
{
    name_add_field(hash, text, strlen(text));
}

void name_spell(const uint8_t *digest, char *digits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        digits[i] = HEX_DIGITS[i % 2 ? digest[i / 2] & 0xf : digest[i / 2] >> 4];
    digits[count] = '\0';
}

void name_hash_text(const char *text, char *digits, size_t count)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA2_CTX hash;

    SHA256Init(&hash);
    name_add_text(&hash, text);
    SHA256Final(digest, &hash);
    name_spell(digest, digits, count);
}

bool name_is_entry(const char *name)
{
    return strspn(name, HEX_DIGITS) == SCOPE_DIGITS && name[SCOPE_DIGITS] == '-' &&
           strspn(name + SCOPE_DIGITS + 1, HEX_DIGITS) == COMMAND_DIGITS + KEY_DIGITS &&
           !name[ENTRY_NAME_SIZE - 1];
}
