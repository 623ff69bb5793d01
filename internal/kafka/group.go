package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"landfall/internal/record"
	"landfall/internal/source"
)

// groupClient returns a client that finds a group's coordinator by itself, and gives up soon.
func (c *Cluster) groupClient() (*kgo.Client, error) {
	// Later versions of these two requests take topic ids in place of names.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	c.mu.Lock()
	seeds := append([]string{c.answered}, c.known...)
	c.mu.Unlock()
	return c.links.client(seeds[0], kgo.SeedBrokers(seeds...), kgo.MaxVersions(versions), kgo.RetryTimeout(patience),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return min(time.Duration(tries)*2*firstPause, time.Second) }))
}

// groupError returns the error of a request about a group, or else of the code in its response.
func (c *Cluster) groupError(group string, err error, code func() int16) error {
	if refused, ok := errors.AsType[*kerr.Error](err); ok && refused.Code == kerr.GroupAuthorizationFailed.Code {
		err = refusal(refused.Code)
	} else if err != nil {
		err = c.links.classify(err)
	} else if err = refusal(code()); err == nil {
		return nil
	}
	return fmt.Errorf("group %q: %w", group, err)
}

// committed returns the offsets that group has committed for partitions.
func (c *Cluster) committed(ctx context.Context, group string, partitions []record.Partition) (source.Offsets, error) {
	client, err := c.groupClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable, request.Topics = group, true, []kmsg.OffsetFetchRequestTopic{}
	for name, indexes := range byTopic(partitions) {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: name, Partitions: indexes})
	}
	return patiently(ctx, func() (source.Offsets, error) {
		response, err := request.RequestWith(ctx, client)
		if err := c.groupError(group, err, func() int16 { return response.ErrorCode }); errors.Is(err, kerr.GroupIDNotFound) {
			return source.Offsets{}, nil
		} else if err != nil {
			return nil, err
		}
		offsets := source.Offsets{}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				if err := refusal(p.ErrorCode); err != nil {
					return nil, fmt.Errorf("group %q, topic %s: %w", group, t.Topic, err)
				}
				if p.Offset >= 0 {
					offsets[record.Partition{Topic: t.Topic, Index: p.Partition}] = p.Offset
				}
			}
		}
		return offsets, nil
	})
}

// checkAccess finds out whether we may read a group's offsets and, for our own, join it.
func (c *Cluster) checkAccess(ctx context.Context, group string) error {
	if _, err := c.committed(ctx, group, nil); err != nil || group != c.selection.Group {
		return err
	}
	return c.CheckJoin(ctx, group)
}

// CheckJoin finds out whether we may join a group, without joining it.
func (c *Cluster) CheckJoin(ctx context.Context, group string) error {
	client, err := c.groupClient()
	if err != nil {
		return err
	}
	defer client.Close()
	// A heartbeat takes the permission that joining does. From a stranger it changes nothing.
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID = group, "landfall-check"
	response, err := request.RequestWith(ctx, client)
	if err = c.groupError(group, err, func() int16 { return response.ErrorCode }); isExpelled(err) {
		return nil
	}
	return err
}

// isExpelled reports whether the coordinator no longer counts the sender as a member.
func isExpelled(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.GroupIDNotFound)
}
