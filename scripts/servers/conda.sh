# shellcheck shell=bash source-path=SCRIPTDIR/..
# The backend of servers.sh that runs conda-forge's builds as plain processes.
# One installation serves every instance; each has its state in $SERVERS_DIR/SERVER-PORT.

source "$SCRIPTS/servers/process.sh"
source "$SCRIPTS/servers/launch.sh"

PACKAGES=(rabbitmq-server=4.2.5 opensearch=3.5.0 meilisearch=1.5.1)
[[ $SERVERS_DIR == /* ]] || SERVERS_DIR=$PWD/$SERVERS_DIR
# Named after the versions, so that changing one installs afresh.
PREFIX=$SERVERS_DIR/env$(printf -- '-%s' "${PACKAGES[@]#*=}")

find_installer() { command -v micromamba || command -v mamba || command -v conda; }

is_installed() { [[ -e $PREFIX/.complete ]]; }

conda_is_usable() { is_installed || find_installer >/dev/null; }

# Programs are run from this folder, and anyone could have made one of its name in /var/tmp.
claim_servers_dir() {
    (umask 022 && mkdir -p "$SERVERS_DIR")
    if [[ -L $SERVERS_DIR || ! -O $SERVERS_DIR ]]; then
        fail "$SERVERS_DIR is a link or belongs to someone else; set SERVERS_DIR to your own folder"
    fi
}

state_of() { echo "$SERVERS_DIR/$1-$(port_of "$1")"; }

# locked PATH COMMAND...
locked() (
    umask 022
    exec 9>"$1.lock"
    flock 9
    "${@:2}"
)

install_if_missing() {
    ! is_installed || return 0
    say "installing ${PACKAGES[*]} from conda-forge into $PREFIX"
    rm -rf "$PREFIX"
    "$(find_installer)" create --yes --quiet --prefix "$PREFIX" \
        --override-channels -c conda-forge "${PACKAGES[@]}" >&2
    # OpenSearch wants these, and cannot make them when it runs as nobody.
    mkdir -p "$PREFIX"/libexec/opensearch/{logs,plugins,extensions}
    touch "$PREFIX/.complete"
}

launch_if_stopped() {
    local server=$1 state
    state=$(state_of "$server")
    ! backend_is_running "$server" || return 0
    end_server "$server" KILL # a crashed broker leaves its epmd
    mkdir -p "$state"
    cd "$state" || exit
    : >server.log
    "launch_$server" "$state"
}

end_server() {
    process_end "$(state_of "$1")/server.pid" "$2"
    process_end "$(state_of "$1")/epmd.pid" KILL
}

backend_install() { locked "$PREFIX" install_if_missing; }
backend_launch() { locked "$(state_of "$1")" launch_if_stopped "$1"; }
backend_is_running() { process_is_running "$(state_of "$1")/server.pid"; }
backend_stop() { locked "$(state_of "$1")" end_server "$1" TERM; }
backend_kill() { locked "$(state_of "$1")" end_server "$1" KILL; }
backend_erase() { locked "$(state_of "$1")" rm -rf "$(state_of "$1")"; }
backend_log() { cat "$(state_of "$1")/server.log"; }
backend_rabbitmqctl() { run_rabbitmqctl "$(state_of rabbitmq)" "$@"; }
backend_pid() { cut -d ' ' -f 1 "$(state_of "$1")/server.pid"; }
