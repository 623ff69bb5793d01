package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"landfall/internal/fault"
)

// stage is how far a connection got.
type stage int

const (
	stageAddress stage = iota
	stageTLS
	stageLogin
)

type stagedError struct {
	error
	stage stage
}

func (e stagedError) Unwrap() error { return e.error }

func stageOf(err error) stage {
	staged, _ := errors.AsType[stagedError](err)
	return staged.stage
}

func finalAt(at stage, hint, format string, args ...any) error {
	return stagedError{fault.WithHint(fault.Final(format, args...), "%s", hint), at}
}

// probeTimeout bounds the requests that explain a failure.
const probeTimeout = 2 * time.Second

// firstContact asks a bootstrap server for metadata, and explains a failure. A broker answers
// most mistakes by closing the connection, so the cause is found by trying what it does accept.
func (c *Cluster) firstContact(ctx context.Context, address string, request *kmsg.MetadataRequest) (*kmsg.MetadataResponse, error) {
	limit := 3 * c.links.dialTimeout / 2
	if c.links.login != nil {
		limit += tokenTimeout
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	response, err := ask[*kmsg.MetadataResponse](limited, c.links, address, request)
	if err == nil || ctx.Err() != nil {
		return response, err
	}
	if _, ok := errors.AsType[addressError](err); ok {
		return nil, fault.WithHint(fmt.Errorf("cannot reach broker %s: %w", address, errors.Unwrap(err)),
			"Check the address in brokers, and that Kafka is running and can be reached from this machine.")
	}
	if _, ok := errors.AsType[loginError](err); ok {
		return nil, stagedError{errors.Unwrap(err), stageLogin}
	}
	return nil, c.links.explain(ctx, address, err)
}

// explain finds out why a broker that takes connections did not answer, by greeting it
// with TLS and without.
func (d dialer) explain(ctx context.Context, address string, err error) error {
	other := d
	if other.tls = nil; d.tls == nil {
		other.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	// A port speaks TLS or does not, so the first clear answer ends both greetings.
	probing, stop := context.WithTimeout(ctx, probeTimeout)
	defer stop()
	greet := func(way dialer) ([]string, error) {
		offered, err := way.loginsOffered(probing, address)
		if err == nil || errors.Is(err, fault.ErrFinal) {
			stop()
		}
		return offered, err
	}
	var otherErr error
	var beside sync.WaitGroup
	beside.Go(func() { _, otherErr = greet(other) })
	offered, sameErr := greet(d)
	beside.Wait()

	switch {
	case sameErr == nil:
		return stagedError{d.explainLogin(address, offered, err), stageLogin}
	case errors.Is(err, fault.ErrFinal):
		return err
	case errors.Is(sameErr, fault.ErrFinal):
		return sameErr
	case d.tls != nil && otherErr == nil:
		return finalAt(stageTLS, "Leave tls out, or use the port of a TLS listener.", "broker %s does not speak TLS on this port", address)
	case d.tls == nil && (otherErr == nil || errors.Is(otherErr, fault.ErrFinal)):
		return finalAt(stageTLS, "Set tls: true, or tls.ca_file for a private certificate authority.", "broker %s requires TLS", address)
	case d.tls != nil && d.completesHandshake(ctx, address):
		return stagedError{fault.WithHint(fmt.Errorf("%w, after the TLS handshake", err), clientCertificateHint), stageTLS}
	}
	return fault.WithHint(fmt.Errorf("%s takes connections, but does not answer as a Kafka broker", address),
		"Check the port in brokers, and that the broker has finished starting.")
}

// loginsOffered asks for a mechanism that no broker has. Every listener answers
// that without credentials, and one that wants a login lists those it does have.
func (d dialer) loginsOffered(ctx context.Context, address string) ([]string, error) {
	d.login = nil
	l := newLinks(d)
	defer l.close()
	response, err := ask[*kmsg.SASLHandshakeResponse](ctx, l, address, &kmsg.SASLHandshakeRequest{Mechanism: "NONE"})
	if err != nil || response.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return nil, err
	}
	return response.SupportedMechanisms, nil
}

func (d dialer) completesHandshake(ctx context.Context, address string) bool {
	d.dialTimeout = probeTimeout
	conn, err := d.dial(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// explainLogin compares our login with those that the broker offers.
func (d dialer) explainLogin(address string, offered []string, err error) error {
	switch offer := fmt.Sprintf("The broker offers %q.", strings.Join(offered, ", ")); {
	case len(offered) == 0:
		return err
	case d.login == nil:
		return finalAt(stageLogin, "Set auth. "+offer, "broker %s requires a login", address)
	case !slices.Contains(offered, d.login.Name()):
		return finalAt(stageLogin, "Change auth.type. "+offer, "broker %s does not offer the login %s", address, d.login.Name())
	case errors.Is(err, fault.ErrFinal) || isTimeout(err):
		return err
	}
	// Some brokers hang up on wrong credentials instead of saying so.
	return finalAt(stageLogin, credentialsHint, "broker %s refused the %s login: %w", address, d.login.Name(), errors.Unwrap(err))
}

// classify marks the errors of connecting that no retry mends.
func (d dialer) classify(err error) error {
	if _, ok := errors.AsType[loginError](err); ok {
		return err
	}
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return finalAt(stageTLS, "Set tls.ca_file to the certificate of the authority that signed it, and use a host name that it lists.",
			"its TLS certificate is not accepted: %w", bad.Err)
	}
	// Go gives a TLS alert no type of its own.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && !strings.Contains(alert.Error(), "internal error") {
		return finalAt(stageTLS, clientCertificateHint, "it refused the TLS connection: %w", alert.Err)
	}
	switch {
	case d.login == nil:
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		reason := strings.TrimPrefix(err.Error(), kerr.SaslAuthenticationFailed.Error())
		if reason = strings.TrimPrefix(reason, ": "); reason == "" || d.secret != "" && strings.Contains(reason, d.secret) {
			reason = "authentication failed"
		}
		return finalAt(stageLogin, credentialsHint, "it refused the %s login: %q", d.login.Name(), reason)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return finalAt(stageLogin, "Set auth.type to one that it offers.", "it does not offer the login %s", d.login.Name())
	case errors.Is(err, kerr.IllegalSaslState):
		return finalAt(stageLogin, "Leave auth out, or use the port of a SASL listener.", "it takes no SASL login on this port")
	}
	return err
}

const (
	clientCertificateHint = "If it requires mutual TLS, set tls.cert_file and tls.key_file to a certificate that it trusts."
	credentialsHint       = "Check the credentials in auth, and that auth.type is the kind they were made for."
)
