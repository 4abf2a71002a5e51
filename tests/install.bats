#!/usr/bin/env bats
# Installing from a clone and from the package, the manual, and completion. The clone has only what
# is committed. System-wide installs go into overlays in a private mount namespace.

load helpers
load watching

# Like cron's, it has no sbin.
SYSTEM_PATH=/usr/local/bin:/usr/bin:/bin

PAGES=(ttlfs.1 ttlfs.5 mount.ttlfs.8)

# The clone's build takes no sanitizers, so a sanitized run would only repeat the plain one.
setup_file() {
    unset MAKEFLAGS MAKELEVEL ASAN PREFIX DESTDIR
    if [[ -e $ROOT/.git ]] && ! is_sanitized; then
        git clone -q "file://$ROOT" "$BATS_FILE_TMPDIR/clone"
        make -s -C "$BATS_FILE_TMPDIR/clone" -j"$(nproc)" CFLAGS=-O0
    fi
}

# Copies the built clone to $T/clone.
take_clone() {
    [[ -d $BATS_FILE_TMPDIR/clone ]] || skip "needs a git checkout and a plain build"
    cp -a "$BATS_FILE_TMPDIR/clone" "$T"
}

# Makes a namespace in which the system can be changed freely.
make_system() {
    take_clone
    make_namespace
    mkdir layers
    inside mount -t tmpfs none "$T/layers"
    inside mount -t tmpfs none /run
    for top in /usr /etc /var /sbin; do
        [[ ! -L $top ]] || continue
        inside mkdir "$T/layers$top" "$T/layers$top.work"
        inside mount -t overlay none "$top" \
            -o "lowerdir=$top,upperdir=$T/layers$top,workdir=$T/layers$top.work" ||
            skip "needs overlayfs"
    done
}

installed() {
    inside env PATH="$SYSTEM_PATH" "$@"
}

# assert_caches COMMAND...: the ttlfs that it leads to mounts, runs once and replays.
assert_caches() {
    local first
    first=$("$@" run --ttl 1h -- date +%N </dev/null) || return
    assert_equal "$("$@" run --ttl 1h -- date +%N </dev/null)" "$first" || return
    "$@" umount
}

assert_mount_finds_it() {
    mkdir -p "$M"
    installed mount -t ttlfs none "$M" -o size=1G || return
    assert_equal "$(installed cat "$M/.ttlfs/size")" $((1 << 30)) || return
    installed umount "$M"
}

commands() {
    ttlfs --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
}

# manual PAGE: as plain text, with no line broken.
manual() {
    MANWIDTH=1000 man --local-file "$BUILD/man/$1" | col -bx
}

# bash_completes WORDS...: prints what bash would offer for the last.
bash_completes() {
    # shellcheck disable=SC2016
    bash -c 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _ttlfs "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"' \
        "$ROOT/.packaging/ttlfs.bash" ttlfs "$@"
}

@test "installed under a prefix of one's own, it mounts and caches without the checkout" {
    take_clone
    make -s -C clone install PREFIX="$T/prefix"
    rm -r clone
    assert_caches env PATH="$T/prefix/bin:$SYSTEM_PATH" ttlfs
}

@test "install writes only under PREFIX and DESTDIR, and uninstall takes it all away" {
    take_clone
    make -s -C clone install DESTDIR="$T/a stage" PREFIX=/opt/ttlfs
    assert_names "a stage" opt
    assert grep -q "^ExecStart=/opt/ttlfs/bin/ttlfs " "a stage/opt/ttlfs/share/systemd/user/ttlfs.service"
    assert_equal "$(man -M "$T/a stage/opt/ttlfs/share/man" -aw ttlfs mount.ttlfs | wc -l)" 3
    make -s -C clone uninstall DESTDIR="$T/a stage" PREFIX=/opt/ttlfs
    assert_equal "$(find "a stage" ! -type d)" ""
}

@test "after make install, mount -t ttlfs works, until make uninstall" {
    make_system
    installed make -s -C "$T/clone" install
    assert_mount_finds_it
    assert_caches installed ttlfs
    installed make -s -C "$T/clone" uninstall
    assert_equal "$(inside find "$T/layers" -name '*ttlfs*' ! -type c)" ""
}

@test "an fstab line mounts it, once" {
    make_system
    installed make -s -C "$T/clone" install
    mkdir "$M"
    inside tee /etc/fstab <<<"none $M ttlfs defaults,nofail,size=8M,allow_other 0 0"
    installed mount --all
    installed mount --all
    assert_equal "$(installed cat "$M/.ttlfs/size")" $((8 << 20))
    assert_equal "$(inside grep -cF " $M " /proc/mounts)" 1
}

@test "installed from the package, it mounts and caches, until it is removed" {
    command -v dpkg || skip "needs dpkg"
    make_system
    make -s -C clone deb
    mv clone/build/ttlfs_*.deb ttlfs.deb
    rm -r clone
    assert_regex "$(dpkg-deb --field ttlfs.deb Depends)" 'libc6 .*libfuse3.*, fuse3$'
    dpkg-deb --fsys-tarfile ttlfs.deb | tar -xO ./usr/share/doc/ttlfs/copyright >copyright
    for pair in glibc:libc6 libmd:libmd jansson:libjansson ncurses:libncurses xxhash:libxxhash uthash:uthash; do
        assert_regex "$(dpkg-deb --field ttlfs.deb Static-Built-Using)" "${pair%:*} \(= "
        [[ $(<copyright) == *"$(<"/usr/share/doc/${pair#*:}-dev/copyright")"* ]] ||
            fail "no notice for ${pair%:*}"
    done
    inside dpkg --no-triggers --install "$T/ttlfs.deb"
    assert_mount_finds_it
    assert_caches installed ttlfs
    inside dpkg --no-triggers --purge ttlfs
    refute inside test -e /usr/sbin/mount.ttlfs
}

@test "make dist archives the sources under the version's name" {
    take_clone
    make -s -C clone dist
    name=$(clone/build/ttlfs --version | tr ' ' -)
    tar -xf "clone/build/$name.tar.gz"
    diff -r --exclude=.git --exclude=build clone "$name"
}

@test "systemd finds no fault in the user units" {
    command -v systemd-analyze || skip "needs systemd-analyze"
    take_clone
    make -s -C clone install PREFIX="$T/prefix"
    XDG_RUNTIME_DIR=$T MANPATH=$T/prefix/share/man \
        run -0 systemd-analyze --user verify "$T"/prefix/share/systemd/user/ttlfs{,-cache}.service
    refute_output --partial ttlfs
}

@test "the unit's command mounts with no options set, and SIGTERM unmounts" {
    start=$(sed -n 's|^ExecStart=@BINDIR@/||p' "$ROOT/.packaging/ttlfs.service")
    TTLFS_OPTIONS='' timeout 20 sh -c "${start/\$\{TTLFS_OPTIONS\}/\"\$TTLFS_OPTIONS\"}"
    pid=$(counter pid)
    kill -TERM "$pid"
    wait_until has_exited "$pid"
    refute is_mounted
}

@test "the cache unit's command keeps the cache directory across a stop" {
    unit=$ROOT/.packaging/ttlfs-cache.service
    start=$(sed -n "s|%C|$M|; s|%h|$HOME|; s|^ExecStart=@BINDIR@/||p" "$unit")
    env "$(sed -n 's/^Environment=//p' "$unit")" timeout 20 sh -c "$start"
    put 100K "$M/key"
    pid=$(counter pid)
    kill -TERM "$pid"
    wait_until has_exited "$pid"
    env CACHE_OPTIONS=size=1G timeout 20 sh -c "$start"
    assert_equal "$(wc -c <"$M/key")" 102400
}

@test "in the background, the daemon logs to syslog" {
    make_namespace
    mkdir dev
    inside mount -t tmpfs none "$T/dev"
    inside cp -a /dev/fuse /dev/null "$T/dev"
    inside mount --bind "$T/dev" /dev
    cp "$BUILD/tests/listen" bin
    in_background nsenter --target "${namespace_pid:?}" --mount "$T/bin/listen" /dev/log >log
    wait_until inside test -S /dev/log
    inside ttlfs mount
    inside ttlfs umount
    wait_until grep -q "ttlfs\[[0-9]*\]: .*$M" log
}

@test "the command loads no library" {
    ! is_sanitized || skip "needs a plain build"
    run -0 readelf --dynamic "$BUILD/ttlfs"
    refute_output --partial NEEDED
}

@test "the manual formats without warnings" {
    for page in "${PAGES[@]}"; do
        assert_equal "$(man --warnings=w --local-file "$BUILD/man/$page" 2>&1 >/dev/null)" ""
    done
}

@test "the manual fits 80 columns, breaks no word, and has no Markdown left in it" {
    export LC_ALL=C.UTF-8
    for page in "${PAGES[@]}"; do
        MANWIDTH=80 man --local-file "$BUILD/man/$page" | col -bx >text
        assert grep -q '^SEE ALSO$' text
        run -1 grep -E '.{81}|‐$|`|\]\(|\*\*|^ *\|.*\|$|#+ [A-Z]{4}' text
    done
}

@test "whatis can index every page of the manual" {
    for page in "${PAGES[@]}"; do
        run -0 lexgrog "$BUILD/man/$page"
        assert_output --partial "\"${page%.*} - "
    done
}

@test "a link to a heading that has gone fails the build of the manual" {
    mkdir tree
    cp -r "$ROOT/docs" "$ROOT/.packaging" tree
    sed -i 's/^## Eviction$/## Making room/' tree/docs/reference.md
    run -1 tree/.packaging/man mount.ttlfs.8 1.0
    assert_output --partial "reference.md#eviction leads to no heading"
}

@test "every command, and every flag in its --help, is in its part of the manual" {
    manual ttlfs.1 >page
    assert [ "$(commands | wc -l)" -ge 15 ]
    for command in $(commands); do
        sed -n "/^   ttlfs $command\b/,/^ \{0,3\}[^ ]/p" page >part
        assert [ -s part ]
        [[ $command != mount ]] || manual mount.ttlfs.8 >>part
        for flag in $(ttlfs "$command" --help | grep -oE -- '--[a-z-]+'); do
            grep -qE -- "^ +(-., )?$flag( |$)" part || fail "no $command $flag"
        done
    done
}

@test "every mount option is in the manual" {
    manual mount.ttlfs.8 >page
    run -0 sed -n 's/^  \([a-z_]\+\) .*/\1/p' <(mount.ttlfs --help)
    assert_line size
    for option in "${lines[@]}"; do
        assert grep -qE "^ +(.*, )?$option(=|$)" page
    done
}

@test "every policy, control file and counter is in the manual" {
    mount_fs
    manual ttlfs.5 >page
    policies=$(mount.ttlfs --help | grep -oE '(allkeys|volatile)-[a-z]+')
    for word in $policies $(ls "$M/.ttlfs") $(cut -d' ' -f1 "$M/.ttlfs/stats"); do
        assert grep -qw -- "$word" page
    done
}

@test "bash completes commands, flags, mount options, causes and settings" {
    mount_fs
    assert_equal "$(bash_completes st)" stats
    assert_equal "$(bash_completes run --st)" "--stale --stdin"
    assert_equal "$(bash_completes set --i)" "--idle --if-value"
    assert_equal "$(bash_completes set --x)" --xx
    assert_equal "$(bash_completes wait --p)" --present
    assert_equal "$(bash_completes mount -o ro,al)" ro,allow_other
    assert_equal "$(bash_completes mount -o si)" size=
    assert_equal "$(bash_completes events --cause set,e)" "set,expired set,evicted"
    assert_equal "$(bash_completes config po)" policy=
    assert_equal "$(bash_completes run -- ls --st)" ""
}

@test "zsh completes commands, flags, mount options, causes and settings" {
    mount_fs
    install -D "$ROOT/.packaging/ttlfs.zsh" functions/_ttlfs
    echo "fpath+=$T/functions; autoload compinit; compinit -Du; PS1='ready '" >.zshrc
    in_terminal env ZDOTDIR="$T" zsh --no-globalrcs
    wait_until screen_has ready
    for pair in "sta|ts" "run --cache-|failures" "mount -o ro,al|low_other" \
        "events --cause set,ev|icted" "config po|licy=" "run -- ttlfs umo|unt" \
        "set --id|le" "wait --p|resent"; do
        terminal send-keys C-u "ttlfs ${pair%|*}" Tab
        wait_until screen_has "^ready ttlfs ${pair/|/}"
    done
}
