package server

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/cli"
)

type up struct {
	settings
	data      string
	natsPort  int
	sync      bool
	provision bool
}

func upCommand() *cobra.Command {
	var u up
	specs := []serviceSpec{informerSpec, projectorSpec, gatewaySpec}
	command := &cobra.Command{
		Use: "up", Short: "Run every service and an embedded JetStream in one process", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return u.run(command, specs) },
	}
	flags := command.Flags()
	u.commonFlags(flags, defaultGateway, "text")
	u.clusterFlags(flags)
	flags.StringVar(&u.data, "data", "", "the directory for the log and the store (default: ~/.local/share/sandwatch)")
	flags.IntVar(&u.natsPort, "nats-port", 0, "open the embedded NATS on this loopback port, with no authentication, for sandwatch rebuild")
	flags.BoolVar(&u.sync, "sync", false, "sync every write to disk, so that a power cut loses nothing")
	flags.BoolVar(&u.provision, "provision", false, "run the provisioner too, so that sandbox create works")
	provisionerSpec.flags(&u.settings, flags)
	for _, spec := range specs {
		spec.flags(&u.settings, flags)
	}
	return command
}

func (u *up) run(command *cobra.Command, specs []serviceSpec) error {
	ctx := command.Context()
	if err := u.load(command.ErrOrStderr()); err != nil {
		return err
	}
	if u.provision {
		specs = append(specs, provisionerSpec)
	} else if len(u.flags.ProvisionNamespaces) > 0 {
		return cli.Usagef("--provision-namespace has no effect without --provision; give both")
	}
	if len(u.file.Notify) > 0 {
		specs = append(specs, notifierSpec)
	}
	process, err := newProcess(&u.settings, specs...)
	if err != nil {
		return err
	}
	if u.data == "" {
		if u.data, err = defaultDataDir(); err != nil {
			return err
		}
	}
	// The data comes before the port: a second `up` clashes on both, and another port would not help it.
	embedded, err := bus.Embed(bus.EmbeddedConfig{Dir: u.data, Port: u.natsPort, SyncAlways: u.sync, Logger: u.logger})
	if err != nil {
		return err
	}
	defer embedded.Close()
	listener, err := listen(ctx, u.listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	process.onReady = func() { command.PrintErr(u.greeting(listener.Addr().String())) }
	return process.runEmbedded(ctx, &u.settings, embedded, "sandwatch-up", listener)
}

func (u *up) greeting(host string) string {
	address := "http://" + host
	if u.access.certFile != "" {
		address = "https://" + host
	}
	try := "sandwatch sandbox list"
	if address != "http://"+defaultGateway {
		try += " --gateway " + address
	}
	return fmt.Sprintf("Sandwatch %s is serving on %s, with its data in %s.\nOpen that address in a browser, or try: %s\n", cli.Version(), address, u.data, try)
}

func defaultDataDir() (string, error) {
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "sandwatch"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; choose a directory with --data", err)
	}
	return filepath.Join(home, ".local", "share", "sandwatch"), nil
}
