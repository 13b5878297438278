package main

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"connectrpc.com/connect"
)

const (
	schemaPrefix = "#/components/schemas/"
	signInPath   = "/sandwatch.v1.AccessService/GetSignIn"

	description = "Tells why a Kubernetes sandbox is not starting, whether waiting will help, and what to change. " +
		"A field that is zero, false or empty is absent from an answer, 64-bit numbers are strings, and a request with an unknown field is refused. " +
		"The methods that stream are not listed: they need a gRPC or Connect client."
)

var schemaReference = regexp.MustCompile(`"` + schemaPrefix + `([^"]+)"`)

type object = map[string]any

// swagger is what is used of the plugin's document. Every method is a POST with one parameter, its body.
type swagger struct {
	Paths map[string]struct {
		Post struct {
			OperationID, Summary, Description string
			Tags                              []string
			Parameters                        [1]struct{ Schema object }
			Responses                         map[string]struct{ Schema object }
		}
	}
	Definitions map[string]json.RawMessage
}

// convert writes the plugin's document as OpenAPI 3.1, with Connect's errors and bearer sign-in, and without the streams.
func convert(text string, streams []string) ([]byte, error) {
	var source swagger
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, "#/definitions/", schemaPrefix)), &source); err != nil {
		return nil, err
	}
	paths, schemas := object{}, object{"Error": errorSchema()}
	for path, item := range source.Paths {
		if slices.Contains(streams, path) {
			continue
		}
		post := item.Post
		request, response := post.Parameters[0].Schema, post.Responses["200"].Schema
		operation := object{
			"operationId": post.OperationID,
			"tags":        post.Tags,
			"description": cmp.Or(strings.TrimSpace(post.Summary+"\n\n"+post.Description), post.OperationID),
			"requestBody": object{"required": true, "content": jsonContent(request)},
			"responses": object{
				"200":     object{"description": "The answer.", "content": jsonContent(response)},
				"default": object{"description": "An error.", "content": jsonContent(object{"$ref": schemaPrefix + "Error"})},
			},
		}
		if path == signInPath {
			operation["security"] = []object{}
		}
		paths[path] = object{"post": operation}
		source.addSchema(schemas, strings.TrimPrefix(request["$ref"].(string), schemaPrefix))
		source.addSchema(schemas, strings.TrimPrefix(response["$ref"].(string), schemaPrefix))
	}
	document, err := json.MarshalIndent(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Sandwatch", "version": "v1", "description": description},
		"paths":    paths,
		"security": []object{{"bearer": []string{}}},
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer", "description": "GetSignIn says whether this gateway needs a token."}},
		},
	}, "", "  ")
	return append(document, '\n'), err
}

// addSchema adds a definition and all that it refers to. Those that only streams use are so left out.
func (s swagger) addSchema(schemas object, name string) {
	if schemas[name] != nil {
		return
	}
	schemas[name] = s.Definitions[name]
	for _, match := range schemaReference.FindAllSubmatch(s.Definitions[name], -1) {
		s.addSchema(schemas, string(match[1]))
	}
}

func jsonContent(schema object) object { return object{"application/json": object{"schema": schema}} }

// errorSchema is a unary call's error in the Connect protocol.
func errorSchema() object {
	var codes []connect.Code
	for code := connect.CodeCanceled; code <= connect.CodeUnauthenticated; code++ {
		codes = append(codes, code)
	}
	return object{
		"type":       "object",
		"required":   []string{"code"},
		"properties": object{"code": object{"type": "string", "enum": codes}, "message": object{"type": "string"}},
	}
}
