package cache

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/estimate"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// identity is what a sandbox is looked up by.
type identity struct {
	key                    fold.Key
	workspace, name, claim string
}

// traits are the fields that many sandboxes have in common, so rows share one copy.
type traits struct {
	phase   v1.Phase
	verdict v1.Verdict
	// causes are the blockers' codes, sorted and separated by spaces.
	causes string
	// countedAs is set if it is starting, or ended before it was ready.
	countedAs           causeLabels
	blocked, neverReady bool
	// standIn means that the status replaces one that could not be stored, and so is always stale.
	standIn bool
	// kinds is empty once it is deleted: a deletion is final, so a broken watch does not make it stale.
	kinds fold.Kinds
	// events only grows within an attempt, so a step that is done twice counts once.
	events lifecycleEvents
	// The status and the whole record are smaller than 1 << these.
	statusBits, recordBits uint8
	// likeness is set only while it is starting.
	likeness estimate.Likeness
}

// item is what filters, the summary and the metrics need of one sandbox. An index keeps it packed, as a row.
type item struct {
	identity
	traits
	times
	labels   labelList
	pods     podNames
	waits    report.Entry
	revision uint64
	// hidden means that the store no longer shows the sandbox. An index has no row for it.
	hidden bool
	// slot is where its row is.
	slot slot

	// An item that is to be sent to a client has its encoded status, or else the bucket to read that from.
	status []byte
	bucket *store.Bucket
}

// newItem also returns the decoded status, which is nil if the item is hidden.
func newItem(stored *store.Item) (*item, *v1.Sandbox) {
	status, _ := stored.Status() // A damaged status hides the sandbox until it is next written.
	key := fold.KeyOf(stored.Key)
	it := &item{
		identity: identity{key, cmp.Or(status.GetWorkspace(), key.Namespace), cmp.Or(status.GetName(), key.ID), status.GetClaim()},
		revision: stored.Revision,
	}
	if it.hidden = status == nil || stored.Record.GetExpired(); it.hidden {
		return it, nil
	}
	it.status, it.phase, it.verdict = stored.Record.GetStatus(), status.GetPhase(), status.GetVerdict()
	it.statusBits, it.recordBits = uint8(bits.Len(uint(len(it.status)))), uint8(bits.Len(uint(stored.Record.SizeVT())))
	it.standIn = status.GetStale()
	it.readStats(status)
	it.waits = report.NewEntry(stored.Record, status)
	if !it.deleted() {
		it.kinds = fold.Kinds(stored.Record.GetObjectKinds())
	}
	if it.phase == v1.Phase_PHASE_PROVISIONING {
		it.likeness = estimate.LikenessOf(stored.Record.GetLikeness())
	}
	var causes []string
	for _, blocker := range status.GetBlockers() {
		it.blocked = it.blocked || fold.Blocks(blocker)
		for _, cause := range blocker.GetCauses() {
			causes = append(causes, cause.GetCode())
		}
	}
	slices.Sort(causes)
	it.causes = strings.Join(slices.Compact(causes), " ")
	it.labels, it.pods = newLabelList(status.GetLabels(), it.name), newPodNames(status)
	return it, status
}

func (it *item) deleted() bool { return it.phase == v1.Phase_PHASE_DELETED }

func (it *item) hasCause(code string) bool {
	for cause := range strings.FieldsSeq(it.causes) {
		if cause == code {
			return true
		}
	}
	return false
}

func (it *item) flags(fresh pipeline.Freshness) pipeline.Flags {
	flags := fresh.ForSandbox(it.key, it.kinds)
	flags.Stale = flags.Stale || it.standIn
	return flags
}

// size is that of its encoded status, or up to twice that if the status is still in the store.
func (it *item) size() int { return cmp.Or(len(it.status), 1<<it.statusBits) }

func (it *item) decode() *v1.Sandbox {
	status := &v1.Sandbox{}
	_ = status.UnmarshalVT(it.status) // newItem has checked these bytes.
	status.Revision = it.revision
	return status
}

func (id *identity) calledBy(name string) bool {
	return name == id.name || name == id.key.ID || name == id.claim
}

// compareListOrder orders by workspace, then by name, then by key.
func compareListOrder(a, b *identity) int {
	if order := strings.Compare(a.workspace, b.workspace); order != 0 {
		return order
	}
	if order := strings.Compare(a.name, b.name); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.key.Cluster, b.key.Cluster), strings.Compare(a.key.Namespace, b.key.Namespace), strings.Compare(a.key.ID, b.key.ID))
}
