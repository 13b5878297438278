package receiver

import (
	"fmt"
	"sync"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const (
	maxSecretBytes = 64 << 10
	rereadAfter    = time.Second
)

// secretFile is read again as it is used, so that a secret can be changed without a restart.
type secretFile[T any] struct {
	key, path string
	parse     func(string) (T, error)

	mu     sync.Mutex
	readAt time.Time
	value  T
	err    error
}

// openSecretFile fails if the file, which a rule names under key, is not usable now.
func openSecretFile[T any](key, path string, parse func(string) (T, error)) (*secretFile[T], error) {
	file := &secretFile[T]{key: key, path: path, parse: parse}
	_, err := file.current()
	return file, err
}

func (f *secretFile[T]) current() (T, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.readAt) > rereadAfter {
		f.readAt = time.Now()
		f.value, f.err = f.read()
	}
	return f.value, f.err
}

func (f *secretFile[T]) read() (value T, err error) {
	text, err := textfile.Read(f.path, maxSecretBytes)
	if err != nil {
		return value, fmt.Errorf("cannot read its %s: %w", f.key, err)
	}
	if value, err = f.parse(string(text)); err != nil {
		return value, fmt.Errorf("%s %s: %w", f.key, f.path, err)
	}
	return value, nil
}
