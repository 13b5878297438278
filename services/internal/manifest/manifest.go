// Package manifest reads the file that `sandbox check` is given. What it returns has no environment values,
// commands or annotations, and so may leave the process.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/text/strictyaml"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const (
	// MaxBytes bounds a manifest's text.
	MaxBytes   = 128 << 10
	maxObjects = 64

	sandboxKindNames = "Pod, Sandbox, SandboxClaim or Job"
)

var (
	sandboxKinds = []*observe.Kind{observe.Pods, observe.Sandboxes, observe.SandboxClaims, observe.Jobs}
	// companionKinds are what a sandbox names, and its file may well bring along.
	companionKinds = []*observe.Kind{
		observe.Namespaces, observe.VolumeClaims, observe.PersistentVolumes, observe.StorageClasses, observe.RuntimeClasses, observe.PriorityClasses,
		observe.SandboxTemplates, observe.WarmPoolsForCheck,
	}
)

// Manifest is one sandbox, and the other objects of its file.
type Manifest struct {
	// Namespace is empty if the sandbox names none.
	Namespace string
	// Objects are JSON, with the sandbox first. One of a kind that is not weighed has only its apiVersion and kind.
	Objects [][]byte
}

// String is a manifest that Parse reads as the same.
func (m *Manifest) String() string { return string(bytes.Join(m.Objects, []byte("\n---\n"))) }

// KindOf returns nil for a kind that is not weighed.
func KindOf(object schema.ObjectKind) *observe.Kind {
	stated := object.GroupVersionKind()
	for _, kind := range slices.Concat(sandboxKinds, companionKinds) {
		if kind.Name == stated.Kind && kind.Group == stated.Group {
			return kind
		}
	}
	return nil
}

// Parse reads YAML or JSON. It refuses what kubectl would refuse to send, such as a field that does not exist.
func Parse(text []byte) (*Manifest, error) {
	text, err := textfile.ReadAll(bytes.NewReader(text), MaxBytes)
	if err != nil {
		return nil, err
	}
	objects, err := readObjects(text)
	if err != nil {
		return nil, err
	}
	m := &Manifest{}
	var sandboxes, others []string
	for _, object := range objects {
		data, err := encode(object)
		if err != nil {
			return nil, fmt.Errorf("%.64s %.64q: %w", object.GetKind(), object.GetName(), err)
		}
		if !slices.Contains(sandboxKinds, KindOf(object)) {
			m.Objects, others = append(m.Objects, data), append(others, fmt.Sprintf("%.64s %.64s", object.GetAPIVersion(), object.GetKind()))
			continue
		}
		m.Namespace, m.Objects = object.GetNamespace(), slices.Insert(m.Objects, 0, data)
		sandboxes = append(sandboxes, fmt.Sprintf("%s %.64q", object.GetKind(), object.GetName()))
	}
	switch {
	case len(objects) == 0:
		return nil, errors.New("it is empty; give a " + sandboxKindNames)
	case len(sandboxes) == 0:
		return nil, fmt.Errorf("it has no %s; its first object is %s", sandboxKindNames, others[0])
	case len(sandboxes) > 1:
		return nil, fmt.Errorf("it has %d sandboxes, among them %s and %s; check one at a time", len(sandboxes), sandboxes[0], sandboxes[1])
	case m.Namespace != "" && len(validation.IsDNS1123Label(m.Namespace)) > 0:
		return nil, fmt.Errorf("metadata.namespace: %.70q is not a namespace's name", m.Namespace)
	}
	return m, nil
}

func readObjects(text []byte) (objects []*unstructured.Unstructured, err error) {
	decoder, scrubber := goyaml.NewDecoder(bytes.NewReader(text)), newScrubber()
	for {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		if document, err = scrubber.value(document, place{}); err != nil {
			return nil, err
		}
		items := []any{document}
		if list, _ := document.(map[string]any); list["kind"] == "List" {
			items, _ = list["items"].([]any)
		}
		for _, item := range items {
			fields, _ := item.(map[string]any)
			switch object := (&unstructured.Unstructured{Object: fields}); {
			case item == nil:
			case object.GetKind() == "" || object.GetAPIVersion() == "":
				return nil, fmt.Errorf("object %d has no apiVersion or no kind, so it is not a Kubernetes manifest%s", len(objects)+1, strictyaml.LikelyCause(text))
			case len(objects) == maxObjects:
				return nil, fmt.Errorf("it has more than %d objects; give only the sandbox and what it names", maxObjects)
			default:
				objects = append(objects, object)
			}
		}
	}
}

// syntaxError keeps only the parser's messages that give a line. The others quote the text, which may be a secret.
func syntaxError(err error, text []byte) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.ContainsAny(problem, "`{\"") || strings.Contains(problem, "anchor") {
		problem = "a value or a key is not well formed; put any that begins with {, * or ! in quotes"
	}
	return fmt.Errorf("it is not YAML or JSON: %s%s", problem, strictyaml.LikelyCause(text))
}

// Blueprint is the part of agent-sandbox's Sandbox, SandboxTemplate or SandboxClaim that says which pod and volumes to make.
type Blueprint struct {
	PodTemplate          corev1.PodTemplateSpec         `json:"podTemplate"`
	VolumeClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
}

// encode checks an object's fields against its type. Of a custom resource, only the blueprint has one.
func encode(object *unstructured.Unstructured) ([]byte, error) {
	kind := KindOf(object)
	if kind == nil {
		return json.Marshal(metav1.TypeMeta{APIVersion: observe.Clip(object.GetAPIVersion(), 256), Kind: observe.Clip(object.GetKind(), 64)})
	}
	if version := object.GroupVersionKind().Version; !slices.Contains(kind.Versions, version) {
		return nil, fmt.Errorf("its apiVersion should be %s", schema.GroupVersion{Group: kind.Group, Version: kind.Versions[0]})
	}
	// A saved object is checked as the new one that it would give.
	delete(object.Object, "status")
	for _, field := range []string{"managedFields", "ownerReferences", "deletionTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	typed, checked := any(kind.New()), object.Object
	if kind.Custom() {
		spec, _ := object.Object["spec"].(map[string]any)
		typed = &struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Spec     Blueprint         `json:"spec"`
		}{}
		checked = map[string]any{
			"metadata": object.Object["metadata"],
			"spec":     map[string]any{"podTemplate": spec["podTemplate"], "volumeClaimTemplates": spec["volumeClaimTemplates"]},
		}
	}
	data, err := json.Marshal(checked)
	if err == nil {
		err = strictyaml.Decode(data, typed)
	}
	switch {
	case err != nil:
		return nil, err
	case object.GetName() == "" && object.GetGenerateName() == "":
		return nil, errors.New("it has no metadata.name")
	}
	return json.Marshal(object.Object)
}
