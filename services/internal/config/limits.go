package config

import (
	"cmp"
	"fmt"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	minRequestBytes = 1 << 10
	// A request becomes a fact, and NATS takes messages of up to 1 MiB.
	maxRequestBytes = 1 << 20
	// MinHistoryBytes leaves room for each size of request.
	MinHistoryBytes = 192 << 20
)

// Limits bound what callers may ask of one gateway. Zero means the default.
// Those for each caller go by subject, so they apply only where callers sign in.
type Limits struct {
	RequestBytes     Bytes `json:"requestBytes"`
	PageSize         int   `json:"pageSize"`
	StreamsPerCaller int   `json:"streamsPerCaller"`
	CreatesPerMinute int   `json:"createsPerMinute"`
	ChecksPerMinute  int   `json:"checksPerMinute"`
	HistoryBytes     Bytes `json:"historyBytes"`
}

func (l Limits) WithDefaults() Limits {
	return Limits{
		RequestBytes:     cmp.Or(l.RequestBytes, 256<<10),
		PageSize:         cmp.Or(l.PageSize, v1.MaxPageSize),
		StreamsPerCaller: cmp.Or(l.StreamsPerCaller, 256),
		CreatesPerMinute: cmp.Or(l.CreatesPerMinute, 120),
		ChecksPerMinute:  cmp.Or(l.ChecksPerMinute, 300),
		HistoryBytes:     cmp.Or(l.HistoryBytes, 320<<20),
	}
}

func (l Limits) check() error {
	switch {
	case l.RequestBytes != 0 && (l.RequestBytes < minRequestBytes || l.RequestBytes > maxRequestBytes):
		return fmt.Errorf("limits.requestBytes is %d bytes, and must be from 1Ki to 1Mi", l.RequestBytes)
	case l.PageSize < 0 || l.PageSize > v1.MaxPageSize:
		return fmt.Errorf("limits.pageSize is %d, and must be from 1 to %d", l.PageSize, v1.MaxPageSize)
	case l.StreamsPerCaller < 0:
		return fmt.Errorf("limits.streamsPerCaller is %d, and must be at least 1", l.StreamsPerCaller)
	case l.CreatesPerMinute < 0:
		return fmt.Errorf("limits.createsPerMinute is %d, and must be at least 1", l.CreatesPerMinute)
	case l.ChecksPerMinute < 0:
		return fmt.Errorf("limits.checksPerMinute is %d, and must be at least 1", l.ChecksPerMinute)
	case l.HistoryBytes != 0 && l.HistoryBytes < MinHistoryBytes:
		return fmt.Errorf("limits.historyBytes is %d bytes, and must be at least 192Mi", l.HistoryBytes)
	}
	return nil
}
