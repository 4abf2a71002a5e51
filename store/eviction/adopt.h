/* Starting a budget's policy afresh, for the files of eviction/. */
#pragma once

#include "store/eviction/eviction.h"

/* Clears all that the policy knows. policy_adopt_next then has it rank every node again. */
void policy_restart(struct store *store, struct budget *budget);
