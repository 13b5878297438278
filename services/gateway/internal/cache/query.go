package cache

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"time"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	defaultPageSize = 100
	// MaxMessageBytes keeps a page or a part of a watch under gRPC clients' usual limit of 4 MiB.
	MaxMessageBytes = 2 << 20
	// fullPageTimeout is how long a list waits for room for a whole page, before it settles for a short one.
	fullPageTimeout = 100 * time.Millisecond
)

// Service answers from the cache: the SummaryService, and the SandboxService but for GetPipeline.
type Service struct {
	Cache       *Cache
	MaxPageSize int
	// Closing is closed when watches must end.
	Closing <-chan struct{}
}

// present is the only way from an item, which must have its status, to a client.
func (c *Cache) present(it *item, caller *access.Caller, fresh pipeline.Freshness) *v1.Sandbox {
	status, flags := it.decode(), it.flags(fresh)
	// A stored status is stale if it stands in for one that was too large.
	status.Stale, status.Recording = status.GetStale() || flags.Stale, flags.Recording
	c.addEstimate(status, it.likeness)
	caller.Redact(status)
	return status
}

// GetSandbox returns the sandbox that a name means to the caller.
func (s *Service) GetSandbox(ctx context.Context, request *connect.Request[v1.GetSandboxRequest]) (*connect.Response[v1.GetSandboxResponse], error) {
	caller := access.CallerOf(ctx)
	it, fresh, err := s.Cache.findWithStatus(ctx, caller, request.Msg, func(it *item) error {
		return s.Cache.reserveUntilWritten(ctx, it.size(), budgetTimeout)
	})
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&v1.GetSandboxResponse{Sandbox: s.Cache.present(it, caller, fresh)}), nil
}

// ListSandboxes returns one page, ordered by workspace and name.
func (s *Service) ListSandboxes(ctx context.Context, request *connect.Request[v1.ListSandboxesRequest]) (*connect.Response[v1.ListSandboxesResponse], error) {
	caller := access.CallerOf(ctx)
	f, err := newFilter(caller, request.Msg.GetFilter())
	if err != nil {
		return nil, err
	}
	size := int(cmp.Or(request.Msg.GetPageSize(), defaultPageSize))
	if size < 0 || size > v1.MaxPageSize {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "page_size is %d, and must be from 1 to %d", size, v1.MaxPageSize)
	}
	// A client cannot know this gateway's own limit, so it gets a shorter page rather than an error.
	size = min(size, s.MaxPageSize)
	after, firstRevision, err := parsePageToken(request.Msg.GetPageToken())
	if err != nil {
		return nil, err
	}

	response := &v1.ListSandboxesResponse{}
	var page []*item
	var more bool
	fresh, err := s.Cache.read(func(x *index) {
		// Earlier pages may have changed since, so a watch must start from the first one's revision.
		response.Revision = min(cmp.Or(firstRevision, x.revision), x.resumePoint(f))
		response.NoSuchWorkspace = x.lacksWorkspace(f)
		if request.Msg.GetIncludePageInfo() {
			response.PageInfo = s.Cache.pageInfo(x, f, after, size, response.GetRevision())
		}
		bytes := 0
		for it := range s.Cache.paced(x.candidates(f, f.wantsDeleted(), after)) {
			if !f.matches(it) {
				continue
			}
			it = x.forAnswer(it)
			if bytes += it.size(); len(page) == size || len(page) > 0 && bytes > MaxMessageBytes {
				more = true
				break
			}
			page = append(page, it)
		}
	})
	if err != nil {
		return nil, err
	}
	if s.Cache.reserveUntilWritten(ctx, sizeOf(page), fullPageTimeout) != nil {
		short := shortPage(page)
		page, more = short, more || len(short) < len(page)
		if err := s.Cache.reserveUntilWritten(ctx, sizeOf(page), budgetTimeout); err != nil {
			return nil, err
		}
	}
	if more {
		response.NextPageToken = pageToken(&page[len(page)-1].identity, response.GetRevision())
	}
	if page, err = s.Cache.fetch(ctx, caller, page, f.matches); err != nil {
		return nil, err
	}
	for _, it := range page {
		response.Sandboxes = append(response.Sandboxes, s.Cache.present(it, caller, fresh))
	}
	flags := fresh.ForList(f, f.caller.MayView)
	response.Stale, response.Recording = flags.Stale, flags.Recording
	return connect.NewResponse(response), nil
}

func sizeOf(items []*item) (bytes int) {
	for _, it := range items {
		bytes += it.size()
	}
	return bytes
}

// shortPage returns the start of a page that needs no budget, or else its first sandbox.
func shortPage(page []*item) []*item {
	count := 1
	for count < len(page) && sizeOf(page[:count+1]) <= smallAnswerBytes {
		count++
	}
	return slices.Clone(page[:min(count, len(page))])
}

// pageCursor is a place in the list's order, so a page token works on any replica.
type pageCursor struct {
	Workspace, Name string
	Key             fold.Key
	Revision        uint64
}

func pageToken(last *identity, revision uint64) string {
	data, _ := json.Marshal(pageCursor{last.workspace, last.name, last.key, revision}) // Strings and a number always encode.
	return base64.RawURLEncoding.EncodeToString(data)
}

func parsePageToken(token string) (after *identity, revision uint64, err error) {
	if token == "" {
		return nil, 0, nil
	}
	var place pageCursor
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(data, &place) != nil {
		return nil, 0, rpcerror.Newf(connect.CodeInvalidArgument, "page_token is not one that a gateway gave out")
	}
	return &identity{key: place.Key, workspace: place.Workspace, name: place.Name}, place.Revision, nil
}
