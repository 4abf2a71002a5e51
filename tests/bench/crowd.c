/* Mounts full of small keys. */
#include "tests/bench/bench.h"

struct crowd *crowd_new(size_t keys, bool nested)
{
    struct crowd *crowd = allocate(1, sizeof *crowd);

    crowd->keys = keys;
    crowd->peer = (struct peer){.kind = TTLFS, .expiring = true, .nested = nested};
    peer_start(&crowd->peer);
    crowd->client = client_open(&crowd->peer, SMALL_BYTES);

    struct bystander *bystander = bystander_start(&crowd->peer);
    client_each(&crowd->client, call_put, 0, keys);
    crowd->growing = bystander_stop(bystander);
    VERIFY(client_count(&crowd->client, KEYS) == keys);
    return crowd;
}

void crowd_free(struct crowd *crowd)
{
    client_close(&crowd->client);
    peer_stop(&crowd->peer);
    free(crowd);
}

struct crowd *crowd_shared(void)
{
    static struct crowd *shared;

    if (!shared)
        shared = crowd_new(MILLION, false);
    return shared;
}
