package manifest_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/sandwatch/sandwatch/services/internal/manifest"
)

// withQuantity returns one document for each place in a type that holds a quantity.
func withQuantity(of reflect.Type, text string) (documents []any) {
	if of == reflect.TypeFor[resource.Quantity]() {
		return []any{text}
	}
	add := func(inner reflect.Type, wrap func(any) any) {
		for _, document := range withQuantity(inner, text) {
			documents = append(documents, wrap(document))
		}
	}
	switch of.Kind() {
	case reflect.Pointer:
		return withQuantity(of.Elem(), text)
	case reflect.Slice:
		add(of.Elem(), func(item any) any { return []any{item} })
	case reflect.Map:
		add(of.Elem(), func(item any) any { return map[string]any{"cpu": item} })
	case reflect.Struct:
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				add(field.Type, func(item any) any { return map[string]any{name: item} })
			} else if field.Anonymous {
				add(field.Type, func(item any) any { return item })
			}
		}
	default:
	}
	return documents
}

func TestARunawayQuantityIsRefusedWhereverOneWouldBeParsed(t *testing.T) {
	for _, of := range []any{manifest.Blueprint{}, batchv1.JobSpec{}, corev1.PersistentVolumeSpec{}, nodev1.RuntimeClass{}} {
		// Kubernetes trims any Unicode space before it parses.
		for _, text := range []string{"1e-99999999", "\u00a01e-99999999"} {
			documents := withQuantity(reflect.TypeOf(of), text)
			require.NotEmpty(t, documents)
			for _, document := range documents {
				_, err := manifest.Scrub(document.(map[string]any))
				assert.ErrorContains(t, err, "beyond what any cluster accepts", "%q", document)
			}
		}
	}
}

func TestASecretInTheWrongShapeIsNeitherQuotedNorKept(t *testing.T) {
	const claim = "{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxClaim, metadata: {name: c}, spec: {env: "
	for _, text := range []string{
		pod("env: {TOKEN: hunter2}"), pod("env: [TOKEN=hunter2]"), pod("env: TOKEN=hunter2"), pod("env: [{name: TOKEN, valueFrom: hunter2}]"),
		pod("command: run --token hunter2"), pod("args: hunter2"), pod("livenessProbe: {exec: {command: run hunter2}}"),
		pod("livenessProbe: {httpGet: {httpHeaders: {Authorization: hunter2}}}"),
		claim + "{TOKEN: hunter2}}}", claim + "[TOKEN=hunter2]}}", claim + "[{name: TOKEN, valeu: hunter2}]}}",
	} {
		if parsed, err := manifest.Parse([]byte(text)); err != nil {
			assert.NotContains(t, err.Error(), "hunter2", text)
		} else {
			assert.NotContains(t, parsed.String(), "hunter2", text)
		}
	}
}

func TestALabelThatIsNamedLikeASecretFieldIsKept(t *testing.T) {
	parsed, err := manifest.Parse([]byte(pod("env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}]") +
		"  nodeSelector: {env: prod, command: line, args: none}"))
	require.NoError(t, err)
	var kept corev1.Pod
	require.NoError(t, json.Unmarshal(parsed.Objects[0], &kept))
	assert.Equal(t, map[string]string{"env": "prod", "command": "line", "args": "none"}, kept.Spec.NodeSelector)
}

func TestAPodOfThousandsOfPartsIsRefused(t *testing.T) {
	for _, list := range []string{"initContainers", "volumes"} {
		_, err := manifest.Parse([]byte(pod("") + "  " + list + ": [" + strings.Repeat("{},", 20_000) + "]"))
		assert.ErrorContains(t, err, list+": it has more than 256")
	}
}
