#compdef ttlfs
# Completion of ttlfs for zsh. Commands, flags and options are read from --help.

local program=${(Q)${~words[1]}} command=$words[2]
local -a help found

if (( CURRENT == 2 )); then
    found=(${(f)"$($program --help | sed -n 's/^  \([a-z]\+\) \+/\1:/p')"})
    _describe command found
    return
fi

# What follows "--" is another command's.
local -i dashes=$words[(i)--]
if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
fi

help=(${(f)"$($program $command --help 2>/dev/null)"})
case $command:$words[CURRENT-1]:$PREFIX in
    mount:(-o|--options):*)
        found=(${(f)"$(print -l $help |
            sed -n '/^  [a-z]/ { N; s/^  \([a-z_]\+\) .*no value.*/\1/p; s/^  \([a-z_]\+\) .*/\1=/p; }')"})
        compset -P '*,'
        compadd -S '' -a found
        ;;
    events:--cause:*)
        _values -s , cause $(print -l $help | sed -n '/^ *--cause/ { s/.*: //; s/,\| or//gp; }')
        ;;
    *:*:-*)
        found=(${(f)"$(print -l $help |
            sed -n '/mount\.ttlfs alone/d; s/^  \(-., \|    \)\(--[a-z-]\+\)\( [A-Z]\+\)\?  \+/\2:/p')"})
        found+=('--help:Show how to use it')
        _describe -o flag found
        ;;
    config:*)
        compadd -S = - $($program config 2>/dev/null | sed 's/=.*//')
        _directories
        ;;
    *)
        _files
        ;;
esac
