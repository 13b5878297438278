package cluster

import (
	"errors"
	"fmt"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

// NewNamespace makes a namespace whose name starts with prefix, and returns a client for it.
func (c *Client) NewNamespace(prefix string) *Client {
	c.t.Helper()
	return c.NamedNamespace(prefix + "-" + rand.String(5))
}

// NamedNamespace is NewNamespace with an exact name, which no other test can then use.
func (c *Client) NamedNamespace(name string) *Client {
	c.t.Helper()
	c.Create("v1", "Namespace", metav1.ObjectMeta{Name: name}, nil)
	scoped := *c
	scoped.Namespace = name
	c.t.Cleanup(scoped.vacate)
	// Admission refuses pods until this exists.
	Eventually(c.t, "the default service account", func() error {
		_, err := c.Core.ServiceAccounts(name).Get(c.ctx, "default", metav1.GetOptions{})
		return err
	})
	return &scoped
}

// vacate frees the nodes for the next test at once; deleting the namespace takes several seconds to do so.
func (c *Client) vacate() {
	all := metav1.ListOptions{}
	c.checkDeleted(c.Dynamic.Resource(Sandboxes).Namespace(c.Namespace).DeleteCollection(c.ctx, metav1.DeleteOptions{}, all))
	Eventually(c.t, "the namespace's pods to go", func() error {
		if err := c.Core.Pods(c.Namespace).DeleteCollection(c.ctx, *metav1.NewDeleteOptions(0), all); err != nil {
			return err
		}
		if left := c.Pods(); len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		return nil
	})
}

// Quota limits the namespace, as in Quota("small", Resources{"requests.memory": "100Mi"}).
func (c *Client) Quota(name string, hard Resources) {
	c.t.Helper()
	c.ScopedQuota(name, corev1.ResourceQuotaSpec{Hard: hard.List()})
	c.awaitQuotaAdmission()
}

// awaitQuotaAdmission waits until admission's cache has the quotas made so far: it has them once it enforces a later one.
// A pod that came sooner would be neither refused nor charged.
func (c *Client) awaitQuotaAdmission() {
	c.t.Helper()
	const marker = "marker"
	c.ScopedQuota(marker, corev1.ResourceQuotaSpec{Hard: Resources{"count/podtemplates": "0"}.List()})
	probe := &corev1.PodTemplate{ObjectMeta: c.Meta(marker, nil), Template: corev1.PodTemplateSpec{Spec: PodSpec(Container("main", WorkloadImage, nil))}}
	Eventually(c.t, "admission to enforce the quota", func() error {
		if _, err := c.Core.PodTemplates(c.Namespace).Create(c.ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); !apierrors.IsForbidden(err) {
			return errors.Join(errors.New("it did not refuse"), err)
		}
		return nil
	})
	require.NoError(c.t, c.Core.ResourceQuotas(c.Namespace).Delete(c.ctx, marker, metav1.DeleteOptions{}))
}

// ScopedQuota makes a quota with a whole spec, and waits until it is counted.
func (c *Client) ScopedQuota(name string, spec corev1.ResourceQuotaSpec) {
	c.t.Helper()
	c.Create("v1", "ResourceQuota", c.Meta(name, nil), Object{"spec": spec})
	// Admission ignores a quota until its use has been counted.
	Eventually(c.t, "the quota to be counted", func() error {
		quota, err := c.Core.ResourceQuotas(c.Namespace).Get(c.ctx, name, metav1.GetOptions{})
		require.NoError(c.t, err)
		if len(quota.Status.Used) == 0 {
			return errors.New("it has no status")
		}
		return nil
	})
}
