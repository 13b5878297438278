package auth

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/sandwatch/sandwatch/services/internal/service"
)

// issuer checks the tokens of the OpenID Connect issuer at which people sign in.
type issuer struct {
	OIDC
	keys *keyCache
}

func newIssuer(settings OIDC, logger *slog.Logger, onChange func()) (*issuer, error) {
	client, err := IssuerClient(settings.CAFile)
	if err != nil {
		return nil, fmt.Errorf("access.oidc.caFile: %w", err)
	}
	return &issuer{OIDC: settings, keys: &keyCache{
		fetch:    func(ctx context.Context) (*signingKeys, error) { return discoverKeys(ctx, client, settings.Issuer) },
		retryLog: service.RetryLogger{Logger: logger, Action: "get the issuer's keys"},
		onChange: onChange,
	}}, nil
}

// keysFor returns keys that verify the token. If the cached keys do not, they may have rotated, so it fetches once.
func (i *issuer) keysFor(ctx context.Context, token string) (*signingKeys, error) {
	if keys := i.keys.current.Load(); keys.signed(ctx, token) {
		return keys, nil
	}
	if i.keys.refresh(ctx) != nil {
		return nil, ErrIssuerUnreachable
	}
	if keys := i.keys.current.Load(); keys.signed(ctx, token) {
		return keys, nil
	}
	return nil, fmt.Errorf("the token is not signed with a current key of %s", i.Issuer)
}

// authenticate returns the token's identity, with the roles that the bindings give it.
func (i *issuer) authenticate(ctx context.Context, token string, bindings []Binding) (*Identity, error) {
	keys, err := i.keysFor(ctx, token)
	if err != nil {
		return nil, err
	}
	claims, expiry, err := keys.verify(ctx, token, i.Audience)
	if err != nil {
		return nil, err
	}
	if verified := claims.values("email_verified"); slices.Contains(verified, "false") || i.RequireEmailVerified && !slices.Contains(verified, "true") {
		// An unverified address may be someone else's.
		if i.SubjectClaim == emailClaim && claims[emailClaim] != nil {
			return nil, fmt.Errorf("the token has no verified %q claim to say whose it is: its email_verified is not true", emailClaim)
		}
		delete(claims, emailClaim)
	}
	subject := claims.values(i.SubjectClaim)
	if len(subject) != 1 || subject[0] == "" {
		return nil, fmt.Errorf("the token has no verified %q claim to say whose it is", i.SubjectClaim)
	}
	identity := &Identity{Subject: subject[0], Groups: claims.values(i.GroupsClaim), ExpiresAt: expiry}
	identity.GroupsOmitted = i.omitsGroups(claims) && slices.ContainsFunc(bindings, func(b Binding) bool { return b.Group != "" || b.reads(i.GroupsClaim) })
	grant(identity, claims, bindings)
	if identity.GroupsOmitted && !identity.Operator && len(identity.Workspaces) == 0 {
		return nil, fmt.Errorf("%q is in too many groups for the issuer to put them in the token (group overage), and has no role without them; %s", identity.Subject, GroupOverageFix)
	}
	return identity, nil
}

// GroupOverageFix says what to do about an identity with GroupsOmitted.
const GroupOverageFix = "have the issuer send only the groups that are assigned to this application, or ask an operator for a binding by subject or by app role"

// omitsGroups recognises Entra ID's group overage: past 200 groups, _claim_names points to its Graph API in their place.
func (i *issuer) omitsGroups(c claims) bool {
	elsewhere, _ := c["_claim_names"].(map[string]any)
	return c[i.GroupsClaim] == nil && (elsewhere[i.GroupsClaim] != nil || c["hasgroups"] == true)
}
