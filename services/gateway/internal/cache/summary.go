package cache

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
)

// GetSummary counts the sandboxes that match, by state and by cause.
func (s *Service) GetSummary(ctx context.Context, request *connect.Request[v1.GetSummaryRequest]) (*connect.Response[v1.GetSummaryResponse], error) {
	caller, since := access.CallerOf(ctx), request.Msg.GetSince()
	f, err := newFilter(caller, request.Msg.GetFilter())
	if err = cmp.Or(err, rpcerror.CheckTime(since)); err != nil {
		return nil, err
	}
	for range maxAttempts {
		sum, fresh, err := s.Cache.summarize(f, since)
		if err != nil {
			return nil, err
		}
		complete, err := s.Cache.addExamples(ctx, f, slices.Concat(slices.Collect(maps.Values(sum.stuck)), slices.Collect(maps.Values(sum.ended))), fresh)
		if err != nil {
			return nil, err
		}
		if complete {
			return connect.NewResponse(sum.present(fresh.ForList(f, f.caller.MayView))), nil
		}
	}
	return nil, errKeepsChanging()
}

func (c *Cache) summarize(f *filter, since *timestamppb.Timestamp) (*summary, pipeline.Freshness, error) {
	sum := &summary{since: math.MinInt64, states: map[state]int32{}, stuck: causeGroups{}, ended: causeGroups{}, readyAfter: map[time.Duration]int32{}}
	sum.causes = causeCounts{}
	sum.factors = report.NewFactors(f.caller.Operator)
	if since != nil {
		sum.since = since.GetSeconds()
	}
	fresh, err := c.read(func(x *index) {
		sum.noSuchWorkspace = x.lacksWorkspace(f)
		// Few of a fleet's deleted sandboxes ended since then, so find those by their end and do not scan them all.
		scan := x.candidates(f, f.wantsDeleted() || since != nil, nil)
		if since != nil && !f.wantsDeleted() && !f.narrowed() {
			scan = x.liveOrDeletedSince(f, sum.since)
		}
		for it := range c.paced(scan) {
			if f.matches(it) || since != nil && it.deleted() && it.endedAt >= sum.since && f.matchesEvenIfDeleted(it) {
				sum.add(x, it)
			}
		}
	})
	return sum, fresh, err
}

func (s *summary) present(flags pipeline.Flags) *v1.GetSummaryResponse {
	response := &v1.GetSummaryResponse{
		Stuck: s.stuck.present(), EndedBeforeReady: s.ended.present(),
		TimeToReady: timeToReady(s.readyAfter), InCommon: s.factors.Strong(), Stale: flags.Stale, Recording: flags.Recording,
	}
	response.NoSuchWorkspace = s.noSuchWorkspace
	s.causes.addTo(response.GetStuck())
	for state, count := range s.states {
		response.Total += count
		response.States = append(response.States, &v1.StateCount{Phase: state.phase, Verdict: state.verdict, Count: count})
	}
	slices.SortFunc(response.States, func(a, b *v1.StateCount) int {
		return cmp.Or(cmp.Compare(a.GetPhase(), b.GetPhase()), cmp.Compare(b.GetVerdict(), a.GetVerdict()))
	})
	return response
}

// summary counts items without decoding them. Only each group's example is decoded, outside the cache's lock.
type summary struct {
	// since is in Unix seconds.
	since        int64
	states       map[state]int32
	stuck, ended causeGroups
	// readyAfter counts each time to ready. Few are distinct, since Kubernetes' times are whole seconds.
	readyAfter map[time.Duration]int32

	causes          causeCounts
	noSuchWorkspace bool
	factors         *report.Factors
}

type state struct {
	phase   v1.Phase
	verdict v1.Verdict
}

func (s *summary) add(x *index, it *item) {
	counted := state{phase: it.phase}
	if it.phase == v1.Phase_PHASE_PROVISIONING {
		counted.verdict = it.verdict
	}
	s.states[counted]++
	s.causes.add(it)
	s.factors.AddAsItIs(it.forReport())

	switch {
	case it.neverReady && it.since >= s.since:
		s.ended.add(x, it, v1.Verdict_VERDICT_UNSPECIFIED, -1)
	case it.stuck():
		s.stuck.add(x, it, it.verdict, +1)
	}
	if readyAt := it.readyAt; readyAt != 0 && readyAt/int64(time.Second) >= s.since {
		s.readyAfter[max(0, time.Duration(readyAt-it.createdAt))]++
	}
}

type (
	causeGroups map[groupKey]*causeGroup
	groupKey    struct {
		cause   string
		verdict v1.Verdict
	}
	causeGroup struct {
		count      int32
		workspaces map[string]struct{}
		example    *item
		// shown is the example as the caller gets it.
		shown *v1.Sandbox
	}
)

// add counts an item. The example is the earliest if order is +1, and the latest if it is -1; of equals, the first in the list.
func (groups causeGroups) add(x *index, it *item, verdict v1.Verdict, order int) {
	key := groupKey{it.mainCause(), verdict}
	group := groups[key]
	if group == nil {
		group = &causeGroup{workspaces: map[string]struct{}{}}
		groups[key] = group
	}
	group.count++
	group.workspaces[it.workspace] = struct{}{}
	if old := group.example; old == nil || cmp.Or(order*cmp.Compare(it.since, old.since), compareListOrder(&it.identity, &old.identity)) < 0 {
		group.example = x.forAnswer(it)
	}
}

func (groups causeGroups) present() (list []*v1.CauseGroup) {
	for key, group := range groups {
		list = append(list, &v1.CauseGroup{
			Cause: key.cause, Verdict: key.verdict, Count: group.count, Workspaces: int32(len(group.workspaces)),
			Example: group.shown, At: &timestamppb.Timestamp{Seconds: group.example.since},
		})
	}
	slices.SortFunc(list, func(a, b *v1.CauseGroup) int {
		return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), cmp.Compare(b.GetVerdict(), a.GetVerdict()), cmp.Compare(a.GetCause(), b.GetCause()))
	})
	return list
}

func timeToReady(counts map[time.Duration]int32) *v1.TimeToReady {
	if len(counts) == 0 {
		return nil
	}
	times, total := slices.Sorted(maps.Keys(counts)), 0
	for _, count := range counts {
		total += int(count)
	}
	percentile := func(percent int) *durationpb.Duration {
		i := 0
		for rank := (total*percent + 99) / 100; rank > int(counts[times[i]]); i++ {
			rank -= int(counts[times[i]])
		}
		return durationpb.New(times[i])
	}
	return &v1.TimeToReady{Count: int32(total), Median: percentile(50), P95: percentile(95)}
}
