package page_test

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	noCPU    = "0/3 nodes are available: 3 Insufficient cpu."
	noMemory = "0/3 nodes are available: 3 Insufficient memory."
)

// recording is an export file of made-up sandboxes, each of one pod. Its facts are 10 ms apart.
type recording struct {
	lines   strings.Builder
	facts   int
	elapsed time.Duration
}

type pod struct {
	*recording
	key    *v1.SandboxKey
	object *v1.ObjectRef
	state  *v1.PodState
}

func (r *recording) now() *timestamppb.Timestamp {
	return timestamppb.New(time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC).Add(r.elapsed))
}

// start creates a sandbox in a namespace that all workspaces share.
func (r *recording) start(workspace, name, id string) *pod {
	p := &pod{
		recording: r, key: &v1.SandboxKey{Cluster: "default", Namespace: "shared", Id: id},
		object: &v1.ObjectRef{Kind: v1.ObjectKind_OBJECT_KIND_POD, Name: "pod-of-" + id, Uid: rand.Text(), CreatedAt: r.now(), Role: v1.RoleWorkload},
		state: &v1.PodState{
			Identity: &v1.Identity{Platform: "test", Name: name, Workspace: workspace}, Phase: "Pending", MainContainer: "main",
			Containers: []*v1.Container{{Name: "main", Image: "registry.test/" + id}},
		},
	}
	return p.publish(false)
}

// anHourPasses makes all so far older than what a later recording plays.
func (r *recording) anHourPasses() {
	r.elapsed += time.Hour
	r.start("other", "clock", "clock")
}

func (p *pod) unschedulable(message string) *pod {
	p.state.Conditions = []*v1.Condition{{Type: "PodScheduled", Status: "False", Reason: "Unschedulable", Message: message, ChangedAt: p.now()}}
	return p.publish(false)
}

func (p *pod) delete() {
	p.elapsed += 5 * time.Second
	p.publish(true)
	p.elapsed += 5 * time.Second
}

func (p *pod) publish(deleted bool) *pod {
	p.facts, p.elapsed = p.facts+1, p.elapsed+10*time.Millisecond
	fact := &v1.Fact{Key: p.key, Object: p.object, Version: strconv.Itoa(p.facts), ObservedAt: p.now(), Deleted: deleted, Body: &v1.Fact_Pod{Pod: p.state}}
	kind := "pod"
	if deleted {
		kind = "deleted"
	}
	fmt.Fprintf(&p.lines, `{"specversion":"1.0","type":"dev.sandwatch.v1.%s","source":"/clusters/default","subject":"shared/%s","data":%s}`+"\n",
		kind, p.key.GetId(), protojson.MarshalOptions{}.Format(fact))
	return p
}
