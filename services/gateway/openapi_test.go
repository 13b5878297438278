package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/config"
)

type openAPIContent struct {
	Content map[string]struct{ Schema jsonschema.Schema }
}

type openAPIDocument struct {
	Paths map[string]struct {
		Post struct {
			RequestBody openAPIContent
			Responses   map[string]openAPIContent
			// Security is absent, unless the method needs no token.
			Security *[]any
		}
	}
	Components struct{ Schemas map[string]*jsonschema.Schema }
}

func (y *tenancy) sendPlain(verb, path, subject, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(y.t.Context(), verb, y.url+path, strings.NewReader(body))
	require.NoError(y.t, err)
	request.Header.Set("Content-Type", "application/json")
	if token := y.tokens[subject]; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(y.t, err)
	defer response.Body.Close()
	assert.Equal(y.t, "application/json", response.Header.Get("Content-Type"), path)
	text, err := io.ReadAll(response.Body)
	require.NoError(y.t, err)
	return response.StatusCode, string(text)
}

// servedOpenAPI closes every schema, so that a field that the document lacks is a failure.
func (y *tenancy) servedOpenAPI() (document openAPIDocument) {
	status, text := y.sendPlain(http.MethodGet, "/openapi.json", "anonymous", "")
	require.Equal(y.t, http.StatusOK, status)
	require.NoError(y.t, json.Unmarshal([]byte(strings.ReplaceAll(text, "#/components/schemas/", "#/$defs/")), &document))
	for _, schema := range document.Components.Schemas {
		if schema.Type == "object" {
			schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		}
	}
	return document
}

func (d openAPIDocument) validate(t *testing.T, described openAPIContent, text string) error {
	schema := described.Content["application/json"].Schema
	require.NotEmpty(t, schema.Ref)
	schema.Defs = d.Components.Schemas
	resolved, err := schema.Resolve(nil)
	require.NoError(t, err)
	var value any
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return resolved.Validate(value)
}

func TestTheOpenAPIDocumentDescribesWhatTheGatewayAnswers(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	y.stick("team-a", "stuck")
	require.NoError(t, y.create("operator", "team-a", "made"))
	document := y.servedOpenAPI()

	var unary []string
	for _, method := range everyAPIMethod() {
		if method.IsStreamingServer() {
			continue
		}
		path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
		require.Contains(t, document.Paths, path, "run `make generate`")
		unary = append(unary, path)
		name := "stuck"
		switch method.Name() {
		case "CheckSandbox":
			name = "checked"
		case "CreateSandbox":
			name = "new"
		case "DeleteSandbox":
			name = "made"
		}
		operation := document.Paths[path].Post
		request := strings.NewReplacer("$name", name, "$workspace", "team-a").Replace(accessTable[method.Name()].request)
		assert.NoError(t, document.validate(t, operation.RequestBody, request), path)

		status, answer := y.sendPlain(http.MethodPost, path, "operator", request)
		require.Equal(t, http.StatusOK, status, answer)
		assert.NoError(t, document.validate(t, operation.Responses["200"], answer), path)

		status, answer = y.sendPlain(http.MethodPost, path, "operator", `{"mistyped": 1}`)
		assert.Equal(t, http.StatusBadRequest, status, path)
		assert.NoError(t, document.validate(t, operation.Responses["default"], answer), path)
		assert.Error(t, document.validate(t, operation.Responses["200"], answer), path)

		if status, answer = y.sendPlain(http.MethodPost, path, "anonymous", request); operation.Security == nil {
			assert.Equal(t, http.StatusUnauthorized, status, path)
			assert.NoError(t, document.validate(t, operation.Responses["default"], answer), path)
		} else {
			assert.Equal(t, http.StatusOK, status, path)
		}
	}
	assert.ElementsMatch(t, unary, slices.Collect(maps.Keys(document.Paths)))
}
