package pipeline

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
)

const (
	// maxUnwritablePerWorkspace bounds memory. A few examples show a workspace what is wrong.
	maxUnwritablePerWorkspace = 100
	maxUnwritableWarnings     = 20
)

// Records is what health and staleness need to know of one copy of the store. It is safe for concurrent use.
type Records struct {
	mu sync.Mutex
	// unwritable has the sandboxes whose records could not be written whole.
	unwritable   map[fold.Key]unwritable
	perWorkspace map[string]int
	// shared has the namespaces with a sandbox of a workspace that they are not named after. Its keys have no ID.
	shared map[fold.Key]bool
}

type unwritable struct{ workspace, warning string }

// NewRecords returns what is known before any record is read.
func NewRecords() *Records {
	return &Records{unwritable: map[fold.Key]unwritable{}, perWorkspace: map[string]int{}, shared: map[fold.Key]bool{}}
}

// Observe takes each write of a record.
func (r *Records) Observe(item *store.Item) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := fold.KeyOf(item.Key)
	for _, workspace := range item.Record.GetWorkspaces() {
		if !freshness.IsNamedAfter(key.Namespace, func(name string) bool { return name == workspace }) {
			r.shared[fold.Key{Cluster: key.Cluster, Namespace: key.Namespace}] = true
		}
	}

	if old, known := r.unwritable[key]; known {
		delete(r.unwritable, key)
		r.perWorkspace[old.workspace]--
	}
	why := item.Record.GetUnwritable()
	if why == "" || item.Record.GetGone() {
		return
	}
	status, _ := item.Status() // It has none if even its name does not fit.
	if workspace := cmp.Or(status.GetWorkspace(), key.Namespace); r.perWorkspace[workspace] < maxUnwritablePerWorkspace {
		r.perWorkspace[workspace]++
		r.unwritable[key] = unwritable{workspace, fmt.Sprintf("sandbox %s/%s in cluster %s: %s", workspace, cmp.Or(status.GetName(), key.ID), key.Cluster, why)}
	}
}

func (r *Records) isShared(cluster, namespace string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.shared[fold.Key{Cluster: cluster, Namespace: namespace}]
}

func (r *Records) unwritableWarnings(mayView func(workspace string) bool) (warnings []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sandbox := range r.unwritable {
		if mayView(sandbox.workspace) {
			warnings = append(warnings, sandbox.warning)
		}
	}
	slices.Sort(warnings)
	return warnings[:min(len(warnings), maxUnwritableWarnings)]
}
