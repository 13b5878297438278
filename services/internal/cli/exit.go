package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"connectrpc.com/connect"

	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/cli/login"
)

type codedError struct {
	code int
	error
}

func (e codedError) Unwrap() error { return e.error }

func exitf(code int, format string, args ...any) error {
	return codedError{code, fmt.Errorf(format, args...)}
}

// Usagef returns an error that says the command line is wrong. It exits with 2.
func Usagef(format string, args ...any) error { return exitf(exitcode.Usage, format, args...) }

// asUsage makes a gateway's refusal of a flag's value exit as wrong usage.
func asUsage(err error) error {
	if connect.IsWireError(err) && connect.CodeOf(err) == connect.CodeInvalidArgument {
		return codedError{exitcode.Usage, err}
	}
	return err
}

// report writes err as one line and returns the exit code.
func (a *app) report(ctx context.Context, err error) int {
	if err == nil {
		return exitcode.OK
	}
	code := exitcode.Error
	if coded, ok := errors.AsType[codedError](err); ok {
		code = coded.code
	} else if ctx.Err() != nil {
		return exitcode.Interrupted
	}
	_ = a.stderr.Print(a.stderr.Paint(display.Red, "sandwatch:") + " " + display.Clean(a.describe(err)))
	return code
}

// goOnPast returns a function that takes a failure without ending the command.
// The last is kept as the command's own error, and each earlier one gets a line of its own.
func (a *app) goOnPast(ctx context.Context, last *error) func(error) {
	return func(err error) {
		a.report(ctx, *last)
		*last = err
	}
}

// describe words an error for a person: a failed call names its cause and the fix, not its status code.
func (a *app) describe(err error) string {
	call, ok := errors.AsType[*connect.Error](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), call.Error(), a.describeCallError(call), 1)
}

func (a *app) describeCallError(call *connect.Error) string {
	gateway, message := a.gateway, call.Message()
	if parsed, err := url.Parse(gateway); err == nil {
		gateway = parsed.Redacted()
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](call); ok {
		return fmt.Sprintf("cannot trust the gateway at %s: %v; give its certificate authority with --ca-file", gateway, untrusted.Err)
	}
	if network, ok := errors.AsType[*net.OpError](call); ok {
		return fmt.Sprintf("cannot reach the gateway at %s: %v; start one with `sandwatch up`, or name another with --gateway", gateway, network.Err)
	}
	switch code := call.Code(); {
	case code == connect.CodeUnauthenticated && a.tokenFile != "":
		return message + "; check --bearer-token-file"
	case code == connect.CodeUnauthenticated && !strings.Contains(message, "sandwatch login"):
		return fmt.Sprintf("%s; sign in with `sandwatch login %s`, or give --token", message, gateway)
	case connect.IsWireError(call) || code == connect.CodeUnauthenticated || errors.Is(call, login.ErrIssuerUnreachable):
		return message
	case code == connect.CodeDeadlineExceeded:
		return fmt.Sprintf("the gateway at %s did not answer in time; try again, or check --gateway", gateway)
	case code == connect.CodeUnavailable:
		return fmt.Sprintf("cannot reach the gateway at %s: %s; check --gateway", gateway, message)
	default:
		return fmt.Sprintf("%s does not answer like a Sandwatch gateway (%s); check --gateway", gateway, message)
	}
}
