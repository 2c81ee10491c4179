#!/usr/bin/env bash
# check-calls.sh BUILD: fails if source files call each other in a circle. A callback is no such
# call, since the file that makes it does not name the function.
set -euo pipefail
cd "$(dirname "$0")/.."

mapfile -t objects < <(find common consumer -name '*.c' | sed 's/\.c$/.o/')
(cd "$1" && nm --portability --print-file-name --extern-only "${objects[@]}") | awk '
    { sub(/\.o:$/, ".c", $1) }
    $3 == "U" { uses[$1, $2] }
    $3 == "T" { home[$2] = $1 }
    END {
        for (use in uses) {
            split(use, part, SUBSEP)
            if (part[2] in home)
                print part[1], home[part[2]]
        }
    }' | sort -u | tsort >/dev/null
