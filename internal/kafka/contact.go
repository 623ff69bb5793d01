package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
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

// explain finds out why a broker that takes connections did not answer. It sends no credentials.
func (d dialer) explain(ctx context.Context, address string, err error) error {
	same := d
	same.login = nil
	other := same
	if other.tls = nil; d.tls == nil {
		other.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	// A port speaks TLS or does not, so the first clear answer ends both probes.
	var sameErr, otherErr error
	var probes sync.WaitGroup
	probing, stop := context.WithTimeout(ctx, probeTimeout)
	defer stop()
	try := func(way dialer, err *error) {
		if _, *err = probe[*kmsg.ApiVersionsResponse](probing, way, address, versionsRequest()); *err == nil || errors.Is(*err, fault.ErrFinal) {
			stop()
		}
	}
	probes.Go(func() { try(same, &sameErr) })
	probes.Go(func() { try(other, &otherErr) })
	probes.Wait()

	final := func(at stage, problem, hint string) error {
		return stagedError{fault.WithHint(fault.Final("broker %s %s", address, problem), "%s", hint), at}
	}
	switch {
	case sameErr == nil:
		return stagedError{d.explainLogin(ctx, same, address, err), stageLogin}
	case errors.Is(err, fault.ErrFinal):
		return stagedError{err, stageTLS}
	case errors.Is(sameErr, fault.ErrFinal):
		return stagedError{sameErr, stageTLS}
	case d.tls != nil && otherErr == nil:
		return final(stageTLS, "does not speak TLS on this port", "Leave tls out, or use the port of a TLS listener.")
	case d.tls == nil && (otherErr == nil || errors.Is(otherErr, fault.ErrFinal)):
		return final(stageTLS, "requires TLS", "Set tls: true, or tls.ca_file for a private certificate authority.")
	case d.tls != nil && d.completesHandshake(ctx, address):
		return stagedError{fault.WithHint(fmt.Errorf("%w, after the TLS handshake", err), clientCertificateHint), stageTLS}
	}
	return fault.WithHint(fmt.Errorf("%s takes connections, but does not answer as a Kafka broker", address),
		"Check the port in brokers, and that the broker has finished starting.")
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
func (d dialer) explainLogin(ctx context.Context, anonymous dialer, address string, err error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	// A broker answers a mechanism that it lacks with those that it has.
	offer, probeErr := probe[*kmsg.SASLHandshakeResponse](ctx, anonymous, address, &kmsg.SASLHandshakeRequest{Mechanism: "NONE"})
	if probeErr != nil || offer.ErrorCode != kerr.UnsupportedSaslMechanism.Code {
		return err
	}
	offered := strings.Join(offer.SupportedMechanisms, ", ")
	switch {
	case d.login == nil:
		return fault.WithHint(fault.Final("broker %s requires a login", address), "Set auth. The broker offers %q.", offered)
	case !strings.Contains(offered, d.login.Name()):
		return fault.WithHint(fault.Final("broker %s does not offer the login %s", address, d.login.Name()), "Change auth.type. The broker offers %q.", offered)
	case errors.Is(err, fault.ErrFinal) || isTimeout(err):
		return err
	}
	// Some brokers hang up on wrong credentials instead of saying so.
	return fault.WithHint(fault.Final("broker %s refused the %s login: %w", address, d.login.Name(), errors.Unwrap(err)), credentialsHint)
}

func versionsRequest() *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "landfall", "1"
	return request
}

// probe sends one request on a connection of its own.
func probe[R kmsg.Response](ctx context.Context, d dialer, address string, request kmsg.Request) (R, error) {
	l := newLinks(d)
	defer l.close()
	return ask[R](ctx, l, address, request)
}

func (c *Cluster) lastAnswered() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered
}
