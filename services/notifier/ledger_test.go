package notifier

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

func TestAClaimLastsByThisReplicasClockAndNotByThatOfNATS(t *testing.T) {
	l := &ledger{covers: func(fold.Key, string) bool { return true }, room: newRoom(1), entries: map[fold.Key]entry{}}
	key, now := fold.Key{Cluster: "default", Namespace: "team", ID: "x"}, time.Now()
	claim := &storev1.Notice{Id: "id", Version: 1, ClaimedBy: "another"}
	l.observe(store.StoredNotice{Key: key.Proto(), Notice: claim, Revision: 1, StoredAt: now.Add(-2 * claimTime)}, false)
	assert.WithinRange(t, l.get(key).storedAt, now, time.Now())
}
