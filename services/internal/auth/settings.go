package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
)

const emailClaim = "email"

// Settings is the config file's `access` section. With neither a token file nor an issuer, nobody signs in.
type Settings struct {
	TokenFile             string                 `json:"tokenFile"`
	OIDC                  OIDC                   `json:"oidc"`
	ServiceAccountIssuers []ServiceAccountIssuer `json:"serviceAccountIssuers"`
	Bindings              []Binding              `json:"bindings"`
}

// OIDC names an OpenID Connect issuer whose tokens are accepted.
type OIDC struct {
	Issuer string `json:"issuer"`
	// ClientID is the public client as which `sandwatch login` signs in.
	ClientID string `json:"clientID"`
	// PublicClientSecret is for an issuer that demands a secret even of a public client, as Google does. Anyone may ask the gateway for it.
	PublicClientSecret string `json:"publicClientSecret"`
	// Audience must be in a token's `aud`. It is ClientID when empty.
	Audience string   `json:"audience"`
	Scopes   []string `json:"scopes"`
	// SubjectClaim is "sub" when empty, and GroupsClaim "groups".
	SubjectClaim string `json:"subjectClaim"`
	GroupsClaim  string `json:"groupsClaim"`
	CAFile       string `json:"caFile"`
	// RequireEmailVerified ignores an email claim unless email_verified is true. Otherwise only false does that.
	RequireEmailVerified bool `json:"requireEmailVerified"`
}

// Enabled reports whether callers must sign in.
func (s Settings) Enabled() bool {
	return s.TokenFile != "" || s.OIDC.Issuer != "" || len(s.ServiceAccountIssuers) > 0
}

// CheckBindings checks only the bindings and the issuers that they name, since flags may still supply the other settings.
func (s Settings) CheckBindings() error {
	names := map[string]bool{}
	for i, issuer := range s.ServiceAccountIssuers {
		if err := issuer.check(); err != nil {
			return fmt.Errorf("access.serviceAccountIssuers[%d]: %w", i, err)
		}
		for _, earlier := range s.ServiceAccountIssuers[:i] {
			if earlier.Name == issuer.Name || earlier.URL == issuer.URL && earlier.APIServer == issuer.APIServer && earlier.Audience == issuer.Audience {
				return fmt.Errorf("access.serviceAccountIssuers[%d] repeats %q; give each cluster its own name, and its own url or apiServer", i, earlier.Name)
			}
		}
		names[issuer.Name] = true
	}
	for i, binding := range s.Bindings {
		if err := binding.check(); err != nil {
			return fmt.Errorf("access.bindings[%d]: %w", i, err)
		}
		if binding.Issuer != "" && !names[binding.Issuer] {
			return fmt.Errorf("access.bindings[%d]: issuer is %q, and must be the name of one of access.serviceAccountIssuers", i, binding.Issuer)
		}
	}
	return nil
}

// warnings are about settings that work, but probably not as they were meant to.
func (s Settings) warnings() []string {
	var warnings []string
	trustsEmail := s.OIDC.SubjectClaim == emailClaim || slices.ContainsFunc(s.Bindings, func(b Binding) bool { return b.reads(emailClaim) })
	if s.OIDC.Issuer != "" && trustsEmail && !s.OIDC.RequireEmailVerified {
		warnings = append(warnings, "roles follow the email claim even if the issuer does not say that it has verified the address; set access.oidc.requireEmailVerified")
	}
	for i, b := range s.Bindings {
		if len(s.ServiceAccountIssuers) > 0 && strings.HasPrefix(cmp.Or(b.Subject, b.Group), "system:serviceaccount") {
			warnings = append(warnings, fmt.Sprintf("access.bindings[%d] matches no service account; name those with issuer and serviceAccounts", i))
		}
	}
	return warnings
}

// check refuses an incomplete configuration, which would leave the gateway open to all, or to nobody.
func (s Settings) check() error {
	o := s.OIDC
	switch {
	case o.Issuer == "" && (cmp.Or(o.ClientID, o.PublicClientSecret, o.Audience, o.SubjectClaim, o.GroupsClaim, o.CAFile) != "" || len(o.Scopes) > 0 || o.RequireEmailVerified):
		return errors.New("access.oidc has no issuer; give its URL there or with --oidc-issuer")
	case o.Issuer != "" && o.ClientID == "" && o.Audience == "":
		return errors.New("access.oidc needs clientID (or --oidc-client-id), or else a token for any application would do")
	case o.PublicClientSecret != "" && o.ClientID == "":
		return errors.New("access.oidc.publicClientSecret needs the clientID that it belongs to")
	case o.Issuer != "" && !IsSecureURL(o.Issuer):
		return fmt.Errorf("access.oidc.issuer is %q, and must be an https URL", o.Issuer)
	case !s.Enabled() && len(s.Bindings) > 0:
		return errors.New("access.bindings are set, but nobody can sign in; set access.tokenFile, access.oidc.issuer or access.serviceAccountIssuers")
	case s.Enabled() && len(s.Bindings) == 0:
		return errors.New("callers can sign in, but none has a role; add access.bindings to the config file, such as [{group: admins, role: operator}]")
	}
	return s.CheckBindings()
}

func (o OIDC) withDefaults() OIDC {
	o.Audience = cmp.Or(o.Audience, o.ClientID)
	o.SubjectClaim, o.GroupsClaim = cmp.Or(o.SubjectClaim, "sub"), cmp.Or(o.GroupsClaim, "groups")
	o.PublicClientSecret = strings.TrimSpace(o.PublicClientSecret)
	return o
}

// LoginScopes returns what `sandwatch login` asks for, and whether that is only the default, which it may fit to the issuer.
func (o OIDC) LoginScopes() (scopes []string, isDefault bool) {
	if len(o.Scopes) > 0 {
		return o.Scopes, false
	}
	return []string{"openid", "profile", "email", "offline_access"}, true
}

// IsSecureURL reports whether what is sent to a URL is hidden from the network: it is https, or on this machine.
func IsSecureURL(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}
	host := parsed.Hostname()
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}
