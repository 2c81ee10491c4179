# shellcheck shell=bash
# Background processes, known by a pid file. The file also holds the process's start time, so
# an id that the system has since given to another process is never signalled.

STOP_SECONDS=30

# Fails for a process that has ended, even if nobody has reaped it yet.
process_birth() {
    local stat fields
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
    read -r -a fields <<<"${stat##*) }"
    local state=${fields[0]} threads=${fields[17]} started=${fields[19]}
    # The main thread turns zombie first, while the others still hold the ports.
    [[ $state != Z || $threads -gt 1 ]] || return 1
    echo "$(</proc/sys/kernel/random/boot_id)/$started"
}

# process_spawn PID_FILE LOG_FILE COMMAND...
# A session of its own keeps the terminal's Ctrl-C away. Descriptor 9 is the caller's lock.
process_spawn() {
    local pid_file=$1 log_file=$2
    shift 2
    setsid "$@" </dev/null >>"$log_file" 2>&1 9>&- &
    echo "$! $(process_birth $!)" >"$pid_file"
}

process_is_running() {
    local pid birth
    { read -r pid birth <"$1"; } 2>/dev/null || return 1
    [[ -n $birth && $(process_birth "$pid") == "$birth" ]]
}

# process_end PID_FILE SIGNAL: returns once it is gone, resorting to KILL if it lingers.
process_end() {
    local pid_file=$1 signal=$2 pid deadline=$((SECONDS + STOP_SECONDS))
    if process_is_running "$pid_file"; then
        read -r pid _ <"$pid_file"
        # The whole group, for the helpers that a start-up script may be running.
        kill -s "$signal" -- "-$pid" 2>/dev/null || true
        while process_is_running "$pid_file"; do
            ((SECONDS < deadline)) || kill -s KILL "$pid" 2>/dev/null || true
            sleep 0.05
        done
    fi
    rm -f "$pid_file"
}
