# shellcheck shell=bash
# What the suites about events, settings and top share.

# Names that would do harm if they reached a terminal, a parser or a shell as they are.
# shellcheck disable=SC2016,SC2034
HOSTILE_NAMES=(
    $'two\nlines' $'\e[2J\e]0;title\a' $'bad\xff\xc0utf8' 'quo"te'\''s' 'back\nslash' $'a\ttab'
    '$(touch pwned); `touch pwned`' ' %s%n '
)

# is_reading_events PID
is_reading_events() {
    [[ $(readlink "/proc/$1/fd"/*) == *"$M/.ttlfs/events"* ]]
}

# follow COMMAND...: starts a reader of events, $reader, which writes to $T/log and $T/errors.
follow() {
    in_background env --chdir="$T" "$@" >"$T/log" 2>"$T/errors"
    reader=$!
    wait_until is_reading_events "$reader"
}

# Unmounts, which ends the reader once it has had every event.
finish_following() {
    unmount_fs && assert_exits 0 "$reader"
}

# logged PATTERN
logged() {
    grep -qE "$1" "$T/log"
}

# Sets $stranger to the words that run a command as another user, who gets a copy of the programs.
prepare_stranger() {
    need_root
    install -D -t "$T/bin" "$BUILD/ttlfs" "$BUILD/mount.ttlfs"
    # shellcheck disable=SC2034
    stranger=(setpriv --reuid=4321 --regid=4321 --clear-groups env "PATH=$T/bin:/usr/bin:/bin")
}

# tmux on the test's own socket.
terminal() {
    timeout 20 tmux -u -S "$T/tmux" -f /dev/null "$@" 3>&-
}

# in_terminal COMMAND...: runs it at 80x24. $T/pid, $T/status and $T/stty.* tell how it went.
in_terminal() {
    # shellcheck disable=SC2016
    terminal new-session -d -x 80 -y 24 -c "$T" bash -c '
        trap : INT
        echo "before it"; stty -g >stty.before
        (echo "$BASHPID" >pid; exec "$@"); status=$?
        stty -g >stty.after; echo "$status" >status; echo "after it"
        exec sleep 600' bash "$@" || return
    # The program goes first: a hang-up in the middle of LeakSanitizer's check leaves it spinning.
    wait_until test -s "$T/pid" || return
    background_pids+=("$(<"$T/pid")" "$(terminal display-message -p '#{pid}')")
}

screen() {
    terminal capture-pane -p "$@"
}

# screen_has PATTERN
screen_has() {
    screen | grep -qE "$1"
}

screen_has_colour() {
    screen -e | grep -q $'\e\\[\\([0-9]*;\\)*3[1-6]m'
}

# assert_ended STATUS: what ran in the terminal ended so, and left the terminal as it found it.
assert_ended() {
    wait_until screen_has "after it" || return
    assert_value "$T/status" "$1" || return
    assert_value "$T/stty.after" "$(cat "$T/stty.before")" || return
    assert screen_has "before it" || return
    assert_equal "$(terminal display-message -p '#{alternate_on} #{cursor_flag}')" "0 1"
}
