// Package openapi holds the OpenAPI document of the gateway's plain JSON calls, which `make generate` writes.
package openapi

import _ "embed"

// Document is OpenAPI 3.1, in JSON.
//
//go:embed openapi.json
var Document []byte
