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
)

// runawayQuantity is one that takes Kubernetes' parser unbounded time, or nearly.
var runawayQuantity = regexp.MustCompile(`^\s*[-+]?([0-9.]*[eE][-+]?[0-9]{3}|[0-9.]{64})`)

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
	_, isList := value.([]any)
	return place{
		key: key, depth: p.depth + 1,
		secret: p.secret || key == "value" && (p.key == "env" || p.key == "httpHeaders") || isList && (key == "command" || key == "args") ||
			p.key == "annotations" && !strings.HasSuffix(key, "kubernetes.io/is-default-class") && key != corev1.BetaStorageClassAnnotation,
		quantity: p.quantity || slices.Contains([]string{"resources", "overhead", "capacity", "sizeLimit", "divisor"}, key),
	}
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
	case v.Kind() == reflect.Slice:
		items := make([]any, v.Len())
		at.depth++
		for i := range items {
			if items[i], err = s.value(v.Index(i).Interface(), at); err != nil {
				return nil, err
			}
		}
		return items, nil
	case value != nil && at.secret:
		return reflect.Zero(v.Type()).Interface(), nil
	case at.quantity && (isText && runawayQuantity.MatchString(text) || v.CanFloat() && runawayQuantity.MatchString(fmt.Sprint(value))):
		return nil, fmt.Errorf("%.64s: the quantity is beyond what any cluster accepts", at.key)
	}
	return value, nil
}
