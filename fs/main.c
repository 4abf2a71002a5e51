/* mount.ttlfs: the daemon's start and end. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "common/descriptors.h"
#include "common/mountpoint.h"
#include "common/report.h"
#include "fs/control/control.h"
#include "fs/fs.h"
#include "fs/kernel/init.h"
#include "fs/loop.h"
#include "fs/mount/core_dump.h"
#include "fs/observer.h"

#define NO_PARENT (-1)

static int failure_status(const struct arguments *arguments)
{
    return arguments->source ? STATUS_MOUNT_FAILED : STATUS_FAILED;
}

static int enter_namespace(const char *path)
{
    const int target = open(path, O_RDONLY | O_CLOEXEC);
    if (target < 0)
        return report("cannot open the mount namespace %s: %m", path);

    const int result = setns(target, CLONE_NEWNS);
    if (result != 0)
        report("cannot enter the mount namespace %s: %m", path);
    close(target);
    return result;
}

/*
 * Forks. The parent exits once the child writes to the returned pipe, or fails if it never does.
 * Returns NO_PARENT after a report.
 */
static int fork_daemon(struct options *options)
{
    int ready[2];
    char byte;

    closefrom(STDERR_FILENO + 1); /* Otherwise the daemon would keep its caller's locks for ever. */
    const pid_t child = pipe2(ready, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return report("cannot start the daemon: %m");
    if (child == 0) {
        close(ready[0]);
        return ready[1];
    }
    close(ready[1]);
    options_free(options);
    exit(read(ready[0], &byte, 1) == 1 ? EXIT_SUCCESS : failure_status(&options->arguments));
}

static int detach(const struct fs *fs, int parent)
{
    if (descriptors_detach(STDIN_FILENO) != 0)
        return report("cannot detach the daemon: %m");
    report_to_syslog();
    report("mounted %s", fs->path);
    return write(parent, "", 1) == 1 ? close(parent) : report("cannot report readiness: %m");
}

/* Returns a descriptor that becomes readable when the daemon is asked to stop. */
static int watch_signals(void)
{
    sigset_t stops;

    sigemptyset(&stops);
    sigaddset(&stops, SIGHUP);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    const int signals = signalfd(-1, &stops, SFD_CLOEXEC);
    /* libfuse waits for its helper, which it cannot do if the caller ignored SIGCHLD. */
    if (signals < 0 || sigprocmask(SIG_SETMASK, &stops, NULL) != 0 ||
        signal(SIGPIPE, SIG_IGN) == SIG_ERR || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        return report("cannot set up signals: %m");
    return signals;
}

static int create_store(struct fs *fs)
{
    struct store_config config = {
        .settings = fs->options.store,
        .observer = observer_for(fs),
        .owner = getuid(),
        .root = fs->options.root,
        .root_defaults = fs->options.root_defaults,
        .persists = options_have_database(&fs->options),
        .holds_copies = *fs->options.share.url,
    };

    if (getrandom(&config.seed, sizeof config.seed, 0) < 0)
        return report("cannot seed the store: %m");
    clock_update(&fs->now);
    fs->store = store_new(&config, fs->now);
    if (!fs->store)
        return report("out of memory");
    /* Stored nodes have their ids already, so they come before the control files. */
    if (database_load(fs) != 0 || share_begin(fs) != 0)
        return -1;
    return control_create(fs) == 0 ? 0 : report("out of memory");
}

static enum loop_end serve(struct fs *fs, int signals, int parent)
{
    if (chdir("/") != 0)
        return report("cannot leave the working directory: %m");
    if (device_begin(fs) != 0 || requests_begin(fs) != 0 || init_exchange(fs) != 0)
        return LOOP_FAILED;
    notify_begin(fs);
    if (reaper_start(fs) != 0)
        return LOOP_FAILED;

    const bool is_ready = fills_begin(fs) == 0 && workers_start(fs) == 0 && writer_start(fs) == 0 &&
                          (parent == NO_PARENT || detach(fs, parent) == 0);
    const enum loop_end end = is_ready ? loop_run(fs, signals) : LOOP_FAILED;
    writer_stop(fs);
    workers_stop(fs);
    reaper_stop(fs);

    fs_lock(fs);
    events_end(fs);
    requests_end(fs);
    fills_end(fs);
    retry_expire(fs, NEVER);
    notify_end(fs);
    fs_unlock(fs);
    return end;
}

static int run(struct fs *fs)
{
    const struct arguments *arguments = &fs->options.arguments;
    int parent = NO_PARENT;

    if (arguments->only_check)
        return 0;
    if (descriptors_fill() != 0)
        return report("cannot open /dev/null: %m");
    if (core_dump_forbid() != 0 ||
        (arguments->namespace_path && enter_namespace(arguments->namespace_path) != 0))
        return -1;
    if (!arguments->foreground && (parent = fork_daemon(&fs->options)) == NO_PARENT)
        return -1;
    const int signals = watch_signals();
    if (signals < 0 || mount_begin(fs, create_store) != 0) {
        (void)database_close(fs, false);
        return -1;
    }

    const enum loop_end end = serve(fs, signals, parent);
    /* An unmount can overtake a RELEASE. Only an abort, which leaves the mount, cuts a fill off. */
    const bool were_files_closed = (database_of(fs) || fs->share) && end == LOOP_DISCONNECTED &&
                                   mountpoint_state(fs->path) != MOUNT_DEAD;
    const bool has_failed =
        (fs->share && share_end(fs, were_files_closed) != 0) || end == LOOP_FAILED;
    mount_end(fs);
    fills_free(fs);
    const int result = database_close(fs, were_files_closed) == 0 && !has_failed ? 0 : -1;
    if (result == 0 && parent != NO_PARENT)
        report("unmounted %s", fs->path);
    return result;
}

int main(int argc, char **argv)
{
    struct fs fs = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const bool succeeded = options_parse(&fs.options, argc, argv) == 0 && run(&fs) == 0;

    if (fs.share)
        share_free(&fs);
    snapshots_free(&fs);
    events_free(&fs);
    device_end(&fs);
    if (fs.store)
        store_free(fs.store);
    options_free(&fs.options);
    return succeeded ? EXIT_SUCCESS : failure_status(&fs.options.arguments);
}
