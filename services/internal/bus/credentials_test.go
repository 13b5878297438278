package bus_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
)

func saveSecret(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func startConfigured(t *testing.T, config string) (url string) {
	options, err := server.ProcessConfigFile(saveSecret(t, config))
	require.NoError(t, err)
	options.Host, options.Port, options.NoSigs = "127.0.0.1", -1, true
	started, err := server.NewServer(options)
	require.NoError(t, err)
	started.Start()
	t.Cleanup(started.Shutdown)
	require.True(t, started.ReadyForConnections(time.Minute))
	return started.ClientURL()
}

func connectWith(t *testing.T, url string, credentials bus.Credentials, more ...nats.Option) (*bus.Bus, error) {
	options, err := credentials.Options()
	if err != nil {
		return nil, err
	}
	connected, err := bus.Connect(bus.Config{URL: url, Options: append(options, more...)})
	if err == nil {
		t.Cleanup(connected.Close)
	}
	return connected, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEachKindOfCredentialConnects(t *testing.T) {
	cert, key := authtest.Certificate(t)
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	creds := must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
	for name, c := range map[string]struct {
		config      string
		credentials bus.Credentials
	}{
		"a password in a file from Windows": {`authorization {user: u, password: "p w"}`, bus.Credentials{User: "u", PasswordFile: saveSecret(t, "\ufeffp w\r\n")}},
		"a client certificate":              {fmt.Sprintf(`tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}`, cert, key), bus.Credentials{CAFile: cert, CertFile: cert, KeyFile: key}},
		"an nkey":                           {fmt.Sprintf(`authorization {users: [{nkey: %s}]}`, must(user.PublicKey())), bus.Credentials{CredsFile: saveSecret(t, string(must(user.Seed()))+"\n")}},
		"a creds file": {
			fmt.Sprintf("operator: %s\nresolver: MEMORY\nresolver_preload: {%s: %s}", must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
				must(account.PublicKey()), must(jwt.NewAccountClaims(must(account.PublicKey())).Encode(operator))),
			bus.Credentials{CredsFile: saveSecret(t, string(creds))},
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := startConfigured(t, c.config)
			_, err := connectWith(t, url, c.credentials)
			assert.NoError(t, err)
			_, err = connectWith(t, url, bus.Credentials{})
			assert.Regexp(t, "refused the credentials|--nats-ca", err)
		})
	}
}

func TestTheShippedPermissionsKeepEachServiceToItsPart(t *testing.T) {
	services := []string{"informer", "projector", "gateway", "provisioner", "notifier"}
	for _, service := range []string{"INFORMER", "PROJECTOR", "GATEWAY", "PROVISIONER", "NOTIFIER"} {
		t.Setenv("NATS_"+service+"_PASSWORD", "secret")
	}
	url := startConfigured(t, fmt.Sprintf("authorization {\n%s}", must(os.ReadFile("../../../deploy/nats/permissions.conf"))))
	// allowed asks the real server, which answers a violation before the ping that follows it.
	allowed := func(service string, act func(*nats.Conn) error) bool {
		conn := must(connectWith(t, url, bus.Credentials{User: service, Password: "secret"})).Conn
		require.NoError(t, errors.Join(act(conn), conn.Flush()))
		return !errors.Is(conn.LastError(), nats.ErrPermissionViolation)
	}
	whoMay := func(act func(*nats.Conn) error) (may []string) {
		for _, service := range services {
			if allowed(service, act) {
				may = append(may, service)
			}
		}
		return may
	}
	for subject, want := range map[string][]string{
		"sandwatch.facts.c.n.id":                       {"informer", "projector", "gateway", "provisioner"},
		"$KV.sandwatch-notices.rule.r.c.n.id":          {"projector", "notifier"},
		"sandwatch.heartbeat.c":                        {"informer"},
		"sandwatch.provisioners":                       {"gateway"},
		"$KV.sandwatch-1.sandbox.c.n.id":               {"projector"},
		"$KV.sandwatch-meta.generations":               {"projector"},
		"$JS.API.STREAM.DELETE.KV_sandwatch-1":         {"projector"},
		"$JS.API.STREAM.UPDATE.SANDWATCH":              {"projector"},
		"$JS.ACK.SANDWATCH.projector-1.1.1.1.1.0":      {"projector"},
		"$JS.API.STREAM.MSG.GET.SANDWATCH":             {"projector", "gateway", "provisioner", "notifier"},
		"$JS.API.CONSUMER.CREATE.SANDWATCH.name":       {"projector", "gateway"},
		"$JS.API.CONSUMER.DELETE.SANDWATCH.name":       {"projector", "gateway", "notifier"},
		"$JS.API.CONSUMER.MSG.NEXT.SANDWATCH.name":     {"projector", "gateway"},
		"$JS.API.STREAM.PURGE.SANDWATCH":               nil,
		"$JS.API.STREAM.DELETE.SANDWATCH":              nil,
		"$JS.API.STREAM.MSG.DELETE.SANDWATCH":          nil,
		"_INBOX_gateway.a-reply-that-nobody-asked-for": nil,
	} {
		assert.Equal(t, want, whoMay(func(conn *nats.Conn) error { return conn.Publish(subject, nil) }), "publish %s", subject)
	}
	for subject, want := range map[string][]string{
		"_INBOX_gateway.>": {"gateway"}, "_INBOX_projector.>": {"projector"}, "sandwatch.provisioners": {"provisioner"}, "sandwatch.facts.>": nil, ">": nil,
	} {
		assert.Equal(t, want, whoMay(func(conn *nats.Conn) error {
			_, err := conn.SubscribeSync(subject)
			return err
		}), "subscribe to %s", subject)
	}
}
