package s3

import (
	"context"
	"encoding/base64"
	"hash/crc32"
	"io"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"landfall/internal/store"
	"landfall/internal/store/cloud"
)

// bucket is a [cloud.Bucket].
type bucket struct {
	client      *s3.Client
	credentials *aws.CredentialsCache
	name        *string
	region      atomic.Pointer[string]
	fixedRegion bool
	encryption  types.ServerSideEncryption
	kmsKey      *string
}

func (b *bucket) inRegion(o *s3.Options) { o.Region = *b.region.Load() }

func version(etag *string) store.Version {
	return store.Version(strings.Trim(cloud.Value(etag), `"`))
}

func (b *bucket) Read(ctx context.Context, key string, span cloud.Span) (io.ReadCloser, store.Version, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &key, Range: cloud.Optional(span.Range())}, b.inRegion)
	if err != nil {
		return nil, "", err
	}
	return out.Body, version(out.ETag), nil
}

func (b *bucket) Stat(ctx context.Context, key string) (store.Info, error) {
	out, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &key}, b.inRegion)
	if err != nil {
		return store.Info{}, err
	}
	return store.Info{Size: cloud.Value(out.ContentLength), Modified: cloud.Value(out.LastModified)}, nil
}

func (b *bucket) List(ctx context.Context, q cloud.Query) (page cloud.Page, _ error) {
	in := &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &q.Prefix, StartAfter: cloud.Optional(q.After), ContinuationToken: cloud.Optional(q.Token)}
	if q.Shallow {
		in.Delimiter = new("/")
	}
	out, err := b.client.ListObjectsV2(ctx, in, b.inRegion)
	if err != nil {
		return page, err
	}
	for _, o := range out.Contents {
		page.Objects = append(page.Objects, store.Info{Name: cloud.Value(o.Key), Size: cloud.Value(o.Size), Modified: cloud.Value(o.LastModified)})
	}
	page.Next = cloud.Value(out.NextContinuationToken)
	return page, nil
}

func checksum(body *io.SectionReader) (*string, error) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(body, 0, body.Size()))
	return new(base64.StdEncoding.EncodeToString(sum.Sum(nil))), err
}

func (b *bucket) Write(ctx context.Context, key string, body *io.SectionReader, old *store.Version) (_ store.Version, err error) {
	in := &s3.PutObjectInput{Bucket: b.name, Key: &key, Body: body, ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey}
	if in.ChecksumCRC32, err = checksum(body); err != nil {
		return "", err
	}
	if old != nil && *old == "" {
		in.IfNoneMatch = new("*")
	} else if old != nil {
		in.IfMatch = new(`"` + string(*old) + `"`)
	}
	out, err := b.client.PutObject(ctx, in, b.inRegion)
	if err != nil {
		return "", err
	}
	return version(out.ETag), nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key}, b.inRegion)
	return err
}

// Copy goes by way of an upload of one part, whose last step takes a condition in more
// stores than a plain copy does.
func (b *bucket) Copy(ctx context.Context, from, to string, replace bool) error {
	u, err := b.begin(ctx, to, 1, "")
	if err != nil {
		return err
	}
	defer cloud.Tidy(ctx, u.Clear)
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(*b.name + "/" + from))
	out, err := b.client.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
		Bucket: b.name, Key: &to, UploadId: u.id, PartNumber: new(int32(1)), CopySource: &source}, b.inRegion)
	if err != nil {
		return err
	}
	u.parts[0] = types.CompletedPart{PartNumber: new(int32(1)), ETag: cloud.Value(out.CopyPartResult).ETag}
	if !replace {
		u.ifNoneMatch = new("*")
	}
	return u.Finish(ctx)
}

type upload struct {
	*bucket
	key, id, ifNoneMatch *string
	parts                []types.CompletedPart
	finished             bool
}

func (b *bucket) Begin(ctx context.Context, key string, parts int) (cloud.Upload, error) {
	return b.begin(ctx, key, parts, types.ChecksumAlgorithmCrc32)
}

func (b *bucket) begin(ctx context.Context, key string, parts int, sums types.ChecksumAlgorithm) (*upload, error) {
	out, err := b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: b.name, Key: &key, ChecksumAlgorithm: sums, ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey}, b.inRegion)
	if err != nil {
		return nil, err
	}
	return &upload{bucket: b, key: &key, id: out.UploadId, parts: make([]types.CompletedPart, parts)}, nil
}

func (u *upload) Part(ctx context.Context, index int, body *io.SectionReader) (err error) {
	in := &s3.UploadPartInput{Bucket: u.name, Key: u.key, UploadId: u.id, PartNumber: new(int32(index + 1)), Body: body}
	if in.ChecksumCRC32, err = checksum(body); err != nil {
		return err
	}
	out, err := u.client.UploadPart(ctx, in, u.inRegion)
	if err == nil {
		u.parts[index] = types.CompletedPart{PartNumber: in.PartNumber, ETag: out.ETag, ChecksumCRC32: in.ChecksumCRC32}
	}
	return err
}

func (u *upload) Finish(ctx context.Context) error {
	_, err := u.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: u.name, Key: u.key, UploadId: u.id,
		IfNoneMatch: u.ifNoneMatch, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts}}, u.inRegion)
	u.finished = err == nil
	return err
}

func (u *upload) Clear(ctx context.Context) {
	if !u.finished {
		_, _ = u.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.name, Key: u.key, UploadId: u.id}, u.inRegion)
	}
}
