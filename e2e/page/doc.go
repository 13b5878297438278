// Package page tests the page in Chromium, on recorded and made-up facts. It needs `make build` and bin/nats-server, but no cluster.
package page
