# The image for the Helm chart. In the root of the source: docker build -f packaging/Dockerfile -t IMAGE .
FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/require.sh scripts/
RUN sh scripts/require.sh build deb
COPY . .
RUN make deb PACKAGE_DIR=/packages

FROM debian:12-slim
COPY --from=build /packages /packages
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/berth_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --gid berth --home-dir /var/lib/berth --shell /usr/sbin/nologin berth \
    && install -d -o berth -g berth -m 700 /var/lib/berth
USER 65532
ENV BERTH_STATE_DIR=/var/lib/berth/state
ENTRYPOINT ["berth"]
CMD ["serve", "-c", "/etc/berth/berth.cfg"]
