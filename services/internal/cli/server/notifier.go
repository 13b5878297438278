package server

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/sandwatch/sandwatch/services/internal/cli"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/notifier"
)

var notifierSpec = serviceSpec{
	name: "notifier", short: "Tell webhooks, Alertmanager and Kubernetes of blocked sandboxes", listen: "127.0.0.1:7704", usesCluster: true,
	flags: func(s *settings, flags *pflag.FlagSet) {
		flags.Var(&s.staleAfter, "stale-after", "how long a part of the pipeline may be unreachable before notices wait for it (default 30s)")
	},
	prepare: func(s *settings) (runner, error) {
		if len(s.file.Notify) == 0 {
			return nil, cli.Usagef("the notifier has nobody to tell; give --config a file with a rule under notify, such as {name: platform, webhook: URL}")
		}
		settings := notifier.Config{Rules: s.file.Notify, Cluster: s.file.Cluster, StaleAfter: time.Duration(s.staleAfter)}
		// Only Events need the cluster's credentials.
		if slices.ContainsFunc(s.file.Notify, func(rule config.NotifyRule) bool { return rule.KubernetesEvents }) {
			var err error
			if settings.Kube, err = kube.Load(s.kubeconfig, s.kubeContext); err != nil {
				return nil, err
			}
		}
		return func(ctx context.Context, deps dependencies) error {
			settings.Bus, settings.Logger, settings.Metrics, settings.Ready = deps.bus, deps.logger, deps.metrics, deps.ready
			return notifier.Run(ctx, settings)
		}, settings.Check()
	},
}
