package receiver

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/protobuf/encoding/protojson"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
)

const (
	typeBlocked = "dev.sandwatch.v1.notice.blocked"
	typeCleared = "dev.sandwatch.v1.notice.cleared"

	webhookConcurrency = 64
)

// Webhook sends CloudEvents in binary mode, signed as Standard Webhooks specifies.
type Webhook struct {
	endpoint *endpoint
	// signers is nil if the rule names no secret.
	signers *secretFile[[]*standardwebhooks.Webhook]
}

// NewWebhook reads the files that the rule names.
func NewWebhook(rule config.NotifyRule) (w *Webhook, err error) {
	w = &Webhook{}
	if w.endpoint, err = newEndpoint(rule, rule.Webhook, webhookConcurrency); err == nil && rule.SecretFile != "" {
		w.signers, err = openSecretFile("secretFile", rule.SecretFile, parseSecrets)
	}
	return w, err
}

// parseSecrets takes several, so that a receiver can change from one to the next.
func parseSecrets(text string) (signers []*standardwebhooks.Webhook, err error) {
	const form = "a secret is whsec_ and then base64, as from: echo whsec_$(openssl rand -base64 32)"
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		signer, err := standardwebhooks.NewWebhook(line)
		if err != nil {
			return nil, errors.New("it has a line that is not a secret; " + form)
		}
		signers = append(signers, signer)
	}
	if len(signers) == 0 {
		return nil, errors.New("it is empty; " + form)
	}
	return signers, nil
}

func (*Webhook) Traits() Traits {
	return Traits{Kind: "webhook", Concurrency: webhookConcurrency, NeedsStatus: true}
}

func (*Webhook) Render(sandbox *v1.Sandbox) ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(sandbox)
}

func (w *Webhook) Send(ctx context.Context, notice Notice) (err error) {
	body := notice.Body
	if body == nil {
		if body, err = w.Render(notice.Sandbox); err != nil {
			return err
		}
	}
	envelope := event.New()
	envelope.SetID(notice.ID)
	envelope.SetSource("/clusters/" + url.PathEscape(notice.Sandbox.GetCluster()))
	envelope.SetSubject(url.PathEscape(notice.Sandbox.GetNamespace()) + "/" + url.PathEscape(notice.Sandbox.GetId()))
	envelope.SetTime(notice.At)
	if envelope.SetType(typeBlocked); notice.Cleared {
		envelope.SetType(typeCleared)
	}
	if err := envelope.SetData(event.ApplicationJSON, body); err != nil {
		return err
	}
	return w.endpoint.post(ctx, func(request *http.Request) error {
		if err := cehttp.WriteRequest(binding.WithForceBinary(ctx), binding.ToMessage(&envelope), request); err != nil {
			return err
		}
		return w.sign(request.Header, notice.ID, body)
	})
}

// sign uses the time of this attempt, since receivers refuse a signature that is minutes old.
func (w *Webhook) sign(header http.Header, id string, body []byte) error {
	now := time.Now()
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if w.signers == nil {
		return nil
	}
	signers, err := w.signers.current()
	if err != nil {
		return err
	}
	signatures := make([]string, len(signers))
	for i, signer := range signers {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return err
		}
	}
	header.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}
