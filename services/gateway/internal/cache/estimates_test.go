package cache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/estimate"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

func TestOnlyAnEstimateThatHasChangedIsOutdated(t *testing.T) {
	c, key := New(nil, nil, time.Now()), fold.Key{ID: "a"}
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	noLongerTrue := estimate.Answer{UnusuallyLong: true}
	for name, test := range map[string]struct {
		sent     sentEstimate
		outdated bool
	}{
		"the same":              {sentEstimate{dueAt: past}, false},
		"changed":               {sentEstimate{answer: noLongerTrue, dueAt: past}, true},
		"changed, but not due":  {sentEstimate{answer: noLongerTrue, dueAt: future}, false},
		"from an earlier watch": {sentEstimate{}, true},
	} {
		r := &refresher{sent: map[fold.Key]sentEstimate{key: test.sent}}
		assert.Equal(t, test.outdated, r.outdated(c), name)
		assert.Equal(t, test.outdated, !r.sent[key].dueAt.After(past), "%s: only what is to be sent stays due", name)
	}
}

func TestASandboxThatTheClientNoLongerHasIsNotRefreshed(t *testing.T) {
	removed, kept := fold.Key{ID: "removed"}, fold.Key{ID: "kept"}
	r := &refresher{sent: map[fold.Key]sentEstimate{removed: {}, kept: {}}}
	r.forget(&part{removed: []*v1.SandboxKey{removed.Proto()}})
	assert.Equal(t, map[fold.Key]sentEstimate{kept: {}}, r.sent)
	r.forget(&part{snapshot: true})
	assert.Empty(t, r.sent)
}
