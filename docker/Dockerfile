# From the top of the checkout:  docker build -f docker/Dockerfile -t bulkhop .

# Any Debian 12 image will do.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/setup.sh scripts/
RUN scripts/setup.sh build
COPY . .
RUN make -j"$(nproc)" && strip build/bulkhop

FROM ${BASE}
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        ca-certificates libconfig9 libcurl4 libdeflate0 libevent-core-2.1-7 libjq1 librabbitmq4 \
        libssl3 libyajl2 zlib1g \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/bulkhop /usr/local/bin/bulkhop
# A number, so that Kubernetes can verify runAsNonRoot. bulkhop writes only to /tmp.
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["bulkhop"]
CMD ["run"]
