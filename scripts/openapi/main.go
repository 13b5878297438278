// Command openapi is the buf plugin that writes the API's OpenAPI document. grpc-gateway's plugin does the schemas.
// It describes grpc-gateway's own streams and errors, in Swagger 2.0, so this wraps it.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const pluginOptions = "allow_merge=true,generate_unbound_methods=true,json_names_for_fields=false,disable_default_errors=true," +
	"openapi_naming_strategy=simple,omit_enum_default_value=true,simple_operation_ids=true,omit_array_item_type_when_ref_sibling=true"

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	request := &pluginpb.CodeGeneratorRequest{}
	if err := proto.Unmarshal(input, request); err != nil {
		return err
	}
	request.Parameter, request.FileToGenerate = new(pluginOptions), nil
	var streams []string
	for _, file := range request.GetProtoFile() {
		if len(file.GetService()) > 0 {
			request.FileToGenerate = append(request.FileToGenerate, file.GetName())
			streams = append(streams, streamPaths(file)...)
		}
	}
	response, err := callPlugin(request)
	if err != nil {
		return err
	}
	if len(response.GetFile()) != 1 {
		return errors.New("protoc-gen-openapiv2 did not write one file: " + response.GetError())
	}
	document, err := convert(response.GetFile()[0].GetContent(), streams)
	if err != nil {
		return err
	}
	response.File[0] = &pluginpb.CodeGeneratorResponse_File{Name: new("openapi.json"), Content: new(string(document))}
	output, err := proto.Marshal(response)
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(output)
	return err
}

func streamPaths(file *descriptorpb.FileDescriptorProto) (paths []string) {
	for _, service := range file.GetService() {
		for _, method := range service.GetMethod() {
			if method.GetServerStreaming() || method.GetClientStreaming() {
				paths = append(paths, fmt.Sprintf("/%s.%s/%s", file.GetPackage(), service.GetName(), method.GetName()))
			}
		}
	}
	return paths
}

func callPlugin(request *pluginpb.CodeGeneratorRequest) (*pluginpb.CodeGeneratorResponse, error) {
	input, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	}
	plugin := exec.Command("../scripts/tool.sh", "protoc-gen-openapiv2") // buf runs in schemas/.
	plugin.Stdin, plugin.Stderr = bytes.NewReader(input), os.Stderr
	output, err := plugin.Output()
	if err != nil {
		return nil, fmt.Errorf("protoc-gen-openapiv2: %w", err)
	}
	response := &pluginpb.CodeGeneratorResponse{}
	return response, proto.Unmarshal(output, response)
}
