// Package checkapi serves CheckSandbox, by asking a provisioner and an informer. It records nothing.
package checkapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/budget"
	"github.com/sandwatch/sandwatch/services/gateway/internal/cache"
	"github.com/sandwatch/sandwatch/services/gateway/internal/provisionapi"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/predict"
	"github.com/sandwatch/sandwatch/services/internal/request"
)

const (
	// askTimeout is for each of the two questions. It passes only if a service is connected and does not answer.
	askTimeout = 4 * time.Second
	// Every create comes with a check, and NATS logs each one that it refuses.
	forbiddenRetry = 30 * time.Second
)

// Checker is the part of the SandboxService that answers CheckSandbox.
type Checker struct {
	Store      *store.Store
	Cache      *cache.Cache
	Provisions *provisionapi.Service
	Parses     *budget.Budget

	// forbiddenAt is when NATS last refused a question, or nil.
	forbiddenAt atomic.Pointer[time.Time]
}

// CheckSandbox returns the status that a sandbox would have.
func (c *Checker) CheckSandbox(ctx context.Context, call *connect.Request[v1.CheckSandboxRequest]) (*connect.Response[v1.CheckSandboxResponse], error) {
	caller, asked := access.CallerOf(ctx), call.Msg
	candidate, err := c.candidateOf(ctx, caller, asked)
	if err != nil {
		return nil, err
	}
	if candidate.Key.Cluster, err = c.clusterOf(caller, asked.GetCluster(), candidate.GetKey().GetNamespace()); err != nil {
		return nil, err
	}
	if at := c.forbiddenAt.Load(); at != nil && time.Since(*at) < forbiddenRetry {
		return nil, errForbidden()
	}
	// Only a spec comes with a name, and its caller may use the workspace.
	if asked.GetName() != "" && !asked.GetIgnoreExisting() {
		if err := c.Provisions.CheckNameFree(ctx, caller, candidate.GetKey()); err != nil {
			return nil, err
		}
	}
	if candidate.GetSpec() != nil {
		if candidate.DryRun, err = c.dryRun(ctx, candidate); err != nil {
			return nil, err
		}
	}
	prediction, err := c.predict(ctx, candidate)
	if err != nil {
		return nil, err
	}

	// Only the informer has the profiles, which say whose a manifest would be.
	status := prediction.GetSandbox()
	switch workspace := status.GetWorkspace(); {
	case !caller.MayUse(workspace):
		return nil, errNotYours(workspace)
	case cmp.Or(asked.GetWorkspace(), workspace) != workspace:
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "workspace: the manifest would belong to %q, not to %q", workspace, asked.GetWorkspace())
	}
	c.judgeImages(ctx, caller, prediction)
	if likeness := prediction.GetLikeness(); likeness != nil {
		status.Estimate = c.Cache.Predict(status, likeness)
	}
	caller.Redact(status)
	return connect.NewResponse(&v1.CheckSandboxResponse{Sandbox: status}), nil
}

// clusterOf returns the cluster that is named, or else the only one in which the namespace is watched.
// Whether and where a namespace is watched shows only to a caller who may use it: it may be another's workspace.
func (c *Checker) clusterOf(caller *access.Caller, named, namespace string) (string, error) {
	var current, stale, watching []string
	recording, own := false, caller.MayUse(namespace)
	for _, scope := range c.Cache.Freshness() {
		watches := len(scope.Namespaces) == 0 || slices.Contains(scope.Namespaces, namespace)
		if watches {
			watching = append(watching, scope.Cluster)
		}
		switch {
		case cmp.Or(named, scope.Cluster) != scope.Cluster:
		case scope.Recording:
			recording = true
		case own && !watches:
		case scope.Current:
			current = append(current, scope.Cluster)
		default:
			stale = append(stale, scope.Cluster)
		}
	}
	if len(current) == 0 {
		current = stale
	}
	switch clusters := slices.Compact(slices.Sorted(slices.Values(current))); {
	case len(clusters) == 1 && !slices.Contains(watching, clusters[0]):
		return "", errNotYours(namespace)
	case len(clusters) == 1:
		return clusters[0], nil
	case len(clusters) > 1 && !own:
		return "", rpcerror.Newf(connect.CodeFailedPrecondition, "there are several clusters; choose one with --cluster")
	case len(clusters) > 1:
		return "", rpcerror.Newf(connect.CodeFailedPrecondition, "namespace %q is watched in the clusters %s; choose one with --cluster", namespace, strings.Join(clusters, ", "))
	case recording:
		return "", rpcerror.Newf(connect.CodeUnavailable, "a recording cannot answer a check, which needs a live cluster's nodes and quotas; run `sandwatch up` beside one")
	}
	return cmp.Or(named, observe.DefaultCluster), nil
}

// dryRun returns nil if no provisioner has the namespace.
func (c *Checker) dryRun(ctx context.Context, candidate *storev1.Candidate) (*storev1.DryRun, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	tried, err := c.Store.DryRun(ctx, candidate)
	switch {
	case errors.Is(err, store.ErrNobodyAnswers):
		return nil, nil
	case err != nil:
		return nil, c.errUnanswered("provisioner", err)
	case len(tried.GetPods()) == 0:
		return nil, rpcerror.Newf(connect.CodeFailedPrecondition, "there is no template %q; choose one of %s",
			cmp.Or(candidate.GetSpec().GetTemplate(), request.Default), strings.Join(tried.GetTemplates(), ", "))
	}
	return tried, nil
}

func (c *Checker) predict(ctx context.Context, candidate *storev1.Candidate) (*storev1.Prediction, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	prediction, err := c.Store.Predict(ctx, candidate)
	if key := candidate.GetKey(); errors.Is(err, store.ErrNobodyAnswers) {
		return nil, rpcerror.Newf(connect.CodeUnavailable, "no informer is following namespace %q of cluster %q, so nothing can be checked; see `sandwatch status`",
			key.GetNamespace(), key.GetCluster())
	} else if err != nil {
		return nil, c.errUnanswered("informer", err)
	}
	return prediction, nil
}

func errForbidden() error {
	return rpcerror.Newf(connect.CodeUnavailable, "checks are off: %w", store.ErrCheckForbidden)
}

func (c *Checker) errUnanswered(service string, cause error) error {
	switch {
	case errors.Is(cause, store.ErrCheckForbidden):
		c.forbiddenAt.Store(new(time.Now()))
		return errForbidden()
	case errors.Is(cause, context.DeadlineExceeded):
		cause = errors.New("it took too long")
	}
	return rpcerror.Newf(connect.CodeUnavailable, "the %s gave no answer: %v; see `sandwatch status`", service, cause)
}

// judgeImages looks for pulls that have failed, and only then for later ones that have not.
func (c *Checker) judgeImages(ctx context.Context, caller *access.Caller, prediction *storev1.Prediction) {
	status, now, pulls := prediction.GetSandbox(), time.Now(), predict.Pulls{}
	learn := func(causes ...string) bool {
		recent, err := c.Cache.Recent(ctx, caller, status.GetCluster(), status.GetWorkspace(), now.Add(-predict.ImageWindow), causes...)
		for _, other := range recent {
			if other.GetEndedAt() == nil || now.Sub(other.GetEndedAt().AsTime()) < predict.ImageWindow {
				pulls.Learn(other)
			}
		}
		return err == nil
	}
	if !learn(predict.ImageCauses...) || pulls.Doubts(status) && !learn() {
		status.NotChecked = append(status.NotChecked, "Its images: no registry is contacted, and the gateway cannot read their recent pulls at present.")
		return
	}
	pulls.Judge(status, prediction.GetHasPullSecrets(), now)
}
