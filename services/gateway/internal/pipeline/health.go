package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
)

const (
	probeTimeout   = 2 * time.Second
	maxGapWarnings = 20
)

// GetPipeline works before the store is loaded, because that is when it is needed.
func (m *Monitor) GetPipeline(ctx context.Context, _ *connect.Request[v1.GetPipelineRequest]) (*connect.Response[v1.GetPipelineResponse], error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	nats, projector := m.probe(ctx)
	informers, recording := m.informerHealth(nats, projector)
	response := &v1.GetPipelineResponse{Recording: recording, Parts: append([]*v1.Part{nats, projector}, informers...)}
	response.Parts = append(response.Parts, m.notifierHealth(ctx)...)
	response.Parts = append(response.Parts, m.provisionerHealth(ctx)...)
	response.Healthy = !slices.ContainsFunc(response.GetParts(), func(part *v1.Part) bool { return !part.GetHealthy() })
	caller := access.CallerOf(ctx)
	caller.RedactPipeline(response)
	projector.Warnings = append(m.gapWarnings(caller), m.records.Load().unwritableWarnings(caller.MayView)...)
	return connect.NewResponse(response), nil
}

// gapWarnings names the namespaces that are behind by themselves, as far as they concern the caller.
func (m *Monitor) gapWarnings(caller *access.Caller) (warnings []string) {
	for _, scope := range m.Scopes() {
		for _, gap := range scope.Gaps {
			if gap.Namespace == "" || !gap.Hides(caller.MayView) || len(warnings) == maxGapWarnings {
				continue
			}
			where := "namespace " + gap.Namespace
			if gap.Shared && !caller.Operator {
				where = "a namespace that workspaces share"
			}
			warnings = append(warnings, fmt.Sprintf("%s in cluster %s changes faster than it is folded, so its answers are stale", where, scope.Cluster))
		}
	}
	return slices.Compact(warnings)
}

// probe asks NATS about the log and the projectors' place in it.
func (m *Monitor) probe(ctx context.Context) (nats, projector *v1.Part) {
	nats = &v1.Part{Name: "nats"}
	projector = &v1.Part{Name: "projector", Detail: "not known while NATS is unreachable"}
	if !m.bus.Conn.IsConnected() {
		nats.Detail = "the gateway has lost its connection"
		return nats, projector
	}
	log, err := m.bus.Log.State(ctx)
	if err != nil && !errors.Is(err, eventlog.ErrNoLog) {
		nats.Detail = "JetStream does not answer: " + err.Error()
		return nats, projector
	}
	nats.Healthy, nats.Detail = true, fmt.Sprintf("the log holds %d facts", log.Facts)

	var progress eventlog.Progress
	bucket, err := m.bus.Store.Active(ctx)
	if err == nil {
		progress, err = m.bus.Log.Cursor(bucket.Generation).Progress(ctx)
	}
	switch {
	case errors.Is(err, store.ErrNoStore), errors.Is(err, eventlog.ErrNoCursor):
		projector.Detail = "there is no store yet; a projector builds it"
	case err != nil:
		nats.Healthy, nats.Detail = false, "JetStream does not answer: "+err.Error()
	default:
		projector.Healthy, projector.Detail = true, fmt.Sprintf("%d facts behind", progress.Behind)
	}
	return nats, projector
}

// informerHealth describes each informer and its cluster, and marks NATS or the projector as unhealthy if the heartbeats show that.
func (m *Monitor) informerHealth(nats, projector *v1.Part) (parts []*v1.Part, recording bool) {
	informers, rolledBack := m.Informers()
	if rolledBack && nats.GetHealthy() {
		nats.Healthy, nats.Detail = false, store.ErrRolledBack.Error()+"; answers are stale until the store is rebuilt and compared with the cluster"
	}
	for _, state := range informers {
		reported := state.Reported
		informer := &v1.Part{Name: "informer", Cluster: state.Cluster, Healthy: state.Alive, LastSeenAt: reported.GetSentAt(), Warnings: reported.GetWarnings()}
		parts = append(parts, informer)
		switch {
		case !informer.GetHealthy() && !nats.GetHealthy():
			informer.Detail = "not known while NATS is unreachable"
			continue
		case !informer.GetHealthy():
			informer.Detail = fmt.Sprintf("no heartbeat for %s", time.Since(reported.GetSentAt().AsTime()).Round(time.Second))
			continue
		case state.Recording:
			informer.Detail, recording = "playing a recording", true
		case len(state.Namespaces) == 0:
			informer.Detail = "watching all namespaces"
		default:
			informer.Detail = "watching " + strings.Join(state.Namespaces, ", ")
		}
		if !state.Recording {
			cluster := &v1.Part{Name: "cluster", Cluster: state.Cluster, Healthy: true, Detail: "the API server answers"}
			if reported.GetClusterError() != "" {
				cluster.Healthy, cluster.Detail = false, reported.GetClusterError()
			}
			parts = append(parts, cluster)
		}
		if reported.GetLogError() != "" && nats.GetHealthy() {
			nats.Healthy, nats.Detail = false, "the log does not take facts: "+reported.GetLogError()
		}
		switch {
		case state.Current || !store.Healthy(reported) || !projector.GetHealthy():
		case reported.ComparedGeneration != nil && reported.GetComparedGeneration() == 0:
			informer.Healthy, informer.Detail = false, "it is still comparing the store with the cluster"
		default:
			projector.Healthy, projector.LastSeenAt = false, state.Stored.GetSentAt()
			projector.Detail = "informers' heartbeats are not reaching the store; " + projector.GetDetail()
		}
	}
	if len(parts) == 0 {
		parts = append(parts, &v1.Part{Name: "informer", Detail: "none has sent a heartbeat"})
	}
	return parts, recording
}

// provisionerHealth describes the provisioners that are running. They are optional, so none is no fault.
func (m *Monitor) provisionerHealth(ctx context.Context) []*v1.Part {
	var offers []*storev1.Offer
	for offer, err := range m.bus.Store.DiscoverProvisioners(ctx) {
		if err == nil {
			offers = append(offers, offer)
		}
	}
	slices.SortFunc(offers, func(a, b *storev1.Offer) int { return strings.Compare(a.String(), b.String()) })
	var parts []*v1.Part
	for _, offer := range offers {
		part := &v1.Part{Name: "provisioner", Cluster: offer.GetCluster(), Detail: offer.GetClusterError(), Warnings: offer.GetWarnings()}
		if part.GetDetail() == "" {
			part.Healthy, part.Detail = true, "creating sandboxes in "+strings.Join(offer.GetNamespaces(), ", ")
		}
		parts = append(parts, part)
	}
	return parts
}
