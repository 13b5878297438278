package dump

import (
	"cmp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// Explainer judges dumps by one configuration.
type Explainer struct {
	observer   *observe.Observer
	cluster    string
	autoscaler bool
}

// NewExplainer reads a configuration file, if its path is not empty.
func NewExplainer(configPath string) (*Explainer, error) {
	settings, err := config.Load(configPath)
	if err != nil {
		return nil, err
	}
	cluster := cmp.Or(settings.Cluster, observe.DefaultCluster)
	observer, err := observe.New(cluster, settings.Profiles)
	if err != nil {
		return nil, err
	}
	return &Explainer{observer, cluster, settings.Autoscaler}, nil
}

// Sandboxes is Dump.Sandboxes, with the configuration and at the present time.
func (e *Explainer) Sandboxes(saved *Dump) []*Result {
	saved.Autoscaler, saved.Cluster = e.autoscaler, e.cluster
	return saved.Sandboxes(e.observer, time.Now())
}

// ExplainMessage explains one message as it was pasted, with its credentials masked.
func ExplainMessage(message diagnose.Message) *v1.Blocker {
	clean := func(text string) string {
		text = strings.NewReplacer("\ufeff", "", "\u00a0", " ", "\r\n", "\n").Replace(strings.ToValidUTF8(text, "\ufffd"))
		return observe.Mask(strings.TrimSpace(ansi.Strip(text)))
	}
	return diagnose.Explain(diagnose.Message{Text: clean(message.Text), Reason: clean(message.Reason), Image: clean(message.Image)})
}
