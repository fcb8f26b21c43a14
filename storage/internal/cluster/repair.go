package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	lru "github.com/hashicorp/golang-lru/v2"
)

// A repairer stands between Tessera and the store, and repairs three faults of its driver.
//
//   - Given a prefix, it compares a tile that is there already with an object under twice the prefix.
//     One interrupted integration would stop the log for good. So it gets none, and this adds it.
//   - It starts an integration afresh after ten seconds, so on a slow store a large one would never
//     end. This remembers the tiles that are done.
//   - It asks to delete empty lists of objects, which S3's schema forbids.
type repairer struct {
	bucket  *bucket
	written *lru.Cache[string, [sha256.Size]byte]
	// writing lets some tiles be finished, where thousands would all be begun.
	writing chan struct{}
}

func repairTessera(b *bucket) func(*middleware.Stack) error {
	written, _ := lru.New[string, [sha256.Size]byte](8192) // Fails only for a size below 1.
	m := &repairer{b, written, make(chan struct{}, objectConnections)}
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(m, middleware.Before) }
}

func (*repairer) ID() string { return "rlog" }

func (m *repairer) HandleInitialize(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (out middleware.InitializeOutput, meta middleware.Metadata, err error) {
	switch call := in.Parameters.(type) {
	case *s3.GetObjectInput:
		call.Key = m.bucket.key(*call.Key)
	case *s3.ListObjectsV2Input:
		call.Prefix = aws.String(*m.bucket.key(strings.TrimSuffix(*call.Prefix, "/")) + "/")
	case *s3.DeleteObjectsInput: // Its keys come from a listing.
		if len(call.Delete.Objects) == 0 {
			return middleware.InitializeOutput{Result: &s3.DeleteObjectsOutput{}}, meta, nil
		}
	case *s3.PutObjectInput:
		name := *call.Key
		call.Key = m.bucket.key(name)
		content, err := io.ReadAll(call.Body)
		call.Body = bytes.NewReader(content)
		if err == nil {
			err = m.writeOnce(ctx, name, content, func() (err error) {
				_, meta, err = next.HandleInitialize(ctx, in)
				return err
			})
		}
		return middleware.InitializeOutput{Result: &s3.PutObjectOutput{}}, meta, err
	}
	return next.HandleInitialize(ctx, in)
}

// writeOnce runs write, unless the object is known to have that content.
func (m *repairer) writeOnce(ctx context.Context, name string, content []byte, write func() error) error {
	digest := sha256.Sum256(content)
	if known, _ := m.written.Get(name); known == digest {
		return nil
	}
	select {
	case m.writing <- struct{}{}:
		defer func() { <-m.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := write()
	if errors.Is(fromS3(err), errConditionFailed) {
		if stored, unread := m.bucket.get(ctx, name); unread == nil && bytes.Equal(stored.content, content) {
			err = nil
		} else if unread == nil {
			m.bucket.disagreement.Store(new(fmt.Errorf(
				"the bucket's %s holds other entries than the database has there: %s", name, olderDatabase)))
		}
	}
	if err == nil {
		m.written.Add(name, digest)
	}
	return err
}
