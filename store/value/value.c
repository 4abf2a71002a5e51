/* What a value costs, and its change from one allocation to a table. */
#include "store/value/value.h"

#include <stdlib.h>

#include "common/allocator.h"
#include "store/value/extents.h"
#include "store/value/layout.h"

uint64_t value_table_cost(uint64_t count)
{
    return allocation_cost(sizeof(struct extent_table)) +
           count * allocation_cost(sizeof(struct extent));
}

uint64_t value_data_cost(const struct value *value)
{
    const struct backing *backing = value_backing(value);

    if (backing)
        return backing->blocks.bytes;
    return value->has_table ? value->table->data_cost : allocation_cost(value->size);
}

uint64_t value_cost(const struct value *value)
{
    return value_data_cost(value) + (value->has_table ? value_table_cost(value->table->count) : 0);
}

bool value_ensure_table(struct value *value)
{
    if (value->has_table)
        return true;
    struct extent_table *table = calloc(1, sizeof *table);
    if (!table)
        return false;
    if (value->size > 0 && !extents_add(table, (struct range){0, value->size}, value->data)) {
        free(table);
        return false;
    }
    table->data_cost = value_data_cost(value);
    value->table = table;
    value->has_table = true;
    return true;
}
