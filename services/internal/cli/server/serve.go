package server

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/services/gateway"
	"github.com/sandwatch/sandwatch/services/internal/cli"
	"github.com/sandwatch/sandwatch/services/internal/cli/collector"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/history/recording"
)

func serveCommand() *cobra.Command {
	command := &cobra.Command{Use: "serve", Short: "Run one service against an outside NATS"}
	for _, spec := range []serviceSpec{informerSpec, projectorSpec, gatewaySpec, provisionerSpec, notifierSpec} {
		command.AddCommand(serveOneCommand(spec))
	}
	return command
}

func serveOneCommand(spec serviceSpec) *cobra.Command {
	var s settings
	var nats natsFlags
	var natsWait config.Duration
	command := &cobra.Command{
		Use: spec.name, Short: spec.short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := s.load(command.ErrOrStderr()); err != nil {
				return err
			}
			if spec.name == gatewaySpec.name {
				collector.SetPercent(gateway.GCPercent)
			}
			process, err := newProcess(&s, spec)
			if err != nil {
				return err
			}
			listener, err := listen(command.Context(), s.listen)
			if err != nil {
				return err
			}
			defer func() { _ = listener.Close() }()
			connected, err := nats.connectWithin(command.Context(), time.Duration(natsWait), spec.name, s.logger)
			if err != nil {
				return err
			}
			defer connected.Close()
			process.onReady = func() {
				s.logger.Info("ready", "service", spec.name, "listen", listener.Addr().String(), "version", cli.Version())
			}
			return process.run(command.Context(), connected, listener)
		},
	}
	s.commonFlags(command.Flags(), spec.listen, "json")
	nats.add(command.Flags())
	command.Flags().Var(&natsWait, "nats-wait", "how long to go on trying to reach NATS at start (default: try once)")
	if spec.usesCluster {
		s.clusterFlags(command.Flags())
	}
	spec.flags(&s, command.Flags())
	if spec.name == informerSpec.name {
		command.Flags().StringVar(&s.recording, "recording", "", "play a recording in place of watching a cluster; --recording=`FILE` plays an export")
		command.Flags().Lookup("recording").NoOptDefVal = recording.BuiltIn
	}
	return command
}
