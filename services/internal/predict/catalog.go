package predict

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	// A shelf is the objects of one kind in one namespace. Tenants can write templates, so each shelf has its own bound.
	maxShelfBytes   = 2 << 20
	maxClusterBytes = 16 << 20
	maxCatalogBytes = 64 << 20
	entryOverhead   = 256
)

// Catalog holds what matters of the objects of observe.CheckKinds. It is safe for concurrent use.
type Catalog struct {
	mu      sync.RWMutex
	shelves map[shelfKey]*shelf
	bytes   int
}

type shelfKey struct {
	kind      *observe.Kind
	namespace string
}

type shelf struct {
	entries map[string]entry
	bytes   int
}

// entry's object is never modified. It is nil if there was no room for it, or it did not decode.
type entry struct {
	object any
	size   int
}

// freePhases are those of a volume that a claim may get. A new one is pending for a moment.
var freePhases = []corev1.PersistentVolumePhase{"", corev1.VolumePending, corev1.VolumeAvailable}

// NewCatalog returns a catalog with no objects.
func NewCatalog() *Catalog { return &Catalog{shelves: map[shelfKey]*shelf{}} }

// Set adds or replaces an object.
func (c *Catalog) Set(kind *observe.Kind, object metav1.Object) {
	trimmed, size := trim(kind, object)
	c.mu.Lock()
	defer c.mu.Unlock()
	key := shelfKey{kind, kind.NamespaceFor(object.GetNamespace())}
	c.remove(key, object.GetName())
	if volume, ok := object.(*corev1.PersistentVolume); ok && !slices.Contains(freePhases, volume.Status.Phase) {
		return
	}
	s, limit := c.shelves[key], maxShelfBytes
	if s == nil {
		s = &shelf{entries: map[string]entry{}}
		c.shelves[key] = s
	}
	if kind.ClusterScoped {
		limit = maxClusterBytes
	}
	if size += entryOverhead; s.bytes+size > limit || c.bytes+size > maxCatalogBytes {
		trimmed, size = nil, 0
	}
	s.entries[object.GetName()], s.bytes, c.bytes = entry{trimmed, size}, s.bytes+size, c.bytes+size
}

// Delete forgets an object.
func (c *Catalog) Delete(kind *observe.Kind, object metav1.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(shelfKey{kind, object.GetNamespace()}, object.GetName())
}

func (c *Catalog) remove(key shelfKey, name string) {
	if s := c.shelves[key]; s != nil {
		s.bytes, c.bytes = s.bytes-s.entries[name].size, c.bytes-s.entries[name].size
		if delete(s.entries, name); len(s.entries) == 0 {
			delete(c.shelves, key)
		}
	}
}

// Clear forgets a kind's objects in a namespace, or in all if that is empty.
func (c *Catalog) Clear(kind *observe.Kind, namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, s := range c.shelves {
		if key.kind == kind && (namespace == "" || key.namespace == namespace) {
			c.bytes -= s.bytes
			delete(c.shelves, key)
		}
	}
}

func (c *Catalog) get(kind *observe.Kind, namespace, name string) (object any, exists bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	s := c.shelves[shelfKey{kind, kind.NamespaceFor(namespace)}]
	if s == nil {
		return nil, false
	}
	found, exists := s.entries[name]
	return found.object, exists
}

// list is ordered by name.
func (c *Catalog) list(kind *observe.Kind, namespace string) (objects []any) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if s := c.shelves[shelfKey{kind, kind.NamespaceFor(namespace)}]; s != nil {
		for _, name := range slices.Sorted(maps.Keys(s.entries)) {
			objects = append(objects, s.entries[name].object)
		}
	}
	return objects
}

// trim returns what is kept of an object, and about how large that is.
func trim(kind *observe.Kind, object metav1.Object) (trimmed any, size int) {
	meta := metav1.ObjectMeta{Name: object.GetName(), CreationTimestamp: object.GetCreationTimestamp()}
	var kept interface{ Size() int }
	switch o := object.(type) {
	case *corev1.LimitRange:
		kept = &corev1.LimitRange{ObjectMeta: meta, Spec: o.Spec}
	case *corev1.ResourceQuota:
		kept = &corev1.ResourceQuota{ObjectMeta: meta, Spec: corev1.ResourceQuotaSpec{Scopes: o.Spec.Scopes, ScopeSelector: o.Spec.ScopeSelector}, Status: o.Status}
	case *corev1.Namespace:
		meta.Labels = map[string]string{corev1.LabelMetadataName: o.Name}
		maps.Copy(meta.Labels, o.Labels)
		kept = &corev1.Namespace{ObjectMeta: meta, Status: corev1.NamespaceStatus{Phase: o.Status.Phase}}
	case *corev1.PersistentVolume:
		kept = &corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{StorageClassName: volumeClass(o), Capacity: o.Spec.Capacity}}
	case *corev1.PersistentVolumeClaim:
		kept = o
	case *nodev1.RuntimeClass:
		kept = &nodev1.RuntimeClass{ObjectMeta: meta, Overhead: o.Overhead, Scheduling: o.Scheduling}
	case *schedulingv1.PriorityClass:
		kept = &schedulingv1.PriorityClass{ObjectMeta: meta, Value: o.Value, GlobalDefault: o.GlobalDefault}
	case *storagev1.StorageClass:
		return trimStorageClass(o), len(o.Name)
	case *unstructured.Unstructured:
		if kind == observe.SandboxTemplates {
			return trimTemplate(o)
		}
		return trimWarmPool(o), len(o.GetName())
	}
	// Decoded, an object is several times its encoded size.
	return kept, 4 * kept.Size()
}
