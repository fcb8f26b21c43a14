package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A ListedFile is one input. If it cannot be read, Open says why.
type ListedFile struct {
	Path string
	Size uint64
	err  error
}

// Open opens the file for reading.
func (f ListedFile) Open() (*os.File, error) {
	if f.err != nil {
		return nil, f.err
	}
	return os.Open(f.Path)
}

// ListFiles returns the file at path or, for a directory, the files below it in the order of their
// names. It goes by no extension, since a file of receipts left out would pass unchecked.
func ListFiles(path string) []ListedFile {
	info, err := os.Stat(path)
	if err != nil {
		return []ListedFile{{Path: path, err: err}}
	}
	if !info.IsDir() {
		return []ListedFile{{Path: path, Size: uint64(info.Size())}}
	}
	if files := appendFiles(nil, path); len(files) > 0 {
		return files
	}
	return []ListedFile{{Path: path, err: errors.New("the directory holds no files to read")}}
}

func appendFiles(files []ListedFile, dir string) []ListedFile {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return append(files, ListedFile{Path: dir, err: err})
	}
	for _, entry := range entries {
		if isLitter(entry) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			files = append(files, ListedFile{Path: path, err: err})
		case entry.IsDir():
			files = appendFiles(files, path)
		case !info.Mode().IsRegular():
			// A pipe could block for ever, and a link to a directory could lead in a circle.
			files = append(files, ListedFile{Path: path, err: errors.New("it is not a plain file; name it on its own")})
		case info.Size() > 0:
			files = append(files, ListedFile{Path: path, Size: uint64(info.Size())})
		}
	}
	return files
}

// isLitter spots what systems and tools leave in directories. protect-mcp's log is a hidden file.
func isLitter(entry fs.DirEntry) bool {
	name := strings.ToLower(entry.Name())
	if strings.HasPrefix(name, ".") {
		extension := filepath.Ext(strings.TrimSuffix(name, ".gz"))
		return strings.HasPrefix(name, "._") || (extension != ".json" && extension != ".jsonl")
	}
	return name == "thumbs.db" || name == "desktop.ini"
}
