#include "common/protocol.h"

const char *const cause_names[] = {
    [CAUSE_SET] = "set",         [CAUSE_DELETED] = "deleted", [CAUSE_RENAMED] = "renamed",
    [CAUSE_EXPIRED] = "expired", [CAUSE_EVICTED] = "evicted",
};
