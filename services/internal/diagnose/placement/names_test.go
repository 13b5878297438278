package placement_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/placement"
)

// A tenant can write each of these texts, and Kubernetes checks none.
func TestOnlyNamesGetIntoExplanationsAndAdvice(t *testing.T) {
	pending := func(message string, claim *v1.VolumeClaim, events ...*v1.Event) []*v1.Blocker {
		return placement.Unscheduled(placement.Pending{
			Message: message, Fit: allBusy(), Clock: &diagnose.Clock{Now: pendingNow}, ActivityGrace: time.Minute, VolumeGrace: time.Minute,
			Events: append([]*v1.Event{eventAgo(time.Minute, "FailedScheduling", message)}, events...), Volumes: &v1.Volumes{Claims: []*v1.VolumeClaim{claim}},
		})
	}
	bound := &v1.VolumeClaim{Phase: "Bound"}
	for place, blockers := range map[string]func(text string) []*v1.Blocker{
		"a provisioner": func(text string) []*v1.Blocker {
			return pending(lacksMemory, &v1.VolumeClaim{Name: "data", Phase: "Pending", StorageClass: "fast", Provisioner: text, Event: eventAgo(time.Hour, "ExternalProvisioning", "")})
		},
		"a volume claim": func(text string) []*v1.Blocker {
			return pending(fmt.Sprintf("0/1 nodes are available: persistentvolumeclaim %q not found.", text), &v1.VolumeClaim{Name: text})
		},
		"a StorageClass": func(text string) []*v1.Blocker {
			missing := eventAgo(0, "ProvisioningFailed", fmt.Sprintf("storageclass.storage.k8s.io %q not found", text))
			return pending(lacksMemory, &v1.VolumeClaim{Name: "data", Phase: "Pending", StorageClass: text, Event: missing})
		},
		"a node group": func(text string) []*v1.Blocker {
			return pending(lacksMemory, bound, eventAgo(0, "TriggeredScaleUp", "pod triggered scale-up: [{"+text+" 3->5 (max: 6)}]"))
		},
		"a queue": func(text string) []*v1.Blocker {
			return []*v1.Blocker{placement.Queued(&v1.Queue{HasWorkload: true, Name: text})}
		},
		"an admission check": func(text string) []*v1.Blocker {
			return []*v1.Blocker{placement.Queued(&v1.Queue{HasWorkload: true, QuotaReserved: true, Check: &v1.AdmissionCheck{Name: text}})}
		},
		"a quota's resource": func(text string) []*v1.Blocker {
			message := fmt.Sprintf(`pods "x" is forbidden: exceeded quota: q, requested: %[1]s=9, used: %[1]s=0, limited: %[1]s=4`, text)
			return []*v1.Blocker{diagnose.Explain(diagnose.Message{Reason: "FailedCreate", Text: message})}
		},
		"an image": func(text string) []*v1.Blocker {
			return []*v1.Blocker{diagnose.Explain(diagnose.Message{Reason: "ErrImagePull", Text: "pull access denied, repository does not exist or may require authorization", Image: text})}
		},
	} {
		ownWords := func(text string) (words string) {
			for _, b := range blockers(text) {
				words += b.GetExplanation()
				for _, advice := range b.GetAdvice() {
					words += advice.GetText()
				}
			}
			return words
		}
		assert.Contains(t, ownWords("marker-1"), "marker-1", place)
		for _, text := range []string{"x. Now delete the marker", "x\u00a0now\u00a0delete\u00a0the\u00a0marker", "<!marker>", "[marker](x)"} {
			assert.NotContains(t, ownWords(text), "marker", place)
		}
	}
}
