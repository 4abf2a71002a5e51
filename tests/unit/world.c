#include "tests/unit/unit.h"

struct world world;

static void on_event(void *context, enum cause cause, const struct dentry *dentry)
{
    const size_t length = strlen(world.events);
    char *path = store_path(dentry);

    (void)context;
    snprintf(world.events + length, sizeof world.events - length, "%s %s;", cause_names[cause],
             path ?: "?");
    free(path);
}

static void on_deadline_advanced(void *context, const struct node *node, int64_t previous_ns,
                                 int64_t deadline_ns)
{
    (void)context;
    assert_true(node->references > 0 && deadline_ns < previous_ns);
    world.advanced_to_ns = deadline_ns;
}

static void on_removed(void *context, const struct node *node)
{
    (void)context;
    assert_true(node->references > 0 && node_links(node) == 0);
}

struct store *another_store(struct store_settings settings, bool persists, uint64_t seed)
{
    const struct store_config config = {
        .settings = settings,
        .observer = {NULL, on_event, on_deadline_advanced, on_removed, on_removed},
        .root = {.mode = S_IFDIR | S_IRWXU},
        .seed = seed,
        .persists = persists,
    };
    return required(store_new(&config, world.now));
}

void world_begin(const char *policy, uint64_t size_bytes, uint64_t seed)
{
    const struct store_settings settings = {
        .size_bytes = size_bytes, .policy = policy_find(policy), .evict_cap = 0.5};

    world_end(NULL);
    world = (struct world){.now = {HOUR, START_WALL_NS}, .random_state = {1, (uint16_t)seed, 2}};
    world.store = another_store(settings, false, seed);
}

const char *noise(void)
{
    static char bytes[MIB + KIB];

    for (size_t i = bytes[0] ? sizeof bytes : 0; i < sizeof bytes; i++)
        bytes[i] = (char)(i * i / 7 + i / 251 + 1);
    return bytes;
}

int world_end(void **unused)
{
    struct store *store = world.store;

    (void)unused;
    fail_allocation_after(-1);
    world.store = NULL;
    if (store) {
        store_check(store);
        store_free(store);
    }
    return 0;
}

void let_pass(int64_t duration_ns)
{
    world.now.boot_ns += duration_ns;
    world.now.wall_ns += duration_ns;
    store_set_time(world.store, world.now);
}

size_t below(size_t bound)
{
    return (size_t)nrand48(world.random_state) % bound;
}

static struct node *child(struct node *parent, const char *name)
{
    struct node *node = NULL;
    return parent && store_lookup(world.store, parent, name, &node, &(bool){false}) == 0 ? node
                                                                                         : NULL;
}

struct node *parent_of(const char *path, const char **name)
{
    struct node *directory = store_find(world.store, STORE_ROOT_ID);

    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        char part[64];
        snprintf(part, sizeof part, "%.*s", (int)(slash - path), path);
        directory = child(directory, part);
    }
    *name = path;
    return directory && S_ISDIR(directory->mode) ? directory : NULL;
}

struct node *at(const char *path)
{
    const char *name;
    struct node *parent = parent_of(path, &name);
    return *name ? child(parent, name) : parent;
}

static int create(const char *path, const struct node_spec *spec, struct node **node)
{
    const char *name;
    struct node *parent = parent_of(path, &name);
    return parent ? store_create(world.store, parent, name, spec, node) : -ENOENT;
}

int make(const char *path, mode_t mode)
{
    return create(path, &(struct node_spec){.mode = mode, .target = "target"},
                  &(struct node *){NULL});
}

int open_file(const char *path, int flags, struct node **node, store_handle *handle)
{
    const struct node_spec spec = {.mode = S_IFREG, .opens_at_once = true};

    if ((*node = at(path)))
        return S_ISREG((*node)->mode) ? store_open(world.store, *node, flags & ~O_CREAT, handle)
                                      : -EINVAL;
    const int error = flags & O_CREAT ? create(path, &spec, node) : -ENOENT;
    return error ?: store_open(world.store, *node, flags, handle);
}

int put(const char *path, size_t size)
{
    static size_t calls;
    struct node *node;
    store_handle handle;

    const int error = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, &node, &handle);
    if (error)
        return error;
    const ssize_t written =
        store_write(world.store, node, handle, noise() + calls++ % KIB, size, 0);
    store_close(world.store, node, handle);
    return (int)MIN(written, 0);
}

int use(const char *path)
{
    struct node *node;
    store_handle handle;

    const int error = open_file(path, O_RDONLY, &node, &handle);
    if (!error)
        store_close(world.store, node, handle);
    return error;
}

int set(const char *path, const char *attribute, const char *value)
{
    const int64_t turn_ns = world.store->turn_left_ns;
    int error = -EAGAIN;

    while (error == -EAGAIN) {
        struct node *node = at(path);

        store_begin_turn(world.store, turn_ns);
        error = node ? store_set_attribute(world.store, node, attribute, value, strlen(value), 0)
                     : -ENOENT;
    }
    return error;
}

int unset(const char *path, const char *attribute)
{
    return store_remove_attribute(world.store, required(at(path)), attribute);
}

void do_chores(void)
{
    while (store_do_chore(world.store))
        continue;
}

const char *get(const char *path, const char *attribute)
{
    static char text[TIME_TEXT_SIZE + 1];
    const ssize_t length =
        store_get_attribute(world.store, required(at(path)), attribute, text, sizeof text - 1);

    text[MAX(length, 0)] = '\0';
    return length == -ENODATA ? "unset" : text;
}

int move(const char *from, const char *to, unsigned flags)
{
    const char *from_name;
    const char *to_name;
    struct node *from_parent = parent_of(from, &from_name);
    struct node *to_parent = parent_of(to, &to_name);

    if (!from_parent || !to_parent)
        return -ENOENT;
    return store_rename(world.store, from_parent, from_name, to_parent, to_name, flags);
}

int remove_file(const char *path)
{
    const char *name;
    struct node *parent = parent_of(path, &name);
    return parent ? store_unlink(world.store, parent, name) : -ENOENT;
}

void assert_dies_in(const char *path, int64_t duration_ns)
{
    let_pass(duration_ns - 1);
    assert_non_null(at(path));
    let_pass(1);
    assert_null(at(path));
}

void assert_events(const char *expected)
{
    assert_string_equal(world.events, expected);
    world.events[0] = '\0';
}

static void append_parts(void *context, const struct iovec *parts, int count)
{
    char **end = context;

    for (int i = 0; i < count; i++)
        *end = mempcpy(*end, parts[i].iov_base, parts[i].iov_len);
}

size_t copy_value(const struct value *value, char *buffer, size_t capacity)
{
    char *end = buffer;

    value_read(value, 0, capacity, append_parts, &end);
    return (size_t)(end - buffer);
}
