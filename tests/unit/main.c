#include "tests/unit/unit.h"

int main(void)
{
    const int failures = test_parse() + test_value() + test_lifetime() + test_tree() +
                         test_evict() + test_worth() + test_budgets() + test_units() +
                         test_model() + test_chaos() + test_faults() + test_persist() + test_disk();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
