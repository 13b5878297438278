// Package config reads the configuration file, which all services share.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/podtemplate"
	"github.com/sandwatch/sandwatch/services/internal/text/strictyaml"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const (
	maxFileBytes = 1 << 20

	minRetention = time.Second
	minLogBytes  = 1 << 20
	maxReplicas  = 5
)

// File is the configuration file. Every key is optional.
type File struct {
	// Cluster names the cluster in answers. Each cluster on one log needs its own name.
	Cluster string `json:"cluster"`
	// Namespaces limits the informer. Empty means all.
	Namespaces []string `json:"namespaces"`
	// Autoscaler says that the cluster has one, before any of its Events has been seen.
	Autoscaler bool `json:"autoscaler"`
	// CrashOutput has the informer log the last lines of each container that fails.
	CrashOutput bool              `json:"crashOutput"`
	Profiles    []observe.Profile `json:"profiles"`
	Log         Log               `json:"log"`
	// ProvisionNamespaces are where the provisioner may create pods. Empty means "default".
	ProvisionNamespaces []string                        `json:"provisionNamespaces"`
	Templates           map[string]podtemplate.Template `json:"templates"`
	// Access and Limits are the gateway's.
	Access auth.Settings `json:"access"`
	Limits Limits        `json:"limits"`
	// Notify is the notifier's.
	Notify []NotifyRule `json:"notify"`
}

// Log says how the log is kept.
type Log struct {
	MaxAge   Duration `json:"maxAge"`
	MaxBytes Bytes    `json:"maxBytes"`
	Replicas int      `json:"replicas"`
}

// Settings checks the values and converts them.
func (l Log) Settings() (eventlog.Settings, error) {
	settings := eventlog.Settings{MaxAge: time.Duration(l.MaxAge), MaxBytes: int64(l.MaxBytes), Replicas: l.Replicas}
	switch {
	case settings.MaxAge != 0 && settings.MaxAge < minRetention:
		return settings, fmt.Errorf("log.maxAge is %s, and must be at least %s", settings.MaxAge, minRetention)
	case settings.MaxBytes != 0 && settings.MaxBytes < minLogBytes:
		return settings, fmt.Errorf("log.maxBytes is %d bytes, and must be at least 1Mi", settings.MaxBytes)
	case l.Replicas < 0 || l.Replicas > maxReplicas:
		return settings, fmt.Errorf("log.replicas is %d, and must be from 1 to %d", l.Replicas, maxReplicas)
	}
	return settings, nil
}

// Load reads and checks a file. An empty path gives the defaults.
func Load(path string) (*File, error) {
	file := &File{}
	if path == "" {
		return file, nil
	}
	text, err := textfile.Read(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the config file %s does not exist; correct --config", path)
	}
	if err == nil {
		err = strictyaml.Decode(text, file)
	}
	if err == nil {
		err = file.check()
	}
	if err != nil {
		return nil, fmt.Errorf("config file %s: %w", path, err)
	}
	return file, nil
}

func (f *File) check() error {
	if _, err := f.Log.Settings(); err != nil {
		return err
	}
	if err := podtemplate.Check(f.Templates); err != nil {
		return err
	}
	if err := cmp.Or(f.Access.CheckBindings(), f.Limits.check(), checkNotify(f.Notify)); err != nil {
		return err
	}
	_, err := observe.New("check", f.Profiles)
	return err
}
