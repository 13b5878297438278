package notifier

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

var (
	start    = time.Unix(1_000_000, 0)
	mine     = subject{"attempt", "team"}
	free     = condition{subject: mine}
	waiting  = condition{mine, v1.Verdict_VERDICT_WAITING, "insufficient_cpu"}
	hopeless = condition{mine, v1.Verdict_VERDICT_NEEDS_ACTION, "insufficient_cpu"}
)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// seen is a state whose blocker says that it began at the start.
func seen(c condition, seconds int) state {
	return state{condition: c, blockedAt: start, changedAt: at(seconds)}
}

func noticeOf(c condition, cleared bool, seconds int) *storev1.Notice {
	return &storev1.Notice{
		Id: "id", Cleared: cleared, DecidedAt: timestamppb.New(at(seconds)),
		Attempt: c.attempt, Workspace: c.workspace, Verdict: int32(c.verdict), Cause: c.cause,
	}
}

func TestWhenANoticeIsDue(t *testing.T) {
	for name, c := range map[string]struct {
		told  *storev1.Notice
		state state
		due   int
	}{
		"a blocker counts from its own time":                  {nil, seen(waiting, 5), 60},
		"or from when it was seen to begin":                   {nil, seen(waiting, 500).following(seen(free, 0), true), 560},
		"but not if that was seen only in catching up":        {nil, seen(waiting, 500).following(seen(free, 0), false), 501},
		"a change of verdict does not put the first off":      {nil, seen(hopeless, 30).following(seen(waiting, 0), true), 60},
		"another verdict must itself last":                    {noticeOf(waiting, false, 60), seen(hopeless, 70).following(seen(waiting, 0), true), 130},
		"a new message does not restart that wait":            {noticeOf(waiting, false, 60), seen(hopeless, 99).following(seen(hopeless, 70), true), 130},
		"a blocker that comes back is no older than its cure": {noticeOf(waiting, true, 100), seen(waiting, 110), 160},
	} {
		what, due := nextNews(c.told, c.state, time.Minute)
		assert.Equal(t, newsBlocked, what, name)
		assert.Equal(t, at(c.due).Unix(), due.Unix(), name)
	}
	what, _ := nextNews(noticeOf(waiting, false, 60), seen(waiting, 80).following(seen(hopeless, 70), true), time.Minute)
	assert.Equal(t, noNews, what, "a verdict that did not last leaves nothing to take back")
}

func TestABlockerThatKeepsComingBackNeverRepeatsAnID(t *testing.T) {
	ids := map[string]bool{}
	var told *storev1.Notice
	for i := range 100 {
		id, earlier := blockedID(told, i%(maxEarlierIDs+3))
		ids[id], told = true, &storev1.Notice{Id: id, EarlierIds: earlier}
	}
	assert.Len(t, ids, 100)
	assert.Len(t, told.GetEarlierIds(), maxEarlierIDs)
}

func TestTenantsTakeTurns(t *testing.T) {
	q := newTenantQueue(func(key fold.Key) string { return key.ID[:1] })
	for _, id := range []string{"a1", "a2", "a3", "b1", "b2"} {
		q.Push(fold.Key{Namespace: "shared", ID: id})
	}
	var order []string
	for q.Len() > 0 {
		order = append(order, q.Pop().ID)
	}
	assert.Equal(t, []string{"a1", "b1", "a2", "b2", "a3"}, order)
	assert.Empty(t, q.waiting)
}
