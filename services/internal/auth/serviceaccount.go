package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/errgroup"
)

const (
	serviceAccountPrefix = "system:serviceaccount:"
	// secretTokenIssuer is the iss of the tokens in Secrets of type kubernetes.io/service-account-token.
	secretTokenIssuer = "kubernetes/serviceaccount"
)

// serviceAccount is a Kubernetes service account. issuer is the name of a ServiceAccountIssuer.
type serviceAccount struct{ issuer, namespace, name string }

// subject tells two clusters' accounts apart, for quotas and for the record of who created a sandbox.
func (s serviceAccount) subject() string {
	return serviceAccountPrefix + s.namespace + ":" + s.name + "@" + s.issuer
}

// tokenOrigin is what a token says of itself. It only chooses the keys to check it with.
type tokenOrigin struct {
	Issuer     string       `json:"iss"`
	Audience   jwt.Audience `json:"aud"`
	Kubernetes any          `json:"kubernetes.io"`
}

func (o tokenOrigin) isServiceAccount() bool {
	return o.Kubernetes != nil || o.Issuer == secretTokenIssuer
}

// clusters checks service-account tokens. Their iss may be the same in every cluster, so the key says which one a token is from.
type clusters []*cluster

func (cs clusters) audiences() []string {
	var audiences []string
	for _, c := range cs {
		audiences = append(audiences, c.Audience)
	}
	slices.Sort(audiences)
	return slices.Compact(audiences)
}

// ownSubject reports whether a subject is one that only a service account may have.
func (cs clusters) ownSubject(subject string) bool {
	return strings.HasPrefix(subject, serviceAccountPrefix) && slices.ContainsFunc(cs, func(c *cluster) bool { return strings.HasSuffix(subject, "@"+c.Name) })
}

// authenticate returns the token's identity, with the roles that the bindings give it.
func (cs clusters) authenticate(ctx context.Context, token string, origin tokenOrigin, bindings []Binding) (*Identity, error) {
	addressed := slices.DeleteFunc(slices.Clone(cs), func(c *cluster) bool { return !origin.Audience.Contains(c.Audience) })
	switch {
	case len(cs) == 0:
		return nil, errors.New("this gateway takes no service-account tokens; its operator can allow them with access.serviceAccountIssuers")
	case len(addressed) == 0:
		return nil, fmt.Errorf(`the service account's token is not for this gateway: it must be a projected token with the audience "%s"`, strings.Join(cs.audiences(), `" or "`))
	}
	signer, keys, err := addressed.findSigner(ctx, token, origin.Issuer)
	if err != nil {
		return nil, err
	}
	claims, expiry, err := keys.verify(ctx, token, signer.Audience)
	if err != nil {
		return nil, err
	}
	subject, _ := claims["sub"].(string)
	qualified, isAccount := strings.CutPrefix(subject, serviceAccountPrefix)
	namespace, name, _ := strings.Cut(qualified, ":")
	if !isAccount || namespace == "" || name == "" {
		return nil, fmt.Errorf("the token's subject %.100q is not a service account", subject)
	}
	account := serviceAccount{signer.Name, namespace, name}
	identity := &Identity{Subject: account.subject(), ExpiresAt: expiry, account: account}
	grant(identity, nil, bindings)
	return identity, nil
}

// findSigner returns the cluster that signed a token. If the cached keys show none, they may have rotated, so it fetches them once.
func (cs clusters) findSigner(ctx context.Context, token, issuer string) (*cluster, *signingKeys, error) {
	if signer, keys, err := cs.cachedSigner(ctx, token, issuer); signer != nil || err != nil {
		return signer, keys, err
	}
	var fetches errgroup.Group
	for _, c := range cs {
		// A cluster with another iss may be slow or down, which must not hold up this token.
		if c.mayIssueAs(issuer) {
			fetches.Go(func() error { return c.keys.refresh(ctx) })
		}
	}
	unreachable := fetches.Wait() != nil
	switch signer, keys, err := cs.cachedSigner(ctx, token, issuer); {
	case signer != nil || err != nil:
		return signer, keys, err
	case unreachable:
		return nil, nil, ErrIssuerUnreachable
	}
	return nil, nil, fmt.Errorf("the service account's token, from %.200q, is not signed with a current key of a cluster that this gateway trusts", issuer)
}

func (cs clusters) cachedSigner(ctx context.Context, token, issuer string) (signer *cluster, signerKeys *signingKeys, err error) {
	for _, c := range cs {
		keys := c.keys.current.Load()
		if keys == nil || keys.issuer != issuer || !keys.signed(ctx, token) {
			continue
		}
		if signer != nil {
			return nil, nil, fmt.Errorf("the issuers %q and %q sign with one key, so the gateway cannot tell whose token this is; ask its operator to remove one", signer.Name, c.Name)
		}
		signer, signerKeys = c, keys
	}
	return signer, signerKeys, nil
}
