// Package longlife gives a log the history of one that grew slowly, with a head for each entry. Living
// through that would take days.
package longlife

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/parallel"
	"rlog/internal/testkit"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
	"rlog/storage/backends"
)

// A Past says when each size of a log was witnessed.
type Past struct {
	// LogDir is a log that is not running, and WitnessDirs are its witnesses' directories.
	LogDir      string
	WitnessDirs []string
	// Tree is the log's newest. Its head stays, and all earlier ones are replaced.
	Tree proofs.Tree
	At   func(size uint64) time.Time
}

// Write replaces the log's head history.
func (p Past) Write(ctx context.Context) error {
	signer := testkit.Must(note.NewSigner(secret(p.LogDir, "log.key")))
	backend, err := backends.Open(ctx,
		backends.Config{Dir: p.LogDir, Signer: signer, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return errors.Join(p.write(ctx, backend, signer), backend.Close())
}

func secret(dir, name string) string {
	return strings.TrimSpace(string(testkit.Must(os.ReadFile(filepath.Join(dir, name)))))
}

// headKey is a key of the private store, as docs/architecture.md has it.
func headKey(numbers ...uint64) []byte { return appendNumbers([]byte{'h'}, numbers...) }

func appendNumbers(text []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		text = binary.BigEndian.AppendUint64(text, number)
	}
	return text
}

func (p Past) write(ctx context.Context, backend storage.Backend, signer note.Signer) error {
	var old [][]byte
	for pair, err := range backend.Private().Scan(headKey(), headKey(p.Tree.Size), storage.Ascending) {
		if err != nil {
			return err
		}
		old = append(old, bytes.Clone(pair.Key))
	}
	err := backend.Private().Write(storage.Synced, func(b storage.Batch) {
		for _, key := range old {
			b.Delete(key)
		}
	})
	if err != nil {
		return err
	}
	reader, err := tiles.NewReader(ctx, backend, p.Tree)
	if err != nil {
		return err
	}
	var cosigners []cosigner
	for _, dir := range p.WitnessDirs {
		cosigners = append(cosigners, newCosigner(secret(dir, "witness.key")))
	}
	sign := func(sizes []uint64) (heads []storage.Pair) {
		for _, size := range sizes {
			checkpoint := testkit.Must(proofs.SignCheckpoint(testkit.Must(reader.Prefix(ctx, size)), signer))
			heads = append(heads, cosign(checkpoint, cosigners, p.At(size)))
		}
		return heads
	}
	batches := parallel.Batches(p.sizes, 4096, 1, func(uint64) int { return 0 })
	for heads := range parallel.Map(batches, runtime.NumCPU()+1, sign) {
		err = errors.Join(err, backend.Private().Write(storage.Synced, func(b storage.Batch) {
			for _, head := range heads {
				b.Set(head.Key, head.Value)
			}
		}))
	}
	return err
}

func (p Past) sizes(yield func(uint64) bool) {
	for size := uint64(1); size < p.Tree.Size && yield(size); size++ {
	}
}

// A cosigner is a witness's key, with no clock of its own.
type cosigner struct {
	name string
	id   uint32
	key  ed25519.PrivateKey
}

func newCosigner(secret string) cosigner {
	signer := testkit.Must(fnote.NewSignerForCosignatureV1(secret))
	seed := testkit.Must(base64.StdEncoding.DecodeString(strings.SplitN(secret, "+", 5)[4]))[1:]
	return cosigner{signer.Name(), signer.KeyHash(), ed25519.NewKeyFromSeed(seed)}
}

// Cosign returns the signature line of the witness in dir, for a checkpoint at any time.
func Cosign(dir string, checkpoint proofs.Checkpoint, at time.Time) string {
	return newCosigner(secret(dir, "witness.key")).line(checkpoint, at)
}

func (c cosigner) line(checkpoint proofs.Checkpoint, at time.Time) string {
	message := fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", at.Unix(), checkpoint.Text())
	signature := appendNumbers(binary.BigEndian.AppendUint32(nil, c.id), uint64(at.Unix()))
	signature = append(signature, ed25519.Sign(c.key, message)...)
	return proofs.SignatureLine(note.Signature{Name: c.name, Base64: base64.StdEncoding.EncodeToString(signature)})
}

func cosign(checkpoint proofs.Checkpoint, cosigners []cosigner, at time.Time) storage.Pair {
	value := append(appendNumbers(nil, checkpoint.Size, uint64(at.Unix())), checkpoint.Note...)
	for _, c := range cosigners {
		value = append(value, c.line(checkpoint, at)...)
	}
	return storage.Pair{Key: headKey(checkpoint.Size, uint64(at.Unix())), Value: value}
}
