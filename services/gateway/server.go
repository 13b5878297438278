package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/sandwatch/sandwatch/schemas/openapi"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/cache"
	"github.com/sandwatch/sandwatch/services/gateway/internal/checkapi"
	"github.com/sandwatch/sandwatch/services/gateway/internal/historyapi"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/gateway/internal/provisionapi"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/gateway/web"
)

// Compressing a single sandbox costs more than sending it.
const compressFromBytes = 16 << 10

// serviceNames lists the API's services, for health checks and reflection.
var serviceNames = []string{
	sandwatchv1connect.AccessServiceName,
	sandwatchv1connect.SandboxServiceName,
	sandwatchv1connect.ProvisionServiceName,
	sandwatchv1connect.HistoryServiceName,
	sandwatchv1connect.SummaryServiceName,
}

func (g *gateway) server() *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           g.Access.CheckRequests(g.routes()),
		TLSConfig:         g.Access.TLS,
		Protocols:         protocols,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(g.Logger.Handler(), slog.LevelDebug),
	}
}

func (g *gateway) serve(server *http.Server) error {
	if server.TLSConfig != nil {
		return server.ServeTLS(g.Listener, "", "")
	}
	return server.Serve(g.Listener)
}

func (g *gateway) routes() http.Handler {
	options := connect.WithHandlerOptions(
		connect.WithCodec(jsonCodec("json")),
		connect.WithCodec(jsonCodec("json; charset=utf-8")),
		connect.WithReadMaxBytes(int(g.Access.Limits.RequestBytes)),
		connect.WithInterceptors(newCallMetrics(g.Metrics), access.NewInterceptor(g.Access)),
		connect.WithCompressMinBytes(compressFromBytes),
	)
	queries := &cache.Service{Cache: g.cache, MaxPageSize: g.Access.Limits.PageSize, Closing: g.closing}
	histories := &historyapi.Service{Bus: g.Bus, Cache: g.cache, Budget: historyapi.NewBudget(int(g.Access.Limits.HistoryBytes)), Closing: g.closing}
	provisions := &provisionapi.Service{Bus: g.Bus, Cache: g.cache}
	checks := &checkapi.Checker{Store: g.Bus.Store, Cache: g.cache, Provisions: provisions, Parses: checkapi.NewParseBudget()}
	mux := http.NewServeMux()
	mux.Handle(sandwatchv1connect.NewAccessServiceHandler(access.Service{Authenticator: g.Access.Authenticator}, options))
	mux.Handle(cache.WithReservations(historyapi.WithWriteTimeout(sandwatchv1connect.NewSandboxServiceHandler(sandboxService{queries, g.monitor, checks}, options))))
	mux.Handle(cache.WithReservations(historyapi.WithWriteTimeout(sandwatchv1connect.NewSummaryServiceHandler(queries, options))))
	mux.Handle(historyapi.WithWriteTimeout(sandwatchv1connect.NewHistoryServiceHandler(histories, options)))
	mux.Handle(sandwatchv1connect.NewProvisionServiceHandler(provisions, options))
	mux.Handle(grpchealth.NewHandler(health{g}, options))
	reflector := grpcreflect.NewStaticReflector(serviceNames...)
	mux.Handle(grpcreflect.NewHandlerV1(reflector, options))
	mux.Handle(grpcreflect.NewHandlerV1Alpha(reflector, options))
	if g.Probes != nil {
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			mux.Handle(path, g.Probes)
		}
	}
	// Like the page, it holds no data, and needs no token.
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(openapi.Document)
	})
	web.Register(mux)
	return explainWrongProtocol(mux)
}

// sandboxService takes GetPipeline from the monitor, CheckSandbox from the checker, and the rest from the cache.
type sandboxService struct {
	*cache.Service
	*pipeline.Monitor
	*checkapi.Checker
}

type health struct{ *gateway }

func (h health) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && !slices.Contains(serviceNames, request.Service) {
		return nil, rpcerror.Newf(connect.CodeNotFound, "there is no service %q", request.Service)
	}
	if !h.ready() {
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
	return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
}
