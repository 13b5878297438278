// Package auth turns a bearer token into an identity with roles. A token is one from a file of hashes,
// an OpenID Connect issuer's, or a Kubernetes service account's. The gateway decides what each role may call.
package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/service"
)

var (
	// ErrUnknown means that the token was never valid, or has been revoked.
	ErrUnknown = errors.New("the token is not known, or has been revoked")
	// ErrExpired means that the token was valid until its expiry.
	ErrExpired = errors.New("the token has expired")
	// ErrChanged ends a stream whose token is still valid, but has other roles now.
	ErrChanged = errors.New("the token's roles have changed")
	// ErrIssuerUnreachable means that the token could not be checked. It may be valid.
	ErrIssuerUnreachable = errors.New("the gateway cannot get the issuer's keys to check the token; try again, or ask its operator to read its log")
)

// Identity is who holds a token, and their roles. It is never modified.
type Identity struct {
	Subject string
	Groups  []string
	// GroupsOmitted means that the issuer left the groups out of the token, and that a binding may have needed them.
	GroupsOmitted bool
	// ExpiresAt is zero for a token that does not expire.
	ExpiresAt time.Time

	Operator   bool
	Workspaces map[string]Role

	// account is zero unless the token is a service account's.
	account serviceAccount
}

// MayView reports whether the identity sees a workspace's sandboxes.
func (i *Identity) MayView(workspace string) bool {
	return i.Operator || i.Workspaces[workspace] != "" || i.Workspaces[AllWorkspaces] != ""
}

// MayUse reports whether the identity creates and deletes in a workspace.
func (i *Identity) MayUse(workspace string) bool {
	return i.Operator || i.Workspaces[workspace] == User || i.Workspaces[AllWorkspaces] == User
}

// Authenticator checks tokens. It is safe for concurrent use.
type Authenticator struct {
	bindings []Binding
	// Any of these sources may be nil.
	file     *tokenFile
	issuer   *issuer
	clusters clusters

	mu sync.Mutex
	// changed is closed, and replaced, when a token may have been revoked.
	changed chan struct{}
}

// New checks the settings and reads the token file. It does not contact an issuer, which may be down.
// It returns nil if the settings ask for no authentication.
func New(settings Settings, logger *slog.Logger) (*Authenticator, error) {
	err := settings.check()
	if err != nil || !settings.Enabled() {
		return nil, err
	}
	logger = service.Logger(logger)
	a := &Authenticator{bindings: settings.Bindings, changed: make(chan struct{})}
	if settings.TokenFile != "" {
		if a.file, err = openTokenFile(settings.TokenFile, logger, a.notifyChanged); err != nil {
			return nil, err
		}
	}
	if settings.OIDC.Issuer != "" {
		if a.issuer, err = newIssuer(settings.OIDC.withDefaults(), logger, a.notifyChanged); err != nil {
			return nil, err
		}
	}
	for i, issuer := range settings.ServiceAccountIssuers {
		cluster, err := newCluster(issuer, logger, a.notifyChanged)
		if err != nil {
			return nil, fmt.Errorf("access.serviceAccountIssuers[%d]: %w", i, err)
		}
		a.clusters = append(a.clusters, cluster)
	}
	for _, warning := range settings.warnings() {
		logger.Warn(warning)
	}
	return a, nil
}

// Run reloads the token file and the issuers' keys until ctx ends.
func (a *Authenticator) Run(ctx context.Context) {
	if a.file != nil {
		defer service.Start(ctx, a.file.poll).Stop()
	}
	if a.issuer != nil {
		defer service.Start(ctx, a.issuer.keys.poll).Stop()
	}
	for _, cluster := range a.clusters {
		defer service.Start(ctx, cluster.keys.poll).Stop()
	}
	<-ctx.Done()
}

// Methods says which kinds of token are accepted. oidc is nil if no issuer is configured.
func (a *Authenticator) Methods() (static bool, oidc *OIDC) {
	if a.issuer != nil {
		oidc = &a.issuer.OIDC
	}
	return a.file != nil, oidc
}

// ServiceAccountAudiences returns the audiences with which a service account's token may be accepted.
func (a *Authenticator) ServiceAccountAudiences() []string { return a.clusters.audiences() }

// Authenticate returns the token's identity. Its errors are safe to show to the client.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (*Identity, error) {
	identity, err := a.identify(ctx, token)
	switch {
	case err != nil:
		return nil, err
	case !identity.ExpiresAt.IsZero() && !time.Now().Before(identity.ExpiresAt):
		return nil, ErrExpired
	case identity.account.issuer == "" && a.clusters.ownSubject(identity.Subject):
		// It would use up that account's quotas, and create and delete in its name.
		return nil, fmt.Errorf("the subject %q is a service account's, and the token is not", identity.Subject)
	}
	return identity, nil
}

// identify hands a token to the one source that may vouch for it.
func (a *Authenticator) identify(ctx context.Context, token string) (*Identity, error) {
	if identity := a.file.find(token); identity != nil {
		grant(identity, nil, a.bindings)
		return identity, nil
	}
	var origin tokenOrigin
	if UnverifiedClaims(token, &origin) == nil && origin.isServiceAccount() {
		// access.oidc may itself name a cluster. That keeps working until there are serviceAccountIssuers.
		if len(a.clusters) > 0 || a.issuer == nil || a.issuer.Issuer != origin.Issuer {
			return a.clusters.authenticate(ctx, token, origin, a.bindings)
		}
	}
	if a.issuer == nil || strings.Count(token, ".") != 2 {
		return nil, ErrUnknown
	}
	return a.issuer.authenticate(ctx, token, a.bindings)
}

// WaitUntilInvalid blocks until the token expires, is revoked or changes identity, and returns the reason.
func (a *Authenticator) WaitUntilInvalid(ctx context.Context, token string, was *Identity) error {
	for {
		// Read the channel before the check, so that a change between the two is not missed.
		a.mu.Lock()
		changed := a.changed
		a.mu.Unlock()

		now, err := a.Authenticate(ctx, token)
		if err != nil {
			return err
		}
		if now.Subject != was.Subject || now.Operator != was.Operator || !maps.Equal(now.Workspaces, was.Workspaces) {
			return ErrChanged
		}
		var expiry <-chan time.Time
		if !now.ExpiresAt.IsZero() {
			expiry = time.After(time.Until(now.ExpiresAt))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-expiry:
		case <-changed:
		}
	}
}

func (a *Authenticator) notifyChanged() {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.changed)
	a.changed = make(chan struct{})
}
