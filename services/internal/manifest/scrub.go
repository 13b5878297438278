package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	// maxExpandedBytes bounds a document once its YAML aliases are followed.
	maxExpandedBytes = 4 * MaxBytes
	maxDepth         = 64
	// maxParts bounds each of a pod's lists of containers and volumes. Weighing them takes quadratic time.
	maxParts = 256
)

var (
	containerKeys = []string{"containers", "initContainers", "ephemeralContainers"}
	partKeys      = slices.Concat(containerKeys, []string{"volumes", "volumeClaimTemplates"})
	quantityKeys  = []string{"resources", "allocatedResources", "overhead", "capacity", "sizeLimit", "divisor"}
)

// runawayQuantity is one that takes Kubernetes' parser unbounded time, or nearly. That trims spaces first.
var runawayQuantity = regexp.MustCompile(`^[-+]?([0-9.]*[eE][-+]?[0-9]{3}|[0-9.]{64})`)

// Scrub returns a copy of an object without what may be secret. It fails for one that is not safe to decode.
func Scrub(object map[string]any) (map[string]any, error) {
	scrubbed, err := newScrubber().value(object, place{})
	fields, _ := scrubbed.(map[string]any)
	return fields, err
}

// EncodePod returns a pod as JSON, scrubbed.
func EncodePod(pod *corev1.Pod) ([]byte, error) {
	pod = pod.DeepCopy()
	pod.ManagedFields, pod.Status = nil, corev1.PodStatus{}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err == nil {
		fields, err = Scrub(fields)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

type scrubber struct{ bytesLeft int }

func newScrubber() *scrubber { return &scrubber{maxExpandedBytes} }

// place is where a value is in its document.
type place struct {
	// key is that of the nearest map that the value is in.
	key              string
	depth            int
	secret, quantity bool
}

func (p place) under(key string, value any) place {
	return place{key: key, depth: p.depth + 1, secret: p.secret || p.holdsSecret(key, value), quantity: p.quantity || slices.Contains(quantityKeys, key)}
}

// holdsSecret also covers a field that is written in the wrong shape, as for Compose, since the error would quote it.
func (p place) holdsSecret(key string, value any) bool {
	kind := reflect.ValueOf(value).Kind()
	switch {
	case p.inVariables():
		return key != "name" && (key != "valueFrom" || kind != reflect.Map)
	case p.key == "annotations":
		return !strings.HasSuffix(key, "kubernetes.io/is-default-class") && key != corev1.BetaStorageClassAnnotation
	}
	// Elsewhere a text under one of these keys is a label.
	isField := slices.Contains(containerKeys, p.key) || p.key == "exec" || p.key == "spec"
	if key == "env" {
		return isField && kind == reflect.String
	}
	return (key == "command" || key == "args") && (isField || kind == reflect.Slice)
}

func (p place) inVariables() bool { return p.key == "env" || p.key == "httpHeaders" }

// item is the place of one of a list's items.
func (p place) item(value any) place {
	p.depth++
	p.secret = p.secret || p.inVariables() && reflect.ValueOf(value).Kind() != reflect.Map
	return p
}

// value also gives YAML's maps the string keys that JSON needs. A secret keeps its type, which must still be the right one.
func (s *scrubber) value(value any, at place) (_ any, err error) {
	text, isText := value.(string)
	if s.bytesLeft -= 1 + len(text) + len(at.key); s.bytesLeft < 0 || at.depth > maxDepth {
		return nil, errors.New("it is too large or too deep once its aliases are followed")
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Map:
		fields := make(map[string]any, v.Len())
		for key, item := range v.Seq2() {
			name := fmt.Sprint(key.Interface())
			if fields[name], err = s.value(item.Interface(), at.under(name, item.Interface())); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case v.Kind() == reflect.Slice && v.Len() > maxParts && slices.Contains(partKeys, at.key):
		return nil, fmt.Errorf("%s: it has more than %d, which is too many to check", at.key, maxParts)
	case v.Kind() == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			item := v.Index(i).Interface()
			if items[i], err = s.value(item, at.item(item)); err != nil {
				return nil, err
			}
		}
		return items, nil
	case value != nil && at.secret:
		return reflect.Zero(v.Type()).Interface(), nil
	case at.quantity && (isText && runawayQuantity.MatchString(strings.TrimSpace(text)) || v.CanFloat() && runawayQuantity.MatchString(fmt.Sprint(value))):
		return nil, fmt.Errorf("%.64s: the quantity is beyond what any cluster accepts", at.key)
	}
	return value, nil
}
