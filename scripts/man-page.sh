#!/usr/bin/env bash
# man-page.sh PROGRAM: prints bulkhop(1), made from the program's own help.
set -euo pipefail

program=$1
overview=$("$program" --help)

# Help text in, roff out. An indented row is a term and its meaning, or else is kept as laid out.
to_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./' | awk '
        /^Usage: / { print ".B " substr($0, 8); next }
        /^Options:$/ { next }
        /^$/ { gap = 1; next }
        /^ / {
            sub(/^ +/, "")
            if (match($0, /  +/) || match($0, /^(\\-., )?\\-\\-[^ ]+( [A-Z][^ ]*)? /))
                print ".TP\n.B " term() "\n" substr($0, RSTART + RLENGTH)
            else
                print ".br\n" $0
            gap = 0
            next
        }
        { if (gap) print ".PP"; gap = 0; print }
        function term(text) {
            text = substr($0, 1, RSTART + RLENGTH - 1)
            sub(/ +$/, "", text)
            return text
        }'
}

# The rows under a heading of the overview.
rows() { sed -n "/^$1:/,/^\$/{/^ /p}" <<<"$overview"; }

cat <<END
.TH BULKHOP 1 "" "$("$program" --version)" "User Commands"
.nh
.ad l
.SH NAME
bulkhop \\- index RabbitMQ messages in batches
.SH SYNOPSIS
$(sed -n 1p <<<"$overview" | to_roff)
.SH DESCRIPTION
$(sed -n 3p <<<"$overview" | to_roff)
.SH OPTIONS
$(rows 'Options for every command' | to_roff)
.SH COMMANDS
END

rows Commands | while read -r command _; do
    echo ".SS $command"
    "$program" "$command" --help | sed '/^Options for every command:/,$d' | to_roff
done

cat <<END
.SH ENVIRONMENT
.TP
.B BULKHOP_*
Any setting, such as BULKHOP_BATCH_MAX_WAIT for batch.max_wait.
Flags win over the environment, which wins over the file.
.TP
.B TMPDIR
Where messages wait once batch.max_memory is used up.
.SH FILES
.TP
.I /etc/bulkhop/bulkhop.conf
The settings that bulkhop.service runs with.
.TP
.I /etc/bulkhop/environment
Its environment variables, if the file exists.
.SH EXIT STATUS
$(sed -n 's/.*Exit status: //p' <<<"$overview")
.SH SEE ALSO
.B bulkhop settings
lists every setting.
The manual is in share/doc/bulkhop, under the prefix that bulkhop is installed in.
END
