package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/login"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const maxTokenBytes = 32 << 10

func (a *app) loginCommand() *cobra.Command {
	var fromStdin bool
	var issuerCAFile, clientSecretFile string
	command := &cobra.Command{
		Use:   "login URL",
		Short: "Sign in to a gateway, and make it the default",
		Long: "Sign in to a gateway, and make it the default.\n" +
			"With no token given, it signs in through a browser, if the gateway has an OpenID Connect issuer.",
		Example: "  sandwatch login https://sandwatch.example.com\n  sandwatch login https://sandwatch.example.com --token-stdin < token.txt",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return Usagef("give the gateway's URL, such as https://sandwatch.example.com")
			}
			a.gateway = args[0]
			if fromStdin {
				if a.token, err = a.readToken(command.Context()); err != nil {
					return err
				}
			}
			return a.login(command.Context(), issuerCAFile, clientSecretFile)
		},
	}
	a.credentialFlags(command)
	command.Flags().BoolVar(&fromStdin, "token-stdin", false, "read the token from stdin, which keeps it out of the shell's history")
	command.Flags().StringVar(&issuerCAFile, "issuer-ca-file", "", "a PEM `file` with the certificates to trust for the issuer")
	command.Flags().StringVar(&clientSecretFile, "client-secret-file", "", "a `file` with the client secret, for an issuer that demands one")
	return command
}

func (a *app) readToken(ctx context.Context) (string, error) {
	read := func() ([]byte, error) { return textfile.ReadAll(a.streams.In, maxTokenBytes) }
	if file, ok := a.streams.In.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		// An interrupt would otherwise leave the terminal with no echo.
		if state, err := term.GetState(int(file.Fd())); err == nil {
			defer func() { _ = term.Restore(int(file.Fd()), state) }()
		}
		_ = a.stderr.Print("Paste the token, and press Enter. It will not show.")
		read = func() ([]byte, error) { return term.ReadPassword(int(file.Fd())) }
	}
	text, err := interruptibly(ctx, read)
	if err != nil {
		return "", fmt.Errorf("cannot read a token from stdin: %w", err)
	}
	if strings.TrimSpace(string(text)) == "" {
		return "", errors.New("stdin holds no token")
	}
	return string(text), nil
}

func (a *app) login(ctx context.Context, issuerCAFile, clientSecretFile string) error {
	file, key := login.Locate(a.getenv), login.Key(a.gateway)
	saved, err := file.Read()
	if err != nil {
		return err
	}
	given, err := a.givenCredentials()
	if err != nil {
		return err
	}
	var token string
	if given != nil {
		if token, err = given(ctx); err != nil {
			return err
		}
	}
	caFile := cmp.Or(absolute(a.caFile), saved.Gateways[key].CAFile)
	fresh := login.Login{}
	gateway, err := a.dial(client.WithCAFile(caFile),
		client.WithTokenSource(func(context.Context) (string, error) { return fresh.Token, nil }))
	if err != nil {
		return err
	}
	methods, err := gateway.SignInMethods(ctx)
	if err != nil {
		return err
	}
	if methods.GetRequired() && !auth.IsSecureURL(a.gateway) {
		_ = a.stderr.Print("Warning: this gateway is not https, so the token crosses the network in the clear.")
	}
	switch {
	case !methods.GetRequired():
	case token != "":
		fresh.Token = token
	case methods.GetOidc().GetClientId() != "":
		if fresh, err = a.signInWithBrowser(ctx, methods.GetOidc(), issuerCAFile, clientSecretFile); err != nil {
			return err
		}
	case !methods.GetStaticTokens() && len(methods.GetServiceAccountAudiences()) > 0:
		return fmt.Errorf("this gateway has no browser sign-in; give a service account's token with --bearer-token-file, such as from `kubectl create token ACCOUNT --audience %s`", methods.GetServiceAccountAudiences()[0])
	default:
		return errors.New("this gateway has no browser sign-in; ask its operator for a token, and give it with --token-stdin")
	}
	caller, err := gateway.Caller(ctx)
	if refused, ok := errors.AsType[*connect.Error](err); ok && refused.Code() == connect.CodeUnauthenticated {
		return fmt.Errorf("nothing was saved, because the gateway refused the token: %s", refused.Message())
	}
	if err != nil {
		return err
	}
	fresh.CAFile = caFile
	if a.tokenFile != "" && methods.GetRequired() {
		// The file's token will be renewed.
		fresh.Token, fresh.TokenFile = "", absolute(a.tokenFile)
	}
	if err := file.Change(ctx, func(saved *login.Saved) error {
		saved.Default, saved.Gateways[key] = key, fresh
		return nil
	}); err != nil {
		return err
	}
	return a.stdout.Print(append(describeCaller(key, caller), "It is now the default gateway.")...)
}

func (a *app) signInWithBrowser(ctx context.Context, issuer *v1.OpenIDConnect, caFile, clientSecretFile string) (login.Login, error) {
	flow := login.DeviceFlow{Issuer: issuer, CAFile: absolute(caFile), Show: func(page, code string) {
		_ = a.stderr.Print(display.Clean("Open "+page), display.Clean("and confirm the code "+code+". Waiting…"))
	}}
	if clientSecretFile != "" {
		text, err := textfile.Read(clientSecretFile, maxTokenBytes)
		if err != nil {
			return login.Login{}, fmt.Errorf("cannot read the client secret: %w", err)
		}
		if flow.ClientSecret = strings.TrimSpace(string(text)); flow.ClientSecret == "" || strings.ContainsFunc(flow.ClientSecret, unicode.IsControl) {
			return login.Login{}, fmt.Errorf("%s must hold only the client secret, on one line", clientSecretFile)
		}
	}
	return flow.Run(ctx)
}

// absolute lets a saved path work from any directory.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}
