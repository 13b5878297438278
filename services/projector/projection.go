package projector

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/bus/wire"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/fold/abridge"
)

// recordOverhead is kept free for the fields beside status and evidence. It is fixed, so that a rebuild cuts a status alike.
const recordOverhead = 512

// waitsShare is the most of a record that its waits take: one part in so many.
const waitsShare = 16

// projection is one sandbox's evidence, and where in the log it comes from.
type projection struct {
	key      *v1.SandboxKey
	revision uint64
	evidence *v1.Evidence

	anchor       uint64
	anchoredAt   *timestamppb.Timestamp
	checkpointed bool
	last         uint64
	workspaces   []string
}

func newProjection(key *v1.SandboxKey) *projection {
	return &projection{key: key, evidence: &v1.Evidence{}}
}

// loadProjection returns an empty projection for an expired or damaged record. Informers then publish what is missing.
func loadProjection(item *store.Item) *projection {
	p := newProjection(item.Key)
	p.revision = item.Revision
	if evidence, err := item.Evidence(); err == nil && !item.Record.GetExpired() {
		record := item.Record
		p.evidence, p.last, p.workspaces = evidence, record.GetLastPosition(), record.GetWorkspaces()
		p.anchor, p.anchoredAt, p.checkpointed = record.GetAnchorPosition(), record.GetAnchoredAt(), record.GetCheckpointed()
	}
	return p
}

// apply reports whether the record must be written. Like the fold, it ignores order and repeats.
func (p *projection) apply(stored eventlog.Stored) bool {
	workspaces := withWorkspacesOf(stored.Fact, p.workspaces)
	changed := fold.Merge(p.evidence, stored.Fact) || stored.Position > p.last || !slices.Equal(workspaces, p.workspaces)
	p.last, p.workspaces = max(p.last, stored.Position), workspaces

	isCheckpoint := stored.Fact.GetCheckpoint() != nil
	if isCheckpoint && (!p.checkpointed || stored.Position > p.anchor) || !p.checkpointed && (p.anchor == 0 || stored.Position < p.anchor) {
		p.anchor, p.anchoredAt, p.checkpointed = stored.Position, timestamppb.New(stored.StoredAt), isCheckpoint
		return true
	}
	return changed
}

// write returns a record of at most limit bytes. It may shrink the evidence for that.
func (p *projection) write(limit int) store.Write {
	if limit < store.MaxRecordBytes {
		fold.Shrink(p.evidence, evidenceLimit(limit))
	}
	record, ok := p.record(limit)
	if !ok {
		fold.Omit(p.evidence, limit/2)
		record, ok = p.record(limit)
	}
	if !ok {
		// Even its name does not fit. No status is better than an old one.
		record.Status, record.Evidence, record.Unwritable = nil, nil, fold.TooLarge
	}
	return store.Write{Item: store.Item{Key: p.key, Revision: p.revision, Record: record}}
}

// evidenceLimit is the evidence's share of a record.
func evidenceLimit(recordLimit int) int {
	return recordLimit * fold.MaxEvidenceBytes / store.MaxRecordBytes
}

// record reports whether the record can be stored.
func (p *projection) record(limit int) (_ *storev1.Record, ok bool) {
	status, recheckAt := fold.Status(p.key, p.evidence)
	record := &storev1.Record{
		AnchorPosition: p.anchor, AnchoredAt: p.anchoredAt, Checkpointed: p.checkpointed, LastPosition: p.last, Workspaces: p.workspaces,
		ObjectKinds: uint32(fold.KindsIn(p.evidence)),
		Likeness:    fold.Likeness(p.key, p.evidence),
		Requested:   slices.ContainsFunc(fold.Requests(p.evidence), func(request fold.Request) bool { return !request.Deleted }),
	}
	record.Gone = !record.GetRequested() && (status == nil || status.GetPhase() == v1.Phase_PHASE_DELETED)
	if !recheckAt.IsZero() {
		record.RecheckAt = timestamppb.New(recheckAt)
	}
	if status.GetStale() {
		record.Unwritable = status.GetDetail()
	}
	// What only the report needs gives way to the status.
	if over := p.evidence.SizeVT() + status.SizeVT() + limit/waitsShare + recordOverhead - limit; over > 0 {
		fold.ShedOnsets(p.evidence, p.evidence.SizeVT()-over)
	}
	record.Waits, record.FirstStart = fold.Waits(p.key, p.evidence, status, limit/waitsShare), fold.FirstStart(p.key, p.evidence, status)
	forReport := (&storev1.Record{Waits: record.GetWaits(), FirstStart: record.GetFirstStart()}).SizeVT()
	record.Evidence = wire.EncodeUnchecked(nil, p.evidence)
	var err error
	record.Status, err = wire.Encode(nil, abridge.Status(status, limit-len(record.GetEvidence())-forReport-recordOverhead))
	return record, err == nil && record.SizeVT() <= limit
}

// compare reports whether a stored status differs from the one that this projection gives. Where evidence has been cut,
// what is left of it can depend on the order in which projectors got the facts, so only the answer itself is compared.
func (p *projection) compare(item *store.Item, limit int) (difference Difference, differs bool) {
	folded := p.write(limit).Item
	difference.Key = item.Key
	difference.Folded, _ = folded.Status()
	if !item.Record.GetExpired() {
		difference.Stored, _ = item.Status()
	}
	for _, status := range []*v1.Sandbox{difference.Stored, difference.Folded} {
		if status != nil {
			status.Revision = 0
		}
	}
	// An unwritable record claims nothing.
	if proto.Equal(difference.Stored, difference.Folded) || item.Record.GetUnwritable() != "" {
		return difference, false
	}
	stored, _ := item.Evidence()
	return difference, !stored.GetCut() && !p.evidence.GetCut() || !proto.Equal(answerOf(difference.Stored), answerOf(difference.Folded))
}

// answerOf keeps a status's attempt, phase, verdict and main cause.
func answerOf(status *v1.Sandbox) *v1.Sandbox {
	answer := &v1.Sandbox{Workspace: status.GetWorkspace(), Attempt: status.GetAttempt(), Phase: status.GetPhase(), Verdict: status.GetVerdict()}
	if blockers := status.GetBlockers(); len(blockers) > 0 && len(blockers[0].GetCauses()) > 0 {
		answer.Blockers = []*v1.Blocker{{Causes: []*v1.Cause{{Code: blockers[0].GetCauses()[0].GetCode()}}}}
	}
	return answer
}

// checkpointOf returns a fact that stands for a record's evidence, and that fits where the record does.
func checkpointOf(item *store.Item, evidence *v1.Evidence, limit int) *v1.Fact {
	// The evidence may have grown since it was stored, or be that of an earlier release.
	fold.Shrink(evidence, evidenceLimit(limit))
	if evidence.SizeVT() > limit-recordOverhead {
		fold.Omit(evidence, limit/2)
	}
	return &v1.Fact{
		Key: item.Key, Version: strconv.FormatUint(item.Revision, 10), ObservedAt: timestamppb.Now(),
		Body: &v1.Fact_Checkpoint{Checkpoint: evidence},
	}
}
