package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/disk"
	"rlog/internal/tiles"
	"rlog/proofs"
)

// The mark of a static export.
const (
	ExportFile   = "export.json"
	exportFormat = "rlog/export/v1"
)

type exportMark struct {
	Format string `json:"format"`
}

// staticPath returns the file that holds the answer to a request.
func staticPath(path string, query url.Values) string {
	if !query.Has("from") {
		return path
	}
	if member := query.Get("member"); member != "" {
		path += "/" + member
	}
	return path + "/" + query.Get("from")
}

// exportNames are all that an export's directory holds.
var exportNames = []string{"tile", "v1", layout.CheckpointPath, ExportFile}

// ExportTo is ExportStatic into a new or empty directory. A failure leaves that empty, and after a
// crash the next export takes it over.
func (l *Log) ExportTo(ctx context.Context, dir string, kept bool) (proofs.Head, error) {
	fileMode := disk.PublicFile
	if kept {
		fileMode = disk.PrivateFile
	}
	return l.exportTo(ctx, dir, kept, disk.Under(dir, fileMode, disk.PublicDir))
}

func (l *Log) exportTo(
	ctx context.Context, dir string, kept bool, write disk.WriteFunc,
) (head proofs.Head, err error) {
	// Entries show when each key signs, so the directory is private until its owner decides otherwise.
	err = disk.Fill(dir, exportNames, func() (err error) {
		head, err = l.ExportStatic(ctx, kept, write)
		return err
	})
	if err != nil {
		return head, fmt.Errorf("no export was made: %w", err)
	}
	return head, nil
}

// ExportStatic hands write the whole log up to a fresh head, as files that any tlog-tiles client
// can read, with what an audit needs beside them. With kept, that includes the kept receipts that
// the caller may read. It returns the head.
func (l *Log) ExportStatic(
	ctx context.Context, kept bool, write func(path string, data []byte) error,
) (head proofs.Head, err error) {
	info, err := l.Info(ctx)
	if err != nil {
		return head, err
	}
	head, err = l.Head(ctx, info.Trust(), api.MaxWait/3)
	if err != nil {
		return head, err
	}
	if err := l.copyHistory(ctx, info, write); err != nil {
		return head, err
	}
	if err := tiles.NewLazyReader(l, head.Tree).Copy(ctx, 0, write); err != nil {
		return head, err
	}
	if err := l.copyMembers(ctx, kept, write); err != nil {
		return head, err
	}
	info.Signed = head.Note
	if err := disk.WriteJSONTo(write, "v1/log", info); err != nil {
		return head, err
	}
	if err := write(layout.CheckpointPath, []byte(head.Note)); err != nil {
		return head, err
	}
	// The mark comes last, so that an export that was cut short is none.
	return head, disk.WriteJSONTo(write, ExportFile, exportMark{exportFormat})
}

// copyHistory copies the heads and the records, which must be those of the policy in info.
func (l *Log) copyHistory(ctx context.Context, info *api.Info, write disk.WriteFunc) error {
	if err := copyPages(l.headPages(ctx, 0, math.MaxUint64), "v1/heads", "", write); err != nil {
		return err
	}
	if err := copyPages(l.receiptPages(ctx, "v1/records", nil, 0), "v1/records", "", write); err != nil {
		return err
	}
	now, err := l.Info(ctx)
	if err == nil && now.Policy.String() != info.Policy.String() {
		return errors.New("the log's witnesses changed meanwhile; run this again")
	}
	return err
}

// copyMembers copies the members' keys and, with kept, their receipts.
func (l *Log) copyMembers(ctx context.Context, kept bool, write disk.WriteFunc) error {
	keys, err := l.Keys(ctx)
	if err != nil {
		return err
	}
	public := api.Keys{}
	for name, memberKeys := range keys.ByMember() {
		public.Members = append(public.Members,
			registry.Member{Name: name, Kind: registry.KindMember, Keys: memberKeys})
	}
	slices.SortFunc(public.Members, func(a, b registry.Member) int { return strings.Compare(a.Name, b.Name) })
	if err := l.copyIdentityChains(ctx, public.Members, write); err != nil {
		return err
	}
	if kept {
		public.Readable = keys.Readable
	}
	for _, member := range public.Readable {
		if err := proofs.CheckMemberName(member); err != nil {
			return err
		}
		pages := l.receiptPages(ctx, "v1/receipts", url.Values{"member": {member}}, 0)
		if err := copyPages(pages, "v1/receipts", member, write); err != nil {
			return err
		}
	}
	return disk.WriteJSONTo(write, "v1/keys", public)
}

// copyPages copies a list, which is a member's unless that is "".
func copyPages[T any](pages iter.Seq2[page[T], error], path, member string, write disk.WriteFunc) error {
	for page, err := range pages {
		if err != nil {
			return err
		}
		text, err := page.ownText()
		if err != nil {
			return err
		}
		if err := write(staticPath(path, url.Values{"member": {member}, "from": number(page.from)}), text); err != nil {
			return err
		}
	}
	return nil
}

// OpenStatic returns a client that reads an export made by ExportStatic.
func OpenStatic(dir fs.FS) (*Log, error) {
	if disk.IsUnfinished(dir) {
		return nil, errors.New("the export is not finished; if it was cut short, take it again")
	}
	text, err := fs.ReadFile(dir, ExportFile)
	if err == nil {
		err = textfile.UnmarshalFormat(text, exportFormat, new(exportMark))
	}
	if err != nil {
		return nil, fmt.Errorf("not a whole export of a log: %w", err)
	}
	return New("http://localhost", Options{Transport: staticTransport{dir}, RetryTimeout: -1})
}

// IsStatic reports whether the client reads an export, which no longer grows.
func (l *Log) IsStatic() bool {
	_, static := l.options.Transport.(staticTransport)
	return static
}

type staticTransport struct{ dir fs.FS }

func (t staticTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(r.URL.Path, "/")
	query := r.URL.Query()
	status := http.StatusOK
	body, err := fs.ReadFile(t.dir, staticPath(path, query))
	if r.Method != http.MethodGet || query.Has("where") || errors.Is(err, fs.ErrNotExist) {
		problem := api.Problem{
			Code:   api.CodeNotFound,
			Detail: "an export holds no " + path + "; only audit, fsck, trust, export and restore can use one",
		}
		status = http.StatusNotFound
		if r.Method != http.MethodGet {
			status = http.StatusForbidden
			problem.Code = api.CodeForbidden
		}
		body, err = json.Marshal(problem)
	}
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{},
		Body:       io.NopCloser(bytes.NewReader(body)),
		Request:    r,
	}, err
}
