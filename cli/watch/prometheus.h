/* Writing a snapshot in Prometheus's text format. */
#pragma once

#include "cli/watch/budgets.h"
#include "cli/watch/stats.h"

void prometheus_print(const char *mount, const struct stats *stats,
                      const struct budget_list *budgets);
