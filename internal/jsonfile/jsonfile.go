// Package jsonfile reads and writes the small, versioned JSON files in which rlog keeps its state.
package jsonfile

import (
	"fmt"
	"os"

	"rlog/internal/durable"
	"rlog/proofs"
)

// Read fills out from the file, which must be of the given format.
func Read[T any](path, format string, out *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := proofs.UnmarshalFormat(text, format, out); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Write replaces the file durably, for its owner only.
func Write[T any](path string, value T) error {
	write := func(path string, text []byte) error { return durable.Replace(path, text, durable.PrivateFile) }
	return WriteTo(write, path, value)
}

// WriteTo is Write through the caller's function.
func WriteTo[T any](write durable.WriteFunc, path string, value T) error {
	text, err := proofs.MarshalIndented(value)
	if err != nil {
		return err
	}
	return write(path, text)
}
