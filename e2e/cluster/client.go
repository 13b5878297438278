// Package cluster arranges things on the lab's Kubernetes cluster, as its administrator.
// The end-to-end tests and `make dev` share it, so there is one definition of each scene.
// Whatever it makes or changes is undone when the test ends.
package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// T is the part of testing.TB that this package uses.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// Client works in one namespace. Its methods fail the test instead of returning errors.
type Client struct {
	Namespace string
	Config    *rest.Config
	Core      typedcorev1.CoreV1Interface
	Dynamic   dynamic.Interface

	t T
	// Not the test's context, which has ended by the time that its cleanups run.
	ctx context.Context
}

// Connect reaches the lab cluster, and never the one in the developer's own kubeconfig.
func Connect(t T) *Client {
	t.Helper()
	lab := os.Getenv("LAB_DIR")
	require.True(t, lab != "" && os.Getenv("KUBECONFIG") == filepath.Join(lab, "kubeconfig"),
		"this runs only inside the lab cluster's network: use `make e2e`, or scripts/lab/cluster.sh run")
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	require.NoError(t, err)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return &Client{
		Namespace: metav1.NamespaceDefault,
		Config:    config,
		Core:      typedcorev1.NewForConfigOrDie(config),
		Dynamic:   dynamic.NewForConfigOrDie(config),
		t:         t,
		ctx:       context.Background(),
	}
}

// For returns the same client, reporting to a subtest.
func (c *Client) For(t T) *Client {
	shared := *c
	shared.t = t
	return &shared
}

// Object is a Kubernetes object, or a part of one. Its values may be typed API structs.
type Object = map[string]any

// Create makes an object of any kind, in the namespace that its metadata names, if any.
func (c *Client) Create(apiVersion, kind string, metadata metav1.ObjectMeta, fields Object) *unstructured.Unstructured {
	c.t.Helper()
	encoded, err := json.Marshal(merged(fields, Object{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}))
	require.NoError(c.t, err)
	object := &unstructured.Unstructured{}
	require.NoError(c.t, object.UnmarshalJSON(encoded))

	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	// The guess knows nothing of "sandboxes".
	resource.Resource = strings.Replace(resource.Resource, "boxs", "boxes", 1)
	objects := c.Dynamic.Resource(resource).Namespace(metadata.Namespace)
	object, err = objects.Create(c.ctx, object, metav1.CreateOptions{})
	require.NoError(c.t, err)
	// What is in a namespace goes with it, and a review is never stored.
	if metadata.Namespace == "" && object.GetName() != "" {
		c.t.Cleanup(func() { c.checkDeleted(objects.Delete(c.ctx, object.GetName(), metav1.DeleteOptions{})) })
	}
	if kind == "PriorityClass" {
		c.awaitPriorityClass(object.GetName())
	}
	return object
}

// Meta names an object in the client's namespace.
func (c *Client) Meta(name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: c.Namespace, Labels: labels}
}

// Kubectl runs kubectl in the client's namespace, and returns its output.
func (c *Client) Kubectl(args ...string) string {
	c.t.Helper()
	return c.run("kubectl", append([]string{"--namespace", c.Namespace}, args...)...)
}

// Lab runs scripts/lab/cluster.sh, as in Lab("restart", "apiserver").
func (c *Client) Lab(args ...string) {
	c.t.Helper()
	c.run(RepoPath(c.t, "scripts/lab/cluster.sh"), args...)
}

func (c *Client) run(program string, args ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	require.NoError(c.t, err, "%s %s: %s", program, strings.Join(args, " "), &stderr)
	return string(stdout)
}

func (c *Client) checkDeleted(err error) {
	c.t.Helper()
	if !apierrors.IsNotFound(err) {
		require.NoError(c.t, err)
	}
}

// RepoPath makes a path that is relative to the checkout's root absolute.
func RepoPath(t T, path string) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			break
		}
	}
	require.FileExists(t, filepath.Join(dir, "go.work"), "run this inside the checkout")
	return filepath.Join(dir, path)
}

func merged[V any](parts ...map[string]V) map[string]V {
	all := map[string]V{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all
}
