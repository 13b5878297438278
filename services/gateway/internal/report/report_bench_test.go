package report_test

import (
	"fmt"
	"testing"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
)

func BenchmarkADayOf100000(b *testing.B) {
	sandboxes := make([]report.Sandbox, 100_000)
	for n := range sandboxes {
		at, node, image := epoch+int64(n*7919%80_000), fmt.Sprint("node-", n%5000), fmt.Sprint("image-", n%1000)
		sandboxes[n] = started(node, image, at+600)
		sandboxes[n].Entry = report.NewEntry(&storev1.Record{
			FirstStart: &storev1.FirstStart{Node: node, StepMillis: []uint32{0, uint32(n), 0, 0}},
			Waits: []*storev1.Wait{
				{Cause: "insufficient_cpu", Since: at, Until: at + 300, Image: image},
				{Cause: "network_setup", Since: at + 300, Until: at + 600, Image: image, Node: node},
			},
		}, &v1.Sandbox{Image: image})
	}
	for b.Loop() {
		reportOf(report.Window{Since: epoch, Until: epoch + 86_400}, "node", sandboxes...)
	}
}
