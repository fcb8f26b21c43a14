package local

import (
	"cmp"
	"context"
	"io"
	"iter"
	"log/slog"
	"path"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/transparency-dev/tessera/api/layout"

	"rlog/internal/disk"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/storage"
)

// ImportTree makes the tree in a log's directory the one that reader reads, given that it holds the
// first from entries already. Nothing may append to it meanwhile, and a Backend that is open must
// be opened again. checkpoint is signed, and covers no more than the tree.
//
// Appending the entries would not do: Tessera does not promise to keep their order.
func ImportTree(
	ctx context.Context, toDir disk.WriteFunc, reader *tiles.Reader, from uint64, tree proofs.Tree, checkpoint []byte,
) error {
	write := func(name string, data []byte) error { return toDir(path.Join(TreeDir, name), data) }
	if err := reader.Copy(ctx, from, write); err != nil {
		return err
	}
	// This is the commit point.
	if err := writeTreeState(write, tree); err != nil {
		return err
	}
	return write(layout.CheckpointPath, checkpoint)
}

// importedFileBytes is the size of each file that ImportPrivate makes, and so bounds its memory.
const importedFileBytes = 16 << 20

// ImportPrivate makes the private table in a log's directory, from pairs that ascend.
//
// Pebble cannot go on after a failed write, nor let go of its files. So it works in memory here,
// and each file is written out once it is whole. Pebble never reads one back, as none overlap.
func ImportPrivate(toDir disk.WriteFunc, pairs iter.Seq2[storage.Pair, error], logger *slog.Logger) error {
	p := &importer{memory: vfs.NewMem(), toDir: toDir, options: privateOptions()}
	p.options.FS = p.memory
	p.options.FormatMajorVersion = tableFormat
	p.options.DisableAutomaticCompactions = true
	p.options.DisableTableStats = true
	p.options.Logger = pebbleLogger{logger, func(cause any) { panic(cause) }} // Memory does not fail.
	p.options.EnsureDefaults()
	var err error
	p.db, err = pebble.Open(PrivateDir, p.options)
	if err != nil {
		return err
	}
	if err := cmp.Or(p.fill(pairs), p.db.Close()); err != nil {
		return err
	}
	return p.moveOut("")
}

type importer struct {
	db      *pebble.DB
	options *pebble.Options
	memory  *vfs.MemFS
	toDir   disk.WriteFunc
	file    *sstable.Writer // nil between files
}

const nextFile = "next"

func (p *importer) fill(pairs iter.Seq2[storage.Pair, error]) error {
	defer func() {
		if p.file != nil {
			p.file.Close() // That ends its goroutine.
		}
	}()
	for pair, err := range pairs {
		if err != nil {
			return err
		}
		if err := p.add(pair); err != nil {
			return err
		}
	}
	return p.finishFile()
}

func (p *importer) add(pair storage.Pair) error {
	if p.file == nil {
		file, err := p.memory.Create(nextFile, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		options := p.options.MakeWriterOptions(len(p.options.Levels)-1, p.db.TableFormat())
		p.file = sstable.NewWriter(objstorageprovider.NewFileWritable(file), options)
	}
	if err := p.file.Set(pair.Key, pair.Value); err != nil {
		return err
	}
	if p.file.Raw().EstimatedSize() < importedFileBytes {
		return nil
	}
	return p.finishFile()
}

func (p *importer) finishFile() error {
	if p.file == nil {
		return nil
	}
	err := p.file.Close()
	p.file = nil
	if err != nil {
		return err
	}
	if err := p.db.Ingest(context.Background(), []string{nextFile}); err != nil {
		return err
	}
	return p.moveOut(".sst")
}

// moveOut moves the files whose names have the suffix from memory to the log's directory.
func (p *importer) moveOut(suffix string) error {
	names, err := p.memory.List(PrivateDir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, suffix) {
			continue
		}
		if err := p.move(path.Join(PrivateDir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (p *importer) move(name string) error {
	file, err := p.memory.Open(name)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(file)
	if err := cmp.Or(err, file.Close()); err != nil {
		return err
	}
	if err := p.toDir(name, content); err != nil {
		return err
	}
	return p.memory.Remove(name)
}
