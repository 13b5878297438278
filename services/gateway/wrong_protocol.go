package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
)

// plainAlternatives says what serves in place of a stream, for a caller that has only plain HTTP.
var plainAlternatives = map[string]string{
	sandwatchv1connect.SandboxServiceWatchSandboxesProcedure: "for plain JSON, POST to " + sandwatchv1connect.SandboxServiceWaitSandboxProcedure +
		" to wait for one sandbox, or to " + sandwatchv1connect.SandboxServiceListSandboxesProcedure,
	sandwatchv1connect.HistoryServiceStreamTimelineProcedure: "`sandwatch sandbox events NAME -o json` prints a timeline as JSON",
	sandwatchv1connect.HistoryServiceReplayProcedure:         "`sandwatch replay -o json` prints a replay as JSON",
	sandwatchv1connect.HistoryServiceExportProcedure:         "`sandwatch export` writes the facts as lines of JSON",
}

// explainWrongProtocol says what to use where Connect would refuse a call's content type or HTTP method with an empty body.
func explainWrongProtocol(next http.Handler) http.Handler {
	hints := map[string]string{}
	protoregistry.GlobalFiles.RangeFilesByPackage("sandwatch.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				procedure := fmt.Sprintf("/%s/%s", service.FullName(), method.Name())
				hints[procedure] = protocolHint(method, procedure)
			}
		}
		return true
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hint, known := hints[r.URL.Path]; known {
			w = hintWriter{w, hint}
		}
		next.ServeHTTP(w, r)
	})
}

func protocolHint(method protoreflect.MethodDescriptor, procedure string) string {
	if !method.IsStreamingServer() {
		return fmt.Sprintf("POST to %s with the header Content-Type: application/json, or use a gRPC or Connect client", method.Name())
	}
	return strings.TrimSuffix(fmt.Sprintf("%s is a stream, which needs a gRPC or Connect client, such as grpcurl; %s", method.Name(), plainAlternatives[procedure]), "; ")
}

type hintWriter struct {
	http.ResponseWriter
	hint string
}

// WriteHeader keeps the status, and adds a body in the shape of any other error.
func (w hintWriter) WriteHeader(status int) {
	if status != http.StatusUnsupportedMediaType && status != http.StatusMethodNotAllowed {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.ResponseWriter.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"code": connect.CodeInvalidArgument, "message": w.hint})
}

// Flush is how Connect tells that a writer can stream.
func (w hintWriter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() }

func (w hintWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
