// Package login gets tokens for the command line, keeps one for each gateway, and refreshes them.
package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sandwatch/sandwatch/services/internal/text/loosejson"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const (
	maxFileBytes = 1 << 20
	lockRetry    = 20 * time.Millisecond
)

// Login is what is saved for one gateway. Token is empty if the gateway needs none, or if it is read from TokenFile.
type Login struct {
	Token     string `json:"token,omitempty"`
	TokenFile string `json:"tokenFile,omitempty"`
	CAFile    string `json:"caFile,omitempty"`
	// Session is set if an issuer gave the token.
	Session *Session `json:"session,omitempty"`
}

// Saved is the file's content. Gateways is keyed by Key.
type Saved struct {
	Default  string           `json:"default,omitempty"`
	Gateways map[string]Login `json:"gateways"`
}

// Key normalises a gateway's URL. Two that differ in scheme, host, port or path never share a key.
func Key(gateway string) string {
	parsed, err := url.Parse(gateway)
	if err != nil {
		return gateway
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme])
	return parsed.Scheme + "://" + host + strings.TrimRight(parsed.EscapedPath(), "/")
}

// File is the path of the saved logins. It is empty for a user with no home.
type File string

func Locate(getenv func(string) string) File {
	for _, base := range [][2]string{{"XDG_CONFIG_HOME", ""}, {"APPDATA", ""}, {"HOME", ".config"}} {
		if dir := getenv(base[0]); dir != "" {
			return File(filepath.Join(dir, base[1], "sandwatch", "logins.json"))
		}
	}
	return ""
}

// Read returns no logins if there is no file.
func (f File) Read() (*Saved, error) {
	saved := &Saved{}
	text, err := textfile.Read(string(f), maxFileBytes)
	if err == nil && strings.TrimSpace(string(text)) != "" {
		err = loosejson.Unmarshal(text, saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the saved logins in %s (%w); mend the file, or remove it and sign in again", f, err)
	}
	if saved.Gateways == nil {
		saved.Gateways = map[string]Login{}
	}
	return saved, nil
}

// Change applies change to the logins under a file lock, and saves them unless it fails.
func (f File) Change(ctx context.Context, change func(*Saved) error) error {
	if f == "" {
		return errors.New("there is nowhere to save the login; set HOME or XDG_CONFIG_HOME")
	}
	lock := flock.New(string(f) + ".lock")
	err := os.MkdirAll(filepath.Dir(string(f)), 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, lockRetry)
	}
	if err != nil {
		return f.unwritable(err)
	}
	defer func() { _ = lock.Unlock() }()
	saved, err := f.Read()
	if err != nil {
		return err
	}
	if err := change(saved); err != nil {
		return err
	}
	if err := f.replace(saved); err != nil {
		return f.unwritable(err)
	}
	return nil
}

func (f File) unwritable(cause error) error {
	return fmt.Errorf("cannot save logins in %s (%w); choose another directory with XDG_CONFIG_HOME", f, cause)
}

// replace is atomic, and the file has mode 0600 from its first byte.
func (f File) replace(saved *Saved) error {
	temporary, err := os.CreateTemp(filepath.Dir(string(f)), ".logins-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }()
	encoder := json.NewEncoder(temporary)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(saved), temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), string(f))
}
