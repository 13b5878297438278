package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/jet"
)

const (
	// NoticeMaxAge is how long a notice stays unless it is written again. It is what removes those of a rule that is gone:
	// notifiers with different rules may share the bucket, so none can tell that a rule is nobody's.
	NoticeMaxAge = 7 * 24 * time.Hour
	// NotifierReportInterval is how often a notifier reports, and NotifierReportMaxAge how long one that has died is missed.
	NotifierReportInterval = 2 * time.Second
	NotifierReportMaxAge   = time.Hour

	noticesBucket      = "sandwatch-notices"
	noticePrefix       = "$KV." + noticesBucket + ".rule."
	reportsKey         = "$KV." + noticesBucket + ".reports"
	noticeTombstoneTTL = time.Hour
	// noticesBytes is the most that the bucket reserves, where an account demands a size.
	noticesBytes = 256 << 20
)

// Notices is the notifiers' own bucket. It has no generations, so what was told outlives a rebuild.
type Notices struct{ stream *jet.Stream }

// Notices returns the bucket without contacting the server.
func (s *Store) Notices() *Notices {
	return &Notices{&jet.Stream{JS: s.js, Name: "KV_" + noticesBucket}}
}

// Ensure creates the bucket, with as many replicas as the log has. It returns its size, which is positive only if it is limited.
func (n *Notices) Ensure(ctx context.Context) (maxBytes int64, err error) {
	log, err := eventlog.New(n.stream.JS).State(ctx)
	if err != nil {
		return 0, err
	}
	config := bucketConfig(noticesBucket, log.Replicas)
	config.MaxAge = NoticeMaxAge
	_, err = n.stream.JS.CreateOrUpdateStream(ctx, config)
	if jet.Refused(err, jet.ErrCodeMaxBytesRequired) {
		config.MaxBytes = min(log.MaxBytes/4, noticesBytes)
		_, err = n.stream.JS.CreateOrUpdateStream(ctx, config)
	}
	if err != nil {
		return 0, fmt.Errorf("create the bucket %s: %w", noticesBucket, jet.Explain(err))
	}
	return config.MaxBytes, nil
}

// StoredNotice is a sandbox's notice at one revision. Both are zero if there is none.
type StoredNotice struct {
	Key      *v1.SandboxKey
	Notice   *storev1.Notice
	Revision uint64
	StoredAt time.Time
}

func rulePrefix(rule string) string { return noticePrefix + eventlog.Token(rule) + "." }

// Get returns a rule's notice of a sandbox. On a replicated bucket it may be a little behind.
func (n *Notices) Get(ctx context.Context, rule string, key *v1.SandboxKey) (StoredNotice, error) {
	msg, err := n.stream.LastMessage(ctx, rulePrefix(rule)+eventlog.KeyPath(key))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return StoredNotice{Key: key}, nil
	}
	if err != nil {
		return StoredNotice{}, jet.Explain(err)
	}
	return StoredNotice{key, decodeNotice(msg.Data), msg.Sequence, msg.Time}, nil
}

// decodeNotice reads a damaged notice as none, which the next write replaces.
func decodeNotice(data []byte) *storev1.Notice {
	notice := &storev1.Notice{}
	if proto.Unmarshal(data, notice) != nil {
		return nil
	}
	return notice
}

// Put replaces the notice that is at a revision. It returns the new revision, or ErrConflict.
// A whole status that would make it too large for NATS is left out.
func (n *Notices) Put(ctx context.Context, rule string, key *v1.SandboxKey, notice *storev1.Notice, revision uint64) (uint64, error) {
	if proto.Size(notice) > int(n.stream.JS.Conn().MaxPayload())-headerBytes {
		notice = proto.CloneOf(notice)
		notice.Status = nil
	}
	header := nats.Header{}
	if notice.GetId() == "" {
		header.Set(jetstream.MsgTTLHeader, noticeTombstoneTTL.String())
	}
	return n.put(ctx, rulePrefix(rule)+eventlog.KeyPath(key), header, notice, revision)
}

func (n *Notices) put(ctx context.Context, subject string, header nats.Header, value proto.Message, revision uint64) (uint64, error) {
	data, err := proto.Marshal(value)
	if err != nil {
		return 0, err
	}
	header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(revision, 10))
	ack, err := n.stream.JS.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: header, Data: data}, jetstream.WithRetryAttempts(0))
	switch {
	case jet.IsConflict(err):
		return 0, ErrConflict
	case err != nil:
		return 0, fmt.Errorf("write to the bucket %s: %w", noticesBucket, jet.ExplainWrite(err))
	}
	return ack.Sequence, nil
}

// Scan yields a rule's notices, in the order of their writes.
func (n *Notices) Scan(ctx context.Context, rule string) iter.Seq2[StoredNotice, error] {
	return n.read(ctx, rule, jet.Query{})
}

// Watch yields each write of a rule's notices after a revision, until an error.
func (n *Notices) Watch(ctx context.Context, rule string, after uint64) iter.Seq2[StoredNotice, error] {
	return n.read(ctx, rule, jet.Query{After: after, Follow: true})
}

func (n *Notices) read(ctx context.Context, rule string, query jet.Query) iter.Seq2[StoredNotice, error] {
	prefix := rulePrefix(rule)
	query.Stream, query.Subject = n.stream.Name, prefix+"*.*.*"
	return jet.Read(ctx, n.stream.JS, query, func(msg jet.Message) StoredNotice {
		key, _ := eventlog.ParseKeyPath(strings.TrimPrefix(msg.Subject, prefix)) // Only Put writes these subjects.
		return StoredNotice{key, decodeNotice(msg.Data), msg.Sequence, msg.StoredAt}
	})
}

// Reports returns what each notifier has said of itself lately, by replica. It needs only the right to read the store.
func (n *Notices) Reports(ctx context.Context) (map[string]*storev1.NotifierReport, error) {
	reports, _, err := n.reports(ctx)
	return reports, err
}

func (n *Notices) reports(ctx context.Context) (map[string]*storev1.NotifierReport, uint64, error) {
	recent := map[string]*storev1.NotifierReport{}
	msg, err := n.stream.LastMessage(ctx, reportsKey)
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return recent, 0, nil
	}
	if err != nil {
		return nil, 0, jet.Explain(err)
	}
	all := &storev1.NotifierReports{}
	_ = proto.Unmarshal(msg.Data, all) // The next report replaces a damaged list.
	for replica, report := range all.GetByReplica() {
		if time.Since(report.GetSentAt().AsTime()) < NotifierReportMaxAge {
			recent[replica] = report
		}
	}
	return recent, msg.Sequence, nil
}

// ChangeReports applies change to the reports with compare-and-set, again if need be.
func (n *Notices) ChangeReports(ctx context.Context, change func(byReplica map[string]*storev1.NotifierReport)) error {
	for {
		reports, revision, err := n.reports(ctx)
		if err != nil {
			return err
		}
		change(reports)
		if _, err = n.put(ctx, reportsKey, nats.Header{}, &storev1.NotifierReports{ByReplica: reports}, revision); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// IsRunning reports whether a notifier's report is so recent that the notifier still runs.
func IsRunning(report *storev1.NotifierReport) bool {
	return time.Since(report.GetSentAt().AsTime()) < 5*NotifierReportInterval
}
