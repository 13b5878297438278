FROM golang:1.26 AS build
ENV CGO_ENABLED=0 GOWORK=off
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY schemas schemas
COPY services services
COPY scripts/dist scripts/dist
COPY scripts/oci scripts/oci
COPY LICENSE ./
ARG VERSION=
RUN go build -trimpath -o /rootfs/sandwatch \
      -ldflags "-s -w -X github.com/sandwatch/sandwatch/services/internal/cli.version=$VERSION" ./services/cmd/sandwatch \
 && go run -trimpath ./scripts/dist -licences -out /rootfs \
 && mkdir -m 1777 /rootfs/tmp /rootfs/data \
 && mkdir -p /rootfs/etc/ssl/certs && cp /etc/ssl/certs/ca-certificates.crt /rootfs/etc/ssl/certs

# Nothing here depends on the user's id or name, so any UID may run it. scripts/dist builds the same image without Docker.
FROM scratch
COPY --from=build /rootfs /
ENV PATH=/ HOME=/tmp XDG_DATA_HOME=/data SANDWATCH_IN_CONTAINER=true
USER 65532:65532
EXPOSE 7700
ENTRYPOINT ["/sandwatch"]
