package e2e_test

// This file has the oracle's part for `sandbox check`: each prediction is compared with the verdict after creation.

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const sandboxAPI = "agents.x-k8s.io/v1beta1"

func manifestOf(apiVersion, kind string, metadata metav1.ObjectMeta, spec any) string {
	text, _ := json.Marshal(cluster.Object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata, "spec": spec}) // API types always encode.
	return string(text)
}

func (b *batch) check(manifest string) *v1.Sandbox {
	gateway, err := client.New(b.env.Vars["SANDWATCH_GATEWAY"])
	require.NoError(b.t, err)
	sandbox, err := gateway.Check(b.t.Context(), &v1.CheckSandboxRequest{Manifest: manifest})
	require.NoError(b.t, err)
	return sandbox
}

// awaitCheck returns once a check shows a change, and so all the earlier ones to objects of those kinds.
func (b *batch) awaitCheck(in *cluster.Client, pod corev1.PodSpec, explanation string) {
	cluster.Eventually(b.t, "the informer to catch up", func() error {
		if blockers := b.check(manifestOf("v1", "Pod", in.Meta("marker", nil), pod)).GetBlockers(); !strings.Contains(fmt.Sprint(blockers), explanation) {
			return fmt.Errorf("%v", blockers)
		}
		return nil
	})
}

// compare takes what Sandwatch said once the pod was created, which is nil if that got a node.
func (b *batch) compare(name string, predicted, after *v1.Sandbox) {
	verdict := v1.Verdict_VERDICT_PROGRESSING
	if after != nil {
		verdict = after.GetVerdict()
	}
	b.counts["checked"]++
	if predicted.GetVerdict() == verdict {
		b.counts["check agreed"]++
	} else {
		b.t.Logf("%s: check differs\n%v\n%v", name, predicted, after)
	}
	if predicted.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION {
		assert.Greater(b.t, verdict, v1.Verdict_VERDICT_WAITING, "%s: check's \"needs action\" was wrong", name)
	}
	if blockers := predicted.GetBlockers(); len(blockers) > 0 && len(after.GetBlockers()) > 0 {
		b.counts["check found "+blockers[0].GetCauses()[0].GetCode()]++
		if !slices.EqualFunc(blockers[0].GetCauses(), after.GetBlockers()[0].GetCauses(), func(a, b *v1.Cause) bool { return a.GetCode() == b.GetCode() }) {
			b.counts["check gave other causes"]++
		}
	}
}

// governedCase is a case's pod in a namespace of its own, with rules for admission.
type governedCase struct {
	*cluster.Client
	name string
	pod  corev1.PodSpec
	// Any of these may be nil.
	limits       *corev1.LimitRangeSpec
	quota        *corev1.ResourceQuotaSpec
	runtimeClass cluster.Object
	inUse        cluster.Resources
}

func newGovernedCase(c *randomCase, in *cluster.Client) *governedCase {
	d := dice{rand.New(rand.NewPCG(c.seed+1<<32, c.number))}
	g := &governedCase{Client: in, name: c.name + "-governed", pod: *c.pod.DeepCopy()}
	if d.chance(50) {
		g.limits = d.limitRange()
	}
	if d.chance(55) {
		g.quota = d.quota()
	}
	if d.chance(50) {
		g.inUse = d.requests()
	}
	if d.chance(35) {
		g.pod.RuntimeClassName = &g.name
		if d.chance(90) {
			g.runtimeClass = d.runtimeClass()
		}
	}
	switch main := &g.pod.Containers[0].Resources; {
	case d.chance(15):
		*main = corev1.ResourceRequirements{}
	case d.chance(20):
		*main = corev1.ResourceRequirements{Requests: d.requests().List()}
	case d.chance(15) && main.Limits.Cpu().MilliValue() > 0:
		main.Requests = cluster.Resources{"cpu": "100m"}.List()
	}
	if d.chance(15) {
		g.pod.ActiveDeadlineSeconds = new(int64(3600))
	}
	if d.chance(3) {
		g.pod.PriorityClassName = "missing"
	}
	return g
}

func (d dice) limitRange() *corev1.LimitRangeSpec {
	container := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer}
	if d.chance(70) {
		container.Default = cluster.Resources{"cpu": pick(d, "500m", "1500m"), "memory": pick(d, "512Mi", "2Gi")}.List()
		if d.chance(50) {
			container.DefaultRequest = cluster.Resources{"cpu": "300m", "memory": "300Mi"}.List()
		}
	}
	if d.chance(35) {
		container.Max = cluster.Resources{"cpu": pick(d, "3", "4", "8"), "memory": pick(d, "8Gi", "64Gi")}.List()
	}
	if d.chance(20) {
		container.Min = cluster.Resources{"cpu": pick(d, "100m", "250m")}.List()
	}
	if d.chance(15) {
		container.MaxLimitRequestRatio = cluster.Resources{"cpu": pick(d, "5", "10")}.List()
	}
	spec := &corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{container}}
	if d.chance(20) {
		spec.Limits = append(spec.Limits, corev1.LimitRangeItem{Type: corev1.LimitTypePod, Max: cluster.Resources{"cpu": pick(d, "1750m", "4", "10")}.List()})
	}
	return spec
}

func (d dice) quota() *corev1.ResourceQuotaSpec {
	hard := cluster.Resources{"pods": pick(d, "1", "10", "10", "10")}
	if d.chance(10) {
		return &corev1.ResourceQuotaSpec{Hard: hard.List(), Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}}
	}
	if d.chance(60) {
		hard[pick(d, "cpu", "requests.cpu", "limits.cpu")] = pick(d, "1500m", "4", "8", "20")
	}
	if d.chance(50) {
		hard[pick(d, "memory", "requests.memory", "limits.memory")] = pick(d, "2Gi", "10Gi", "64Gi")
	}
	spec := &corev1.ResourceQuotaSpec{}
	if d.chance(25) {
		spec.Scopes = []corev1.ResourceQuotaScope{pick(d, corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeNotBestEffort)}
	} else if d.chance(20) {
		hard["requests."+gpuResource] = pick(d, "0", "1", "4")
	}
	spec.Hard = hard.List()
	return spec
}

func (d dice) runtimeClass() cluster.Object {
	class, scheduling := cluster.Object{"handler": "runc"}, cluster.Object{}
	if d.chance(60) {
		class["overhead"] = cluster.Object{"podFixed": cluster.Resources{"cpu": pick(d, "70m", "430m"), "memory": pick(d, "130Mi", "1Gi")}}
	}
	if d.chance(40) {
		scheduling["nodeSelector"] = map[string]string{"disk": pick(d, "ssd", "hdd")}
	}
	if d.chance(50) {
		scheduling["tolerations"] = []corev1.Toleration{{Key: pick(d, "dedicated", "example.com/spot"), Operator: corev1.TolerationOpExists}}
	}
	class["scheduling"] = scheduling
	return class
}

func (g *governedCase) build() {
	if g.inUse != nil {
		// Its gate keeps it off the nodes, and a quota counts it all the same.
		holder := cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, g.inUse))
		holder.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/held"}}
		g.CreatePod("holder", nil, holder)
	}
	if g.limits != nil {
		g.Create("v1", "LimitRange", g.Meta(g.name, nil), cluster.Object{"spec": g.limits})
	}
	if g.runtimeClass != nil {
		g.Create("node.k8s.io/v1", "RuntimeClass", metav1.ObjectMeta{Name: g.name}, g.runtimeClass)
	}
	if g.quota != nil {
		g.ScopedQuota(g.name, *g.quota)
	}
}

// judgeGoverned makes each case's pod again, through a Sandbox, because a pod that is refused leaves no trace by itself.
// The last namespace is for a marker.
func (b *batch) judgeGoverned(namespaces []*cluster.Client) {
	var cases []*governedCase
	for i, c := range b.cases {
		cases = append(cases, newGovernedCase(c, namespaces[i].For(b.t)))
	}
	marker := &governedCase{
		Client: namespaces[len(cases)].For(b.t), name: cases[0].name + "-marker", runtimeClass: cluster.Object{"handler": "runc"},
		limits: &corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: cluster.Resources{"cpu": fmt.Sprint(2 + b.cases[0].number%900)}.List()}}},
		quota:  &corev1.ResourceQuotaSpec{Hard: cluster.Resources{"cpu": fmt.Sprint(1 + b.cases[0].number%900)}.List()},
	}
	defer inParallel(append(cases, marker), b.clear)
	inParallel(cases, (*governedCase).build)
	marker.build()
	marker.pod = cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, nil))
	marker.pod.RuntimeClassName = &marker.name
	b.awaitCheck(marker.Client, marker.pod, fmt.Sprintf("It asks for %s of cpu; the whole quota is %s.", marker.limits.Limits[0].Default.Cpu(), marker.quota.Hard.Cpu()))

	predicted := map[*governedCase]*v1.Sandbox{}
	spec := func(g *governedCase) cluster.Object {
		return cluster.Object{"podTemplate": cluster.Object{"spec": g.pod}}
	}
	for _, g := range cases {
		predicted[g] = b.check(manifestOf(sandboxAPI, "Sandbox", g.Meta(g.name, nil), spec(g)))
	}
	inParallel(cases, func(g *governedCase) {
		g.Create(sandboxAPI, "Sandbox", g.Meta(g.name, nil), cluster.Object{"spec": spec(g)})
	})
	gateway, err := client.New(b.env.Vars["SANDWATCH_GATEWAY"])
	require.NoError(b.t, err)
	for _, g := range cases {
		cluster.Eventually(b.t, "a verdict on "+g.name, func() error {
			after, err := gateway.Get(b.t.Context(), &v1.GetSandboxRequest{Name: g.name})
			switch blockers := after.GetBlockers(); {
			case after.GetScheduling().GetState() == v1.SchedulingState_SCHEDULING_STATE_SCHEDULED:
				after = nil
			case len(blockers) == 0 || blockers[0].GetStep() != v1.StepRequest && blockers[0].GetFit() == nil:
				return errors.Join(err, fmt.Errorf("it has none: %v", after))
			}
			b.compare(g.name, predicted[g], after)
			b.counts["governed"]++
			return nil
		})
	}
}

func (b *batch) clear(g *governedCase) {
	ctx, now, all := b.t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}
	require.NoError(b.t, errors.Join(
		g.Dynamic.Resource(cluster.Sandboxes).Namespace(g.Namespace).DeleteCollection(ctx, now, all), g.Core.ResourceQuotas(g.Namespace).DeleteCollection(ctx, now, all),
		g.Core.LimitRanges(g.Namespace).DeleteCollection(ctx, now, all), g.Core.Pods(g.Namespace).DeleteCollection(ctx, now, all),
	))
}

// inParallel works on all cases at once: one at a time, most of the test would be round trips.
func inParallel[T any](cases []T, do func(T)) {
	var group sync.WaitGroup
	for _, c := range cases {
		group.Go(func() { do(c) })
	}
	group.Wait()
}
