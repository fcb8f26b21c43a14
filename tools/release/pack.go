package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"time"
)

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

const (
	plain      fs.FileMode = 0o644
	executable fs.FileMode = 0o755
)

// packTar puts files into the directory name of an archive that records no owner, and no time but modified.
func packTar(name string, modified time.Time, files []file) (file, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, f := range files {
		err := archive.WriteHeader(
			&tar.Header{Name: name + "/" + f.name, Mode: int64(f.mode), Size: int64(len(f.content)), ModTime: modified},
		)
		if err != nil {
			return file{}, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return file{}, err
		}
	}
	err := errors.Join(archive.Close(), compressor.Close())
	return file{name + ".tar.gz", plain, packed.Bytes()}, err
}

// packZip is packTar for people who have no tar.
func packZip(name string, modified time.Time, files []file) (file, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, f := range files {
		header := &zip.FileHeader{Name: name + "/" + f.name, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return file{}, err
		}
		if _, err := entry.Write(f.content); err != nil {
			return file{}, err
		}
	}
	err := archive.Close()
	return file{name + ".zip", plain, packed.Bytes()}, err
}
