# The proxy alone: no embedded model, and none of the tools that suites and benchmarks run.
FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package snaffle --no-default-features

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home snaffle \
    && install -d -o snaffle -m 700 /data
COPY --from=build /source/target/release/snaffle /usr/local/bin/snaffle
USER 10001
# The store is /data/.snaffle.
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8787/health"]
ENTRYPOINT ["snaffle", "serve", "--listen", "0.0.0.0:8787"]
