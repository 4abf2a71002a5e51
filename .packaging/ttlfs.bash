# shellcheck shell=bash
# Completion of ttlfs for bash. Commands, flags and options are read from --help.

# _ttlfs_words PROGRAM COMMAND PREVIOUS CURRENT: prints candidates, or nothing for file names.
_ttlfs_words() {
    if [[ -z $2 ]]; then
        "$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
        printf '%s\n' --help --version
    elif [[ $4 == -* ]]; then
        "$1" "$2" --help | sed -n '/mount\.ttlfs alone/d; s/^  \(-., \|    \)\(--[a-z-]\+\).*/\2/p'
        echo --help
    elif [[ $2 == mount && $3 == @(-o|--options) ]]; then
        "$1" mount --help |
            sed -n '/^  [a-z]/ { N; s/^  \([a-z_]\+\) .*no value.*/\1/p; s/^  \([a-z_]\+\) .*/\1=/p; }'
    elif [[ $2 == events && $3 == --cause ]]; then
        "$1" events --help | sed -n '/^ *--cause/ { s/.*: //; s/,\| or//gp; }'
    elif [[ $2 == config && $4 != */* ]]; then
        "$1" config | sed 's/=.*/=/'
    fi
}

_ttlfs() {
    local -r program=${1/#\~\//$HOME/} current=$2 previous=$3
    local command='' words i
    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}

    # What follows "--" is another command's, which bash-completion can complete if it is loaded.
    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ! declare -F _command_offset >/dev/null || _command_offset $((i + 1))
            return 0
        fi
    done

    # In a list, only the last item is being typed.
    local -r last=${current##*,}
    words=$(_ttlfs_words "$program" "$command" "$previous" "$current" 2>/dev/null)
    mapfile -t COMPREPLY < <(compgen -P "${current%"$last"}" -W "$words" -- "$last")
    [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _ttlfs ttlfs
