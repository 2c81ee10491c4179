# shellcheck shell=bash source-path=SCRIPTDIR/..
# The backend of servers.sh that runs conda-forge's builds as plain processes.
# One installation of a version serves every node; each has its state in $SERVERS_DIR/SERVER-PORT.

source "$SCRIPTS/servers/process.sh"
source "$SCRIPTS/servers/launch.sh"
source "$SCRIPTS/servers/elasticsearch.sh"

declare -gA PACKAGES=(
    [rabbitmq]=rabbitmq-server=$RABBITMQ_VERSION
    [opensearch]=opensearch=$OPENSEARCH_VERSION
    [elasticsearch]=elasticsearch=$ELASTICSEARCH_VERSION
    [meilisearch]=meilisearch=1.5.1
)
[[ $SERVERS_DIR == /* ]] || SERVERS_DIR=$PWD/$SERVERS_DIR

# Named after the version, so that changing it installs afresh.
prefix_of() { echo "$SERVERS_DIR/env-${PACKAGES[${1%.*}]/=/-}"; }

find_installer() { command -v micromamba || command -v mamba || command -v conda; }

is_installed() { [[ -e $(prefix_of "$1")/.complete ]]; }

conda_is_usable() { is_installed rabbitmq.1 || find_installer >/dev/null; }

# Programs are run from this folder, and anyone could have made one of its name in /var/tmp.
claim_servers_dir() {
    (umask 022 && mkdir -p "$SERVERS_DIR")
    if [[ -L $SERVERS_DIR || ! -O $SERVERS_DIR ]]; then
        fail "$SERVERS_DIR is a link or belongs to someone else; set SERVERS_DIR to your own folder"
    fi
}

state_of() { echo "$SERVERS_DIR/${1%.*}-$(port_of "$1")"; }

# locked PATH COMMAND...
locked() (
    umask 022
    exec 9>"$1.lock"
    flock 9
    "${@:2}"
)

install_if_missing() {
    local packages=("${PACKAGES[${1%.*}]}") prefix
    prefix=$(prefix_of "$1")
    ! is_installed "$1" || return 0
    case ${packages[0]} in
    elasticsearch=*) packages=(openjdk=21) ;; # The server itself is not in conda-forge.
    opensearch=2.*) packages+=(openjdk=21) ;; # Later ones have no Security Manager.
    esac
    say "installing ${packages[*]} from conda-forge into $prefix"
    rm -rf "$prefix"
    "$(find_installer)" create --yes --quiet --prefix "$prefix" \
        --override-channels -c conda-forge "${packages[@]}" >&2
    # OpenSearch wants these, and cannot make them when it runs as nobody.
    [[ $1 != opensearch.* ]] || mkdir -p "$prefix"/libexec/opensearch/{logs,plugins,extensions}
    [[ $1 != elasticsearch.* ]] || PREFIX=$prefix fetch_elasticsearch
    touch "$prefix/.complete"
}

MEMORY=/dev/shm
LEAST_MEMORY_KB=8000000

# The tests make and delete thousands of indexes and queues, and each costs a disk several syncs.
# A node's data stays where it began, until it is erased.
place_data() {
    [[ $SERVERS_IN_MEMORY == true && ! -e data && -w $MEMORY ]] || return 0
    (($(df --output=avail -k "$MEMORY" | tail -n 1) >= LEAST_MEMORY_KB)) || return 0
    ln -s "$(mktemp -d "$MEMORY/bulkhop-$1-XXXXXX")" data
}

free_memory() { [[ ! -L $1/data ]] || rm -rf "$(readlink "$1/data")" "$1/data"; }

erase_state() {
    free_memory "$1"
    rm -rf "$1"
}

launch_if_stopped() {
    local node=$1 state
    state=$(state_of "$node")
    ! backend_is_running "$node" || return 0
    mkdir -p "$state"
    cd "$state" || exit
    : >server.log
    [[ -e data ]] || rm -f data # A link into memory dangles after a reboot.
    place_data "$node"
    PREFIX=$(prefix_of "$node") "launch_${node%.*}" "$node" "$state"
}

# The nodes of a broker share one epmd, which ends with the last of them.
end_server() {
    local node
    process_end "$(state_of "$1")/server.pid" "$2"
    [[ $1 == rabbitmq.* ]] || return 0
    for node in $(nodes_of rabbitmq); do
        ! backend_is_running "$node" || return 0
    done
    process_end "$(epmd_pid_file)" KILL
}

backend_install() { locked "$(prefix_of "$1")" install_if_missing "$1"; }
backend_launch() { locked "$(state_of "$1")" launch_if_stopped "$1"; }
backend_is_running() { process_is_running "$(state_of "$1")/server.pid"; }
backend_stop() { locked "$(state_of "$1")" end_server "$1" TERM; }
backend_kill() { locked "$(state_of "$1")" end_server "$1" KILL; }
backend_erase() { locked "$(state_of "$1")" erase_state "$(state_of "$1")"; }
backend_free_memory() { locked "$(state_of "$1")" free_memory "$(state_of "$1")"; }
backend_log() { cat "$(state_of "$1")/server.log"; }
backend_rabbitmqctl() { PREFIX=$(prefix_of "$1") run_rabbitmqctl "$1" "$(state_of "$1")" "${@:2}"; }
backend_pid() { cut -d ' ' -f 1 "$(state_of "$1")/server.pid"; }
