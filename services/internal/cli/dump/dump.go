// Package dump reads saved kubectl output, and works out its sandboxes' status with the code that
// a live pipeline uses. Its errors name a line but never quote one, as a pod may hold secrets.
package dump

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const (
	howToSave = "save it with `kubectl get pods,events,nodes,pvc -A -o json`"
	maxNotes  = 8
)

// Dump is the objects in one input.
type Dump struct {
	// Notes say what was ignored, and what the input is too incomplete to show.
	Notes []string
	// Autoscaler may be set to say that the cluster has one, though the input may not show it.
	Autoscaler bool
	// Cluster may be set to name the cluster of the results that come from Events alone.
	Cluster string

	pods   *objects[*corev1.Pod]
	nodes  *objects[*corev1.Node]
	events *objects[*corev1.Event]
	// byKind has the objects of the other watched kinds.
	byKind map[*observe.Kind]*objects[metav1.Object]
	// described are the pods known only from `kubectl describe`.
	described []*description
	// partial counts the pods known only from their status.
	partial int
	// inferred has the pods that were worked out from a description or a status, by their place in pods.
	inferred map[int]inference
	// sandboxUIDs is filled in once the input has been read.
	sandboxUIDs map[objectName]types.UID
	// rows are the Events and stated failures of objects whose state the input does not have.
	rows []*eventRow
	// ownerRows are the failures that Deployments and the like state. They serve where there is no pod.
	ownerRows []*eventRow
	// section numbers the Events sections that name no object.
	section        int
	sectionHasRows bool
	looseStates    []describedLine
	// manifest names the first object that was never applied.
	manifest string
	// others counts the objects of kinds that do not bear on a sandbox.
	others int
	// savedAt is the newest time in the input, which is the best guess at when it was saved.
	savedAt time.Time
	used    usage
}

type inference struct {
	// eventsExpired is set if the pod has started, and is described with no Events.
	eventsExpired bool
}

// Read parses JSON, YAML, `kubectl describe` text and rows of Events, in any mix. Input with nothing to explain is an error.
func Read(r io.Reader) (*Dump, error) {
	d := &Dump{byKind: map[*observe.Kind]*objects[metav1.Object]{}, inferred: map[int]inference{}}
	d.pods, d.nodes = newObjects[*corev1.Pod](observe.Pods, &d.used), newObjects[*corev1.Node](observe.Nodes, &d.used)
	d.events = newObjects[*corev1.Event](observe.Events, &d.used)
	for _, kind := range observe.Kinds() {
		d.byKind[kind] = newObjects[metav1.Object](kind, &d.used)
	}
	c := newCursor(textfile.NewLimitedReader(r, MaxBytes), &d.used.read)
	ignored, err := d.readSections(c)
	if tooLarge, ok := errors.AsType[*textfile.TooLargeError](c.err); ok {
		return nil, fmt.Errorf("%w; save one namespace, or use -o json without other kinds of object", tooLarge)
	}
	// Text that has ended early also looks cut short.
	if err := cmp.Or(c.err, err); err != nil {
		return nil, err
	}
	d.addLooseStates()
	d.dropRowsOfOtherLogs()
	if !d.hasStates() {
		d.addRows(d.ownerRows, subject{})
		for _, event := range d.events.all() {
			if row := rowOfEvent(event); !row.isOwn() {
				d.rows = append(d.rows, &row)
			}
		}
		// Whether a controller is read from its state or from rows depends on the profiles, which come later.
		if !d.hasControllers() {
			d.events = newObjects[*corev1.Event](observe.Events, &d.used)
			if len(d.rows) == 0 {
				return nil, d.nothingToExplain(ignored)
			}
		}
	}
	if d.manifest != "" {
		d.note("%s is a manifest, with no status, and was ignored", d.manifest)
	}
	if ignored != nil {
		d.note("%s, and was ignored", ignored)
	}
	d.findSavedAt()
	d.adoptDescribed()
	d.joinRowsToPods()
	return d, nil
}

func (d *Dump) hasStates() bool {
	return d.pods.len()+d.ownerCount()+len(d.described) > 0
}

// ownerCount counts the parts of sandboxes that are not pods: Sandboxes and SandboxClaims.
func (d *Dump) ownerCount() (count int) {
	for _, kind := range observe.Kinds() {
		if kind.State != nil && !kind.IsController() {
			count += d.byKind[kind].len()
		}
	}
	return count
}

func (d *Dump) nothingToExplain(ignored *ignoredLine) error {
	count := d.nodes.len() + d.others
	for _, set := range d.byKind {
		count += set.len()
	}
	switch {
	case d.manifest != "":
		return fmt.Errorf("%s is a manifest that was never applied: it has no status and no UID; apply it, and then %s", d.manifest, howToSave)
	case count > 0:
		return fmt.Errorf("none of its objects (%d) is a pod, a Sandbox, a SandboxClaim or an Event; %s", count, howToSave)
	case ignored != nil && ignored.err != nil:
		return ignored.err
	case ignored != nil:
		return fmt.Errorf("%s; %s, or give one message to --message", ignored, howToSave)
	}
	return fmt.Errorf("it holds no objects and no Events; check the namespace, and %s", howToSave)
}

func (d *Dump) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(d.Notes) < maxNotes && !slices.Contains(d.Notes, note) {
		d.Notes = append(d.Notes, note)
	}
}
