#include "cli/arguments/invocation.h"

const char *flag_value(const struct invocation *invocation, size_t flag)
{
    for (size_t i = invocation->use_count; i-- > 0;) {
        if (invocation->uses[i].flag == flag)
            return invocation->uses[i].value;
    }
    return NULL;
}
