package notifier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/bus/wire"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/redact"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

// A summary is in memory for as long as its sandbox is, so its texts are cut.
const (
	maxSummaryText   = 1 << 10
	maxSummaryAdvice = 3
)

// errBehind means that the index, the store and the bucket do not agree yet, which passes in a moment.
var errBehind = errors.New("one copy is behind another")

// fetch reads the record behind a snapshot. Both results are nil if the store no longer has the sandbox.
func (r *rule) fetch(ctx context.Context, key fold.Key, s snapshot) (item *store.Item, status *v1.Sandbox, err error) {
	if item = s.cached; item == nil || r.needsObject(s) {
		item, err = s.bucket.Get(ctx, key.Proto())
	}
	if err == nil {
		status, err = statusOf(item)
	}
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return nil, nil, err
	case conditionOf(status) != s.condition || status.GetStale():
		return nil, nil, errBehind
	case status != nil:
		status.Recording = s.flags.Recording
	}
	return item, status, nil
}

// compose returns the notice that follows the last one, and its whole status if it has one, which spares decoding that again.
func (r *rule) compose(ctx context.Context, key fold.Key, told *storev1.Notice, what news, s snapshot) (*storev1.Notice, *v1.Sandbox, error) {
	item, status, err := r.fetch(ctx, key, s)
	if err != nil {
		return nil, nil, err
	}
	next := &storev1.Notice{DecidedAt: timestamppb.Now(), StoreRevision: max(s.revision, status.GetRevision()), ObjectKinds: uint32(s.kinds)}
	if isOpen(told) {
		next.PreviousSummary = told.GetSummary()
	}
	about := s.condition
	if what == newsCleared {
		about, next.Cleared, next.Object, next.EarlierIds = toldCondition(told), true, told.GetObject(), told.GetEarlierIds()
		next.Id = noticeID("cleared", told.GetId(), status.GetObservedAt().AsTime().UnixNano())
		status = clearedStatus(told, status)
	} else {
		if told.GetAttempt() != s.attempt {
			told = nil // Another attempt's ids cannot come again.
		}
		next.Id, next.EarlierIds = blockedID(told, r.URL(), r.Wait(), key, about, receiver.WorstBlocker(status).GetSince().GetSeconds())
		next.Object = r.objectOf(item, status, s)
	}
	next.Attempt, next.Workspace, next.Verdict, next.Cause = about.attempt, about.workspace, int32(about.verdict), about.cause
	if next.Summary = encode(summarize(status)); !r.traits.NeedsStatus {
		return next, nil, nil
	}
	next.Status = encode(status)
	return next, status, nil
}

// clearedStatus is the present status if that is of the sandbox that was told of. Another's may belong to another tenant.
func clearedStatus(told *storev1.Notice, status *v1.Sandbox) *v1.Sandbox {
	last := decode[v1.Sandbox](told.GetSummary())
	// A claim that has got its Sandbox goes on as that Sandbox's attempt.
	served := status.GetClaim() != "" && decode[v1.ObjectRef](told.GetObject()).GetKind() == v1.ObjectKind_OBJECT_KIND_CLAIM &&
		status.GetClaim() == last.GetClaim() && len(status.GetPods()) > 0
	sameAttempt := status.GetAttempt() == told.GetAttempt()
	if status.GetWorkspace() == told.GetWorkspace() && (sameAttempt || served) {
		return status
	}
	if last.Phase, last.Verdict, last.Blockers = v1.Phase_PHASE_DELETED, v1.Verdict_VERDICT_UNSPECIFIED, nil; sameAttempt {
		last.Detail = "It has left this workspace."
	}
	return last
}

// refreshed returns a blocked notice with the present wording, if that does not change what an alert is known by.
func (r *rule) refreshed(ctx context.Context, key fold.Key, told *storev1.Notice, s snapshot) *storev1.Notice {
	told = proto.CloneOf(told)
	if s.flags.Stale || s.condition != toldCondition(told) {
		return told
	}
	item, status, err := r.fetch(ctx, key, s)
	last := decode[v1.Sandbox](told.GetSummary())
	if err == nil && status.GetName() == last.GetName() && receiver.WorstBlocker(status).GetActor() == receiver.WorstBlocker(last).GetActor() {
		told.Summary, told.Object = encode(summarize(status)), r.objectOf(item, status, s)
	}
	return told
}

// moved returns a blocked notice as a repeat that is due, if its sandbox is blocked as it says but has another object, such as a new pod. Or else nil.
func (r *rule) moved(ctx context.Context, key fold.Key, told *storev1.Notice, s snapshot) *storev1.Notice {
	if !r.traits.NeedsObject || !isOpen(told) || s.objectUID == "" || s.objectUID == decode[v1.ObjectRef](told.GetObject()).GetUid() {
		return nil
	}
	notice := r.refreshed(ctx, key, told, s)
	if bytes.Equal(notice.GetObject(), told.GetObject()) {
		return nil
	}
	// So it is tried again if this attempt fails.
	notice.DeliveredAt = timestamppb.New(time.Now().Add(-r.traits.RepeatEvery))
	return notice
}

// summarize keeps a sandbox's names, and what Events and alerts say of its worst blocker.
func summarize(status *v1.Sandbox) *v1.Sandbox {
	summary := &v1.Sandbox{
		Cluster: status.GetCluster(), Namespace: status.GetNamespace(), Id: status.GetId(), Attempt: status.GetAttempt(),
		Workspace: status.GetWorkspace(), Name: status.GetName(), Platform: status.GetPlatform(), Claim: status.GetClaim(),
		Phase: status.GetPhase(), Verdict: status.GetVerdict(), CreatedAt: status.GetCreatedAt(), Recording: status.GetRecording(),
	}
	if !conditionOf(status).blocked() {
		return summary
	}
	worst := receiver.WorstBlocker(status)
	blocker := &v1.Blocker{
		Step: worst.GetStep(), Pod: worst.GetPod(), Role: worst.GetRole(), Since: worst.GetSince(),
		Causes: worst.GetCauses(), Verdict: worst.GetVerdict(), Actor: worst.GetActor(),
		Message: observe.Cut(worst.GetMessage(), maxSummaryText), Explanation: observe.Cut(worst.GetExplanation(), maxSummaryText),
	}
	for _, advice := range worst.GetAdvice()[:min(len(worst.GetAdvice()), maxSummaryAdvice)] {
		blocker.Advice = append(blocker.Advice, &v1.Advice{
			Code: advice.GetCode(), Actor: advice.GetActor(),
			Text: observe.Cut(advice.GetText(), maxSummaryText/2), GeneralText: observe.Cut(advice.GetGeneralText(), maxSummaryText/2),
		})
	}
	summary.Blockers = []*v1.Blocker{blocker}
	return summary
}

// needsObject also holds where the attempt may be a claim's, for clearedStatus.
func (r *rule) needsObject(s snapshot) bool {
	return r.traits.NeedsObject || s.kinds&fold.KindSet(v1.ObjectKind_OBJECT_KIND_CLAIM) != 0
}

// objectOf is eventObject, encoded, for a rule that needs it.
func (r *rule) objectOf(item *store.Item, status *v1.Sandbox, s snapshot) []byte {
	if !r.needsObject(s) {
		return nil
	}
	return encode(eventObject(item, status))
}

// eventObject returns the Sandbox, or else the blocked pod, or else the claim or controller that has no pod.
// It is nil for a request that has no pod.
func eventObject(item *store.Item, status *v1.Sandbox) *v1.ObjectRef {
	evidence, _ := item.Evidence() // If it is damaged, there is no object to name.
	var owner, pod *v1.ObjectRef
	for _, entry := range evidence.GetEntries() {
		switch object := entry.GetObject(); {
		case object.GetKind() == v1.ObjectKind_OBJECT_KIND_POD:
			// The newest comes first, and a name can be used again.
			if pod == nil && object.GetName() == receiver.WorstBlocker(status).GetPod() {
				pod = object
			}
		case object.GetKind() != v1.ObjectKind_OBJECT_KIND_REQUEST && object.GetUid() == status.GetAttempt():
			owner = object
		}
	}
	if owner.GetKind() == v1.ObjectKind_OBJECT_KIND_SANDBOX {
		return owner
	}
	return cmp.Or(pod, owner)
}

// present redacts as the notice is sent, because the rule may have been narrowed since it was stored.
// status is the notice's own, if the caller has it decoded, and is changed.
func (r *rule) present(stored *storev1.Notice, status *v1.Sandbox) receiver.Notice {
	if status == nil {
		status = decode[v1.Sandbox](stored.GetStatus())
	}
	if status == nil {
		status = decode[v1.Sandbox](stored.GetSummary())
	}
	return receiver.Notice{
		ID: stored.GetId(), Cleared: stored.GetCleared(), At: stored.GetDecidedAt().AsTime(), Repeat: !isOwed(stored),
		Sandbox: r.redacted(status), Previous: r.redacted(decode[v1.Sandbox](stored.GetPreviousSummary())), Object: decode[v1.ObjectRef](stored.GetObject()),
	}
}

// redacted changes a sandbox to what the receiver may see.
func (r *rule) redacted(sandbox *v1.Sandbox) *v1.Sandbox {
	if r.Workspaces != nil || r.KubernetesEvents {
		redact.ForViewer(sandbox)
	}
	redact.ForOperator(sandbox)
	for _, blocker := range sandbox.GetBlockers() {
		if !r.Output {
			blocker.Output = ""
		}
	}
	return sandbox
}

func encode(message interface{ MarshalVT() ([]byte, error) }) []byte {
	data, _ := message.MarshalVT() // It was decoded, or made of parts that were.
	return data
}

// decode returns nil for no data.
func decode[T any, P interface {
	*T
	wire.Message
}](data []byte) P {
	if len(data) == 0 {
		return nil
	}
	message := P(new(T))
	if wire.Decode(data, message) != nil {
		return nil
	}
	return message
}
