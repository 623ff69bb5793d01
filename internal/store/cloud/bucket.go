// Package cloud meets the store contract once, over a small interface to a vendor's SDK.
//
// It does all the retrying, so the SDKs must do none: only then is it known whether an
// earlier try may have taken effect. No error of an SDK leaves this package as it came,
// since it may quote a signed URL.
package cloud

import (
	"context"
	"io"

	"landfall/internal/store"
)

// Bucket is one vendor's bucket. Its methods try once, may run at once, and return the
// SDK's own errors.
type Bucket interface {
	// Read returns the bytes of a span, or with the zero span the whole object.
	Read(ctx context.Context, key string, span Span) (io.ReadCloser, store.Version, error)
	// Stat leaves the name empty.
	Stat(ctx context.Context, key string) (store.Info, error)
	List(ctx context.Context, q Query) (Page, error)
	// Write needs the object to have the old version, if one is given. The empty
	// version stands for no object.
	Write(ctx context.Context, key string, body *io.SectionReader, old *store.Version) (store.Version, error)
	// Begin starts to write an object in so many parts.
	Begin(ctx context.Context, key string, parts int) (Upload, error)
	Copy(ctx context.Context, from, to string, replace bool) error
	Delete(ctx context.Context, key string) error
	// Refusal returns the server's answer in err, or nil if there was none.
	Refusal(err error) *Refusal
}

// Upload is an object that is written in parts, and appears when it is finished.
type Upload interface {
	// Part sends the part of the given index. It may be repeated.
	Part(ctx context.Context, index int, body *io.SectionReader) error
	Finish(ctx context.Context) error
	// Clear removes, as far as it can, what the upload leaves besides the object.
	Clear(ctx context.Context)
}

// Span is a range of bytes.
type Span struct{ Offset, Length int64 }

// Query asks for one page of the keys under a prefix.
type Query struct {
	Prefix string
	// After and Shallow only save work: the page may hold earlier and deeper keys.
	After   string
	Shallow bool
	Token   string
}

// Page holds objects under their keys, and no folders.
type Page struct {
	Objects []store.Info
	Next    string // the token of the next page, if there is one
}

// Vendor is what there is to know about a bucket, besides its methods.
type Vendor struct {
	// Hints for a refused request, a missing bucket and a failed login.
	DeniedHint, BucketHint, LoginHint string
	// Secrets are cut from every message.
	Secrets []string
	// MatchesMissing is set if a missing object may pass for any version, as in MinIO.
	MatchesMissing bool
}

// Value returns what an SDK's optional field points to, or the zero value.
func Value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// Optional returns nil for the empty text, and else a pointer to it.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
