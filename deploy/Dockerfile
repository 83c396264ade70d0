# feedlog, feedlog-ingest and feedlog-processor in one image. From the repository's root:
#   docker build -f deploy/Dockerfile -t feedlog .
ARG BUILD_IMAGE=rust:1.95-bookworm
# It has CA certificates and time zones, and no shell.
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot
# `prebuilt` takes the binaries from the context's top folder instead of compiling them.
ARG BINARIES=compiled

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# The caches keep downloads and compiled dependencies. Cargo goes by the times of files, and those of another
# checkout may be older than the cache, so the workspace's own crates are always compiled.
RUN --mount=type=cache,id=feedlog-crates,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=feedlog-target,target=/src/target,sharing=locked \
    find . -path ./target -prune -o -name '*.rs' -exec touch {} + \
    && cargo build --release --locked -p feedlog -p feedlog-ingest -p feedlog-processor \
    && install -D --strip -t /out target/release/feedlog target/release/feedlog-ingest target/release/feedlog-processor

FROM scratch AS compiled
COPY --from=build /out/ /

FROM scratch AS prebuilt
COPY feedlog feedlog-ingest feedlog-processor /

FROM ${BINARIES} AS binaries

# An empty folder, which an image without a shell has no other way to make.
FROM scratch AS folders
WORKDIR /state/feedlog

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="feedlog" \
    org.opencontainers.image.description="Records market-data feeds through Kafka into ScyllaDB or Cassandra" \
    org.opencontainers.image.licenses="Apache-2.0"
COPY --from=binaries / /usr/local/bin/
# A new volume takes this folder's owner.
COPY --from=folders --chown=65532:65532 /state/ /var/lib/
ENV FEEDLOG_CONFIG=/etc/feedlog/feedlog.yaml FEEDLOG_SPOOL_DIR=/var/lib/feedlog
USER 65532:65532
CMD ["feedlog", "--help"]
