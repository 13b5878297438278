package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// algorithms are the signatures that a token may have. None uses a shared secret.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// UnverifiedClaims decodes a JWT's payload into a struct or a map. Anyone could have written it.
func UnverifiedClaims(token string, into any) error {
	allowed := make([]jose.SignatureAlgorithm, len(algorithms))
	for i, name := range algorithms {
		allowed[i] = jose.SignatureAlgorithm(name)
	}
	parsed, err := jwt.ParseSigned(token, allowed)
	if err != nil {
		return err
	}
	return parsed.UnsafeClaimsWithoutVerification(into)
}

// verify checks a token's signature, issuer, audience and times, and returns its claims and its expiry.
func (k *signingKeys) verify(ctx context.Context, raw, audience string) (claims, time.Time, error) {
	token, err := oidc.NewVerifier(k.issuer, &k.set, &oidc.Config{ClientID: audience, SupportedSigningAlgs: algorithms}).Verify(ctx, raw)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, time.Time{}, ErrExpired
	}
	var claims claims
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("the token is not for this gateway (%s)", strings.TrimPrefix(err.Error(), "oidc: "))
	}
	return claims, token.Expiry, nil
}
