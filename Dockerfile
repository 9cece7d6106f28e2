# Untested: no container engine has built this file. See docs/install.md.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY tools/install-packages tools/
RUN tools/install-packages build deb
COPY . .
RUN make deb

# The package brings the libraries that the binary needs.
FROM debian:12-slim
COPY --from=build /src/build/weir_*.deb /tmp/
# A fixed number, so that volumes and runAsNonRoot can name the user.
RUN groupadd --gid 10001 weir \
    && useradd --uid 10001 --gid weir --home-dir /var/lib/weir --shell /usr/sbin/nologin weir \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates /tmp/weir_*.deb \
    && rm -rf /var/lib/apt/lists/* /tmp/weir_*.deb
USER 10001:10001
# Waiting events spill to disk, a cluster's node keeps its state there, and /tmp may be in memory.
ENV TMPDIR=/var/tmp
WORKDIR /var/lib/weir
VOLUME /var/lib/weir
EXPOSE 9480
ENTRYPOINT ["weir"]
CMD ["run", "-c", "/etc/weir/weir.yaml"]
