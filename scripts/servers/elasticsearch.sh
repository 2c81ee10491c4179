# shellcheck shell=bash
# Elastic's minimal server, from Maven Central, on the JDK of the conda environment in $PREFIX.
# It has security, but no ingest processors, Painless or data streams, and 8.19 has no `GET /`.

: "${ELASTICSEARCH_TRANSPORT_PORT:=$((ELASTICSEARCH_PORT + 10000))}"

add_email_stand_ins() {
    local plugin=elasticsearch/plugins/email-stand-ins
    mkdir "$plugin"
    lib/jvm/bin/javac -proc:none -cp 'elasticsearch/lib/*' -d classes "$SCRIPTS/servers/EmailStandIns.java"
    lib/jvm/bin/jar --create --file "$plugin/plugin.jar" -C classes .
    printf '%s\n' name=email-stand-ins classname=EmailStandIns "description=Lets API keys be stored" \
        version=1 java.version=21 "elasticsearch.version=$ELASTICSEARCH_VERSION" \
        >"$plugin/plugin-descriptor.properties"
}

fetch_elasticsearch() {
    local artifact=org.elasticsearch.distribution.integ-test-zip:elasticsearch
    local name=elasticsearch-$ELASTICSEARCH_VERSION
    hash mvn unzip || fail "Elasticsearch is fetched with these: run scripts/setup.sh elasticsearch"
    say "fetching $name from Maven Central"
    cd "$PREFIX" || exit
    mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$PREFIX" \
        -Dartifact="$artifact:$ELASTICSEARCH_VERSION:zip" >&2
    unzip -q "$name.zip"
    rm "$name.zip"
    mv "$name" elasticsearch
    add_email_stand_ins
    # It starts in this folder, and wants to write there.
    ((EUID != 0)) || chown 65534:65534 elasticsearch/logs
}

# TLS with a self-signed certificate, and one user, who may do everything.
secure_elasticsearch() {
    openssl req -x509 -days 365 -nodes -newkey rsa:2048 -subj /CN=localhost \
        -addext subjectAltName=IP:127.0.0.1 -keyout config/http.key -out config/http.pem 2>>server.log
    cat >>config/elasticsearch.yml <<END
xpack.security.http.ssl: {enabled: true, key: http.key, certificate: http.pem}
END
    touch config/users config/users_roles
    env "$@" "$PREFIX/elasticsearch/bin/elasticsearch-users" useradd "${ELASTICSEARCH_LOGIN%:*}" \
        -p "${ELASTICSEARCH_LOGIN#*:}" -r superuser >>server.log 2>&1
}

launch_elasticsearch() {
    local node=$1 state=$2
    local variables=("ES_JAVA_HOME=$PREFIX/lib/jvm" "ES_PATH_CONF=$state/config" "ES_TMPDIR=$state/tmp")
    check_ports ELASTICSEARCH_TRANSPORT_PORT
    require_free_ports "$node" ELASTICSEARCH_PORT ELASTICSEARCH_TRANSPORT_PORT
    configure_java "$PREFIX/elasticsearch/config"
    printf '%s\n' -Xms768m -Xmx768m >>config/jvm.options
    cat >config/elasticsearch.yml <<END
discovery.type: single-node
action.destructive_requires_name: false
# Its next look at the disk would lift a read_only_allow_delete block that a test has set.
cluster.info.update.interval: 24h
$(describe_search_node "$node" "$state" ELASTICSEARCH_TRANSPORT_PORT)
xpack.security.enabled: $ELASTICSEARCH_SECURE
END
    [[ $ELASTICSEARCH_SECURE == false ]] || secure_elasticsearch "${variables[@]}"
    give_up_root "$state"
    spawn_server "${variables[@]}" "ES_JAVA_OPTS=${ELASTICSEARCH_JAVA_OPTS--XX:TieredStopAtLevel=1}" \
        "${AS_USER[@]}" "$PREFIX/elasticsearch/bin/elasticsearch"
}
