package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/storage"
)

const (
	objectTimeout = 10 * time.Second
	// objectConnections bounds those that write tiles, and half of all.
	objectConnections = 32
	maxObjectBytes    = 16 << 20
)

func awsConfig(ctx context.Context, s *storage.Settings) (aws.Config, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxConnsPerHost = 2 * objectConnections
	transport.MaxIdleConnsPerHost = 2 * objectConnections
	c := aws.Config{
		Region: cmp.Or(s.S3.Region, "us-east-1"),
		HTTPClient: &http.Client{
			Transport: transport, Timeout: objectTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		// Many compatible stores refuse the SDK's added checksums, and tiles are checked against a root anyway.
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	}
	if s.S3.AccessKey != "" || s.S3.Endpoint != "" {
		c.Credentials = credentials.NewStaticCredentialsProvider(s.S3.AccessKey, s.S3.SecretKey, "")
		return c, nil
	}
	found, err := config.LoadDefaultConfig(ctx, config.WithRegion(c.Region))
	c.Credentials = found.Credentials
	return c, err
}

func setEndpoint(s *storage.Settings, o *s3.Options) {
	if s.S3.Endpoint != "" {
		o.BaseEndpoint = aws.String(s.S3.Endpoint)
		o.UsePathStyle = true
	}
}

// A bucket holds a log's tiles, and a copy of its checkpoint.
type bucket struct {
	client       *s3.Client
	name, prefix string
	// disagreement is set once the bucket is found to disagree with the database.
	disagreement atomic.Pointer[error]
}

func newBucket(s *storage.Settings, config aws.Config) *bucket {
	return &bucket{
		client: s3.NewFromConfig(config, func(o *s3.Options) { setEndpoint(s, o) }),
		name:   s.S3.Bucket,
		prefix: s.S3.Prefix,
	}
}

func (b *bucket) key(name string) *string { return aws.String(path.Join(b.prefix, name)) }

// errConditionFailed says that the object was not as a conditional write expected it.
var errConditionFailed = errors.New("the object has changed")

// fromS3 sorts an error.
func fromS3(err error) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		switch refusal.ErrorCode() {
		case "NoSuchKey":
			return fs.ErrNotExist
		case "NoSuchBucket":
			return errors.New("the bucket does not exist; check s3.bucket, or create it for a new log")
		case "PreconditionFailed":
			return errConditionFailed
		}
	} else if err == nil {
		return nil
	}
	// The cause is not wrapped: a credentials file that is missing must not pass for a missing object.
	return fmt.Errorf("%w: %s", storage.ErrUnavailable, err.Error())
}

// An object is content with the tag by which a write can ask to replace just that.
type object struct {
	content []byte
	tag     string
}

func (b *bucket) get(ctx context.Context, name string) (object, error) {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	answer, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name)})
	if err != nil {
		return object{}, fromS3(err)
	}
	defer answer.Body.Close()
	content, err := io.ReadAll(io.LimitReader(answer.Body, maxObjectBytes))
	return object{content, aws.ToString(answer.ETag)}, fromS3(err)
}

// A condition limits a write.
type condition func(*s3.PutObjectInput)

func always(*s3.PutObjectInput) {}

func ifAbsent(in *s3.PutObjectInput) { in.IfNoneMatch = aws.String("*") }

func ifTagged(tag string) condition { return func(in *s3.PutObjectInput) { in.IfMatch = &tag } }

func (b *bucket) put(ctx context.Context, name string, content []byte, when condition) error {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	in := &s3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: bytes.NewReader(content)}
	when(in)
	_, err := b.client.PutObject(ctx, in)
	return fromS3(err)
}

// list returns up to 1,000 of the names that start so, less that start.
func (b *bucket) list(ctx context.Context, start string) (endings []string, _ error) {
	answer, err := b.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(start)})
	if err != nil {
		return nil, fromS3(err)
	}
	for _, object := range answer.Contents {
		endings = append(endings, strings.TrimPrefix(aws.ToString(object.Key), *b.key(start)))
	}
	return endings, nil
}

// ReadTile implements tiles.Source.
func (b *bucket) ReadTile(ctx context.Context, level, index uint64, partial uint8) ([]byte, error) {
	return b.partialOrFull(ctx, partial, func(width uint8) string { return layout.TilePath(level, index, width) })
}

// ReadEntryBundle implements tiles.Source.
func (b *bucket) ReadEntryBundle(ctx context.Context, index uint64, partial uint8) ([]byte, error) {
	return b.partialOrFull(ctx, partial, func(width uint8) string { return layout.EntriesPath(index, width) })
}

// partialOrFull allows for a partial tile having been removed, as it is once the full one exists.
func (b *bucket) partialOrFull(ctx context.Context, partial uint8, name func(uint8) string) ([]byte, error) {
	found, err := b.get(ctx, name(partial))
	if partial > 0 && errors.Is(err, fs.ErrNotExist) {
		found, err = b.get(ctx, name(0))
	}
	return found.content, err
}

// probe tries on an object of its own that the store honours conditional writes, and is private.
func (b *bucket) probe(ctx context.Context) (err error) {
	// It lies among the entries, which are what a public bucket would give away.
	name := "tile/entries/probe-" + rand.Text()
	first := []byte("first")
	if err := b.put(ctx, name, first, ifAbsent); err != nil {
		return err
	}
	defer func() {
		_, removal := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)})
		err = cmp.Or(err, fromS3(removal))
	}()
	careless := errors.New(
		"the store does not honour conditional writes (If-None-Match and If-Match), so a tile could be overwritten; " +
			"use one that does")
	for _, unmet := range []condition{ifAbsent, ifTagged(`"00000000000000000000000000000000"`)} {
		err := b.put(ctx, name, []byte("second"), unmet)
		if err == nil {
			return careless
		}
		if !errors.Is(err, errConditionFailed) {
			return err
		}
	}
	stored, err := b.get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !bytes.Equal(stored.content, first)) {
		return careless
	}
	if err != nil {
		return err
	}
	if err := b.put(ctx, name, []byte("third"), ifTagged(stored.tag)); errors.Is(err, errConditionFailed) {
		return careless
	} else if err != nil {
		return err
	}
	answer, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name)},
		func(o *s3.Options) { o.Credentials = nil })
	if err == nil {
		answer.Body.Close()
		return errors.New(
			"anyone can read the bucket, and its entries show when and how often each key signs; make it private")
	}
	if _, refused := errors.AsType[smithy.APIError](err); !refused {
		return fromS3(err)
	}
	return nil
}
