# shellcheck shell=bash
# Bash completion for bulkhop. The words come from the program's own help.

# _bulkhop_words PROGRAM PREVIOUS CURRENT: what may stand here. None means a file name.
_bulkhop_words() {
    local program=$1 previous=$2 current=$3 command=() help
    if ((COMP_CWORD == 1)) && [[ $current != -* ]]; then
        "$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p'
        return
    fi
    ((COMP_CWORD == 1)) || command=("${COMP_WORDS[1]}")
    help=$("$program" "${command[@]}" --help)
    if [[ $previous == --set ]]; then
        "$program" settings | sed -n 's/^| .\([a-z_]\+\.[a-z_.]\+\). |.*/\1=/p'
    elif [[ $previous == --engine ]]; then
        "$program" settings | awk -F '|' '$2 ~ /sink\.engine/ { print $3 }' | tr -cs '[:alpha:]' ' '
    elif [[ $current == -* ]]; then
        sed -n 's/^  \(-., \|    \)\(--[a-z-]\+\).*/\2/p' <<<"$help"
    elif ((COMP_CWORD == 2)); then
        sed -n '1s/^Usage: bulkhop [a-z]\+ \([a-z|]\+\).*/\1/p' <<<"$help" | tr '|' ' '
    fi
}

_bulkhop() {
    mapfile -t COMPREPLY < <(compgen -W "$(_bulkhop_words "$1" "$3" "$2" 2>/dev/null)" -- "$2")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _bulkhop bulkhop
