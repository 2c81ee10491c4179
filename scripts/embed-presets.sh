#!/bin/sh
# embed-presets.sh FILE...: prints the C source that builds those settings files into the program.
set -eu

echo '#include "settings/presets.h"'
echo 'const struct preset preset_table[] = {'
for file in "$@"; do
    echo "{\"$(basename "$file" .conf)\", (const char[]){"
    od -An -v -tx1 "$file" | sed "s/ \([0-9a-f][0-9a-f]\)/'\\\\x\1',/g"
    echo '0}},'
done
echo '{0}};'
