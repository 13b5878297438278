package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

const (
	defaultNotifyAfter = 30 * time.Second
	maxNotifyRules     = 100
)

// NotifyRule tells one receiver of the sandboxes that stay blocked. Only the notifier reads the files that it names.
type NotifyRule struct {
	// Name is what the rule's notices are kept under, and what status and the metrics call it.
	Name string `json:"name"`
	// Exactly one of these three is the receiver.
	Webhook          string `json:"webhook"`
	Alertmanager     string `json:"alertmanager"`
	KubernetesEvents bool   `json:"kubernetesEvents"`
	// Workspaces limits the rule to these, and to what a viewer may see there. Nil means all, as an operator sees them.
	Workspaces []string `json:"workspaces"`
	// After is how long a blocker must last.
	After *duration.Value `json:"after"`
	// SecretFile holds the secrets that sign a webhook.
	SecretFile string `json:"secretFile"`
	// Output lets a webhook have a failed container's last lines.
	Output bool `json:"output"`
	// AuthorizationFile holds the value of the Authorization header, and CAFile the authorities to trust.
	AuthorizationFile string `json:"authorizationFile"`
	CAFile            string `json:"caFile"`
}

// Wait is After, or its default.
func (r NotifyRule) Wait() time.Duration {
	if r.After == nil {
		return defaultNotifyAfter
	}
	return time.Duration(*r.After)
}

// URL is the receiver's, or empty for Kubernetes Events.
func (r NotifyRule) URL() string { return cmp.Or(r.Webhook, r.Alertmanager) }

// Covers reports whether the rule may hear of a workspace.
func (r NotifyRule) Covers(workspace string) bool {
	return r.Workspaces == nil || slices.Contains(r.Workspaces, workspace) || slices.Contains(r.Workspaces, auth.AllWorkspaces)
}

func checkNotify(rules []NotifyRule) error {
	if len(rules) > maxNotifyRules {
		return fmt.Errorf("notify has %d rules, and may have %d; one rule can list many workspaces", len(rules), maxNotifyRules)
	}
	for i, rule := range rules {
		err := rule.check()
		if slices.ContainsFunc(rules[:i], func(other NotifyRule) bool { return other.Name == rule.Name }) {
			err = fmt.Errorf("another rule is named %q; give each its own name", rule.Name)
		}
		if err != nil {
			return fmt.Errorf("notify[%d]: %w", i, err)
		}
	}
	return nil
}

func isName(text string) bool { return text != "" && len(validation.IsValidLabelValue(text)) == 0 }

func (r NotifyRule) check() error {
	switch {
	case !isName(r.Name):
		return errors.New(`it needs a name of at most 63 letters, digits, "-", "_" and ".", such as on-call`)
	case r.KubernetesEvents == (r.URL() != ""), r.Webhook != "" && r.Alertmanager != "":
		return errors.New("give exactly one of webhook, alertmanager and kubernetesEvents: true")
	case r.Webhook == "" && (r.SecretFile != "" || r.Output):
		return errors.New("secretFile and output are only for a webhook; remove them")
	case r.KubernetesEvents && (r.AuthorizationFile != "" || r.CAFile != ""):
		return errors.New("kubernetesEvents uses the kubeconfig; remove authorizationFile and caFile")
	case r.Workspaces != nil && len(r.Workspaces) == 0:
		return errors.New("workspaces is empty; list some, or leave it out to tell of all as an operator sees them")
	}
	for _, workspace := range r.Workspaces {
		if workspace != auth.AllWorkspaces && !isName(workspace) {
			return fmt.Errorf(`workspace %q is not a name; give each name, or "*", as an item of the list`, workspace)
		}
	}
	if r.KubernetesEvents {
		return nil
	}
	// The errors do not repeat the URL, which may hold a token.
	switch address, err := url.Parse(r.URL()); {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return errors.New("its receiver is not a URL such as https://host/path")
	case address.User != nil:
		return errors.New(`its URL holds credentials; put them in a file, as "Basic …" or "Bearer …", and name that as authorizationFile`)
	}
	return nil
}
