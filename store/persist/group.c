#include "store/persist/group.h"

#include <endian.h>
#include <string.h>

#include "store/persist/encode.h"
#include "store/transfer.h"

static char *put_policy(char *end, const struct policy *policy)
{
    return stpcpy(end, policy ? policy->name : "") + 1;
}

struct blob encode_group(const struct ledger *ledger, const struct node *node,
                         char buffer[static MOST_GROUP_BYTES])
{
    struct group_image image;

    if (!export_group(ledger->store, node, &image))
        return (struct blob){"", 0};

    int64_t numbers[GROUP_NUMBERS] = {
        [GROUP_DEPTH] = image.unit_depth,
        [GROUP_FLAGS] =
            (image.is_unit ? GROUP_IS_UNIT : 0) | (image.is_partial ? GROUP_IS_PARTIAL : 0),
        [GROUP_SIZE] = (int64_t)image.size_bytes,
        [GROUP_RANK] = image.rank,
        [GROUP_TTL] = stored_duration(image.ttl_ns),
        [GROUP_FILLED] = stored_time(ledger, image.filled_ns),
        [GROUP_IDLE] = stored_duration(image.idle_ns),
        [GROUP_CLOSED] = stored_time(ledger, image.closed_ns),
    };
    encode_policy_state(&image.policy_state, &numbers[GROUP_TICKS]);
    for (size_t i = 0; i < GROUP_NUMBERS; i++)
        numbers[i] = (int64_t)htole64((uint64_t)numbers[i]);

    char *end = mempcpy(buffer, numbers, sizeof numbers);
    end = put_policy(put_policy(end, image.policy), image.ranked_by);
    return (struct blob){buffer, (size_t)(end - buffer)};
}

/* Takes a name and its NUL off the front of `rest`. Returns false if there is none. */
static bool take_policy(struct blob *rest, const struct policy **policy)
{
    const size_t length = strnlen(rest->data, rest->length);

    if (length == rest->length)
        return false;
    *policy = policy_find(rest->data);
    *rest = (struct blob){rest->data + length + 1, rest->length - length - 1};
    return true;
}

bool decode_group(const struct ledger *ledger, struct blob record, struct group_image *image)
{
    int64_t numbers[GROUP_NUMBERS];

    if (record.length < sizeof numbers)
        return false;
    memcpy(numbers, record.data, sizeof numbers);
    for (size_t i = 0; i < GROUP_NUMBERS; i++)
        numbers[i] = (int64_t)le64toh((uint64_t)numbers[i]);

    *image = (struct group_image){
        .unit_depth = numbers[GROUP_DEPTH],
        .size_bytes = (uint64_t)numbers[GROUP_SIZE],
        .policy_state = decode_policy_state(&numbers[GROUP_TICKS]),
        .is_unit = numbers[GROUP_FLAGS] & GROUP_IS_UNIT,
        .is_partial = numbers[GROUP_FLAGS] & GROUP_IS_PARTIAL,
        .rank = numbers[GROUP_RANK],
        .ttl_ns = loaded_duration(numbers[GROUP_TTL]),
        .filled_ns = loaded_time(ledger, numbers[GROUP_FILLED]),
        .idle_ns = loaded_duration(numbers[GROUP_IDLE]),
        .closed_ns = loaded_time(ledger, numbers[GROUP_CLOSED]),
    };

    struct blob rest = {record.data + sizeof numbers, record.length - sizeof numbers};
    return take_policy(&rest, &image->policy) && take_policy(&rest, &image->ranked_by);
}
