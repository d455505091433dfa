# The released binary, for servers that are reached by URL. The context has amd64/ and arm64/, each an unpacked archive.
FROM --platform=$BUILDPLATFORM debian:trixie-slim AS certificates
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates

# Nothing is run in this stage, so an image for another processor needs no emulator.
FROM debian:trixie-slim
ARG TARGETARCH
COPY --from=certificates /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY $TARGETARCH/mcp-conform /usr/local/bin/
COPY $TARGETARCH/LICENSE $TARGETARCH/THIRD-PARTY-NOTICES /usr/share/doc/mcp-conform/
USER 65534:65534
WORKDIR /tmp
ENTRYPOINT ["mcp-conform"]
