package fold_test

import (
	"testing"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

// BenchmarkWaits gives what a record's waits cost, beside its status.
func BenchmarkWaits(b *testing.B) {
	for name, tell := range map[string]func(*story){
		"ordinary":  func(s *story) { s.Pod("workload", nil).Ready() },
		"stuck":     func(s *story) { failingPull(s) },
		"recovered": func(s *story) { failingPull(s).Ready() },
		"crashing": func(s *story) {
			pod := s.Pod("workload", nil).Ready()
			for range 30 {
				pod.Crash("main", time.Second, 1).Restart("main").MarkReady("main")
			}
		},
	} {
		s := facttest.New("team", "x")
		s.Pause = func() time.Duration { return 400 * time.Millisecond }
		tell(s)
		evidence := evidenceOf(s.Facts)
		status, _ := fold.Status(s.Key, evidence)
		b.Run(name+"/status", func(b *testing.B) {
			for b.Loop() {
				fold.Status(s.Key, evidence)
			}
		})
		b.Run(name+"/waits", func(b *testing.B) {
			for b.Loop() {
				fold.Waits(s.Key, evidence, status, 4096)
				fold.FirstStart(s.Key, evidence, status)
			}
		})
	}
}
